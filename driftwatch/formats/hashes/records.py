"""A file's records by number and by hash, so that a source can know copies without knowing formats.

Records are numbered as they stand: every line of text has a number, even a header or an empty one, and so
has each element of a JSON array of records.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from driftwatch.formats.chunks import Chunk, Columns, Lines, Wanted
from driftwatch.formats.encodings.documents import UNREADABLE, elements, plain_record
from driftwatch.formats.encodings.text_kinds import text_kind
from driftwatch.formats.hashes.tables import Hashes, of_bytes, of_scores, of_scores_in, of_table
from driftwatch.formats.values import columns
lazy from driftwatch.formats.encodings import delimited

NO_RECORD = xxh3_64_intdigest(b"")  # the hash of a header or an empty line
# An array of objects, unless they are Hugging Face's labels with their scores, which make one record.
_RECORDS = re.compile(rb'\s*\[\s*\{(?!(?:\s*"(?:label|score)"[^,{}]*,?){2}\})')


def record_count(chunk: Chunk) -> int:
    if isinstance(chunk, Lines):
        return _one_on_each_line(chunk).count
    return len(chunk.table) if isinstance(chunk, Columns) else 0


def record_hashes(chunk: Chunk, wanted: Wanted) -> Hashes:
    if isinstance(chunk, Columns):
        return of_table(chunk.table)
    return _of_lines(_lines(chunk, wanted, 0, record_count(chunk)) if isinstance(chunk, Lines) else [])


def score_hashes(chunk: Chunk, _: Wanted) -> Hashes:
    """Of a table's rows, as `sample_hashes` gives them for lines of text."""
    return (
        of_scores_in(chunk.table) if isinstance(chunk, Columns) else np.zeros(record_count(chunk), np.uint64)
    )


def sample_hashes(chunk: Chunk, wanted: Wanted, numbers: Sequence[int]) -> list[tuple[int, int]]:
    """Of some records, in order: each one's hash and, in text, its scores'. Those at an end cost little."""
    if not numbers:
        return []
    if isinstance(chunk, Columns):
        return [(each, NO_RECORD) for each in of_table(chunk.table.take(numbers)).tolist()]
    assert isinstance(chunk, Lines)
    lines = _lines(chunk, wanted, numbers[0], numbers[-1] + 1)
    lines = [lines[number - numbers[0]] for number in numbers]
    return list(
        zip(_of_lines(lines).tolist(), _of_scores_on(lines, chunk.head, wanted).tolist(), strict=True)
    )


def only(chunk: Chunk, kept: NDArray[np.bool_]) -> Chunk | None:
    if kept.all():
        return chunk
    if not kept.any():
        return None
    if isinstance(chunk, Columns):
        return replace(chunk, table=chunk.table.filter(kept), first_row=chunk.first_row + int(kept.argmax()))
    assert isinstance(chunk, Lines)
    pairs = zip(_one_on_each_line(chunk).data.split(b"\n"), kept, strict=False)
    # Empty lines keep the others' numbers.
    return replace(chunk, data=b"".join(line + b"\n" if keep else b"\n" for line, keep in pairs))


def _one_on_each_line(chunk: Lines) -> Lines:
    """An array of records that is saved again with more of them has no line in common with itself."""
    if not _RECORDS.match(chunk.data):
        return chunk

    def records(line: bytes) -> Sequence[Any]:
        with suppress(*UNREADABLE):
            return elements(line) if _RECORDS.match(line) else [line]
        return [line]

    return replace(chunk, data=b"\n".join([*records(line) for line in chunk.data.split(b"\n")]))


def _lines(chunk: Lines, wanted: Wanted, first: int, last: int) -> list[bytes]:
    chunk = _one_on_each_line(chunk)
    data, from_end = chunk.data, chunk.count - first if first else None
    if from_end is not None and from_end < last:
        lines = data.rsplit(b"\n", from_end + data.endswith(b"\n"))[1 : 1 + last - first]
    else:
        lines = data.split(b"\n", last)[first:last]
    is_at_head = chunk.begins_with_head and chunk.first_line + first == 1
    if lines and is_at_head and text_kind(chunk.head, wanted) == "table":
        lines[0] = b""
    return lines


def _of_lines(lines: list[bytes]) -> Hashes:
    """The same however they are spaced."""
    return of_bytes(b"\n".join(lines).translate(None, b" \r").split(b"\n")[: len(lines)])


def _of_scores_on(lines: list[bytes], head: bytes, wanted: Wanted) -> Hashes:
    header = delimited.find_header(head, wanted) if text_kind(head, wanted) == "table" else None
    rows: list[list[float]] = [[] for _ in lines]
    is_wanted = cache(wanted)
    for row, line in zip(rows, lines, strict=True):
        with suppress(*UNREADABLE):
            fields: dict[str, Any] = delimited.cells_by_name(line, header) if header else plain_record(line)
            values = [value for name, value in fields.items() if is_wanted(name)]
            row += map(columns.number, values) if header else _floats_in(values)
    hashes = of_scores(np.array([*row for row in rows]), list(map(len, rows)))
    return np.where([bool(line.strip()) for line in lines], hashes, np.uint64(NO_RECORD))


def _floats_in(value: object) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _floats_in(each)
