"""Cutting an opened chunk into parts, since a few bytes of input may stand for a score for each class."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.formats.chunks import count_of
from driftwatch.formats.encodings.documents import JsonLines
from driftwatch.formats.records.opened_chunk import OpenedChunk

_SCORES_IN_PART = 2_000_000  # 16 MB, of which decoding holds a few copies
_SHORT_RECORD = 6  # bytes. Only empty ones are shorter, and a part of those is at most three times too large.


def records_in_part(classes: int) -> int:
    return _SCORES_IN_PART // max(classes, 5)


def bounded_parts(opened: OpenedChunk, most: int, is_flat: bool) -> Iterator[OpenedChunk]:
    """Parts of about `most` records at most. A server's response is never parted."""
    sizes = np.ones(len(opened.origins), np.intp)
    if opened.table is None:
        payloads = opened.payloads
        texts = [payloads.data] if isinstance(payloads, JsonLines) else list(filter(None, payloads))
        # Each flat record has a brace, and each further row of a response a comma.
        mark = b"{" if is_flat else b","
        if (
            sum(map(len, texts)) <= _SHORT_RECORD * most
            or count_of(mark, b"".join(texts)) + len(sizes) <= most
        ):
            yield opened
            return
        if is_flat:
            opened = opened.as_documents()
            sizes = np.ones(len(opened.origins), np.intp)
        else:
            sizes += [payload.count(mark) if payload else 0 for payload in payloads]
    if sizes.sum() <= most:
        yield opened
        return
    for number, rows in enumerate(_runs(sizes, most)):
        part = opened.part(rows)
        part.rejects = [] if number else opened.rejects
        yield part


def _runs(sizes: Ints, most: int) -> Iterator[Ints]:
    starts = np.flatnonzero(np.diff((np.cumsum(sizes) - 1) // most, prepend=-1))
    return (np.arange(start, end) for start, end in pairwise([*starts.tolist(), len(sizes)]))
