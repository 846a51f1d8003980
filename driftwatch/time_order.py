"""Finished records in the order of their times, however many there are and whatever order they came in.

It is an external merge sort, through a temporary file.
"""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from driftwatch import limits
from driftwatch.engine.batch import NO_ID, NO_LABEL, WHOLE, Batch, Segments
from driftwatch.engine.checkpoint.codec import pack, unpack
from driftwatch.engine.gathering import Records, joined, joined_segments
from driftwatch.engine.ids import hash_ids
from driftwatch.engine.windowing.order import SortKeys, sort_keys

_RUN_SCORES = 1_000_000  # sorted in memory at once
_BLOCK_SCORES = 30_000  # a merge holds about one block of each run
_MOST_RUNS = 48  # merged at once
_MOST_TIMES_COUNTED = 50_000


class _Sortable(Struct):
    keys: SortKeys
    batch: Batch
    segments: Segments | None

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        return type(self)(self.keys[rows], self.batch[rows], self.segments and self.segments[rows])


class _Block(NamedTuple):
    first_key: complex
    offset: int
    size: int


def in_time_order(given: Iterable[Records]) -> Iterator[Records]:
    ties = _Ties()
    ordered = _sorted(ties.noted(_keyed(*each)) for each in given if len(each[0]))
    if (first := next(ordered, None)) is None:
        return
    merged: Iterator[_Sortable] = chain([first], ordered)
    if ties.largest() > limits.window_records(len(first.batch.scores)) // 100:
        # A window that is too large is reported in parts. Were it cut where equal records stand together,
        # the parts would differ from each other for no reason.
        merged = _sorted(_shuffled_within_times(merged))
    yield from ((each.batch, each.segments) for each in merged)


class _Ties:
    """How many records share one time, as long as times are few enough for that to be many."""

    def __init__(self) -> None:
        self._counts: Counter[float] | None = Counter()

    def noted(self, records: _Sortable) -> _Sortable:
        if self._counts is not None:
            times, counts = np.unique(records.keys.real, return_counts=True)
            self._counts.update(dict(zip(times.tolist(), counts.tolist(), strict=True)))
            if len(self._counts) > _MOST_TIMES_COUNTED:
                self._counts = None
        return records

    def largest(self) -> int:
        return max(self._counts.values()) if self._counts else 0


def _shuffled_within_times(ordered: Iterable[_Sortable]) -> Iterator[_Sortable]:
    rng = np.random.default_rng(0)
    for each in ordered:
        yield _Sortable(each.keys.real + 1j * rng.random(len(each.keys)), each.batch, each.segments)


def _keyed(batch: Batch, segments: Segments | None) -> _Sortable:
    """A record's key is the same whether it alone lacks a field, or its whole batch does."""
    labels = np.full(1, NO_LABEL) if batch.labels is None else batch.labels.astype(np.int64)
    ids = np.full(1, NO_ID) if batch.ids is None else batch.ids
    names = hash_ids([WHOLE]) if segments is None else hash_ids(segments.names)[segments.codes]
    return _Sortable(sort_keys(batch, labels, ids, names), batch, segments)


def _sorted(given: Iterable[_Sortable]) -> Iterator[_Sortable]:
    with tempfile.TemporaryFile() as spill:
        runs: list[list[_Block]] = []
        unsorted: list[_Sortable] = []
        scores = 0
        for each in given:
            unsorted.append(each)
            scores += each.batch.scores.size
            if scores >= _RUN_SCORES:
                runs.append(_written(spill, [_joined_in_order(unsorted)]))
                unsorted, scores = [], 0
        if unsorted and not runs:
            yield _joined_in_order(unsorted)
            return
        if unsorted:
            runs.append(_written(spill, [_joined_in_order(unsorted)]))
            unsorted.clear()
        while len(runs) > _MOST_RUNS:
            runs = [*runs[_MOST_RUNS:], _written(spill, _merged(spill, runs[:_MOST_RUNS]))]
        yield from _merged(spill, runs)


def _written(spill: BinaryIO, ordered: Iterable[_Sortable]) -> list[_Block]:
    blocks = []
    for part in ordered:
        records = max(1, _BLOCK_SCORES // len(part.batch.scores))
        for start in range(0, len(part.keys), records):
            block = part[start : start + records]
            block.segments = block.segments and joined_segments([(block.batch, block.segments)])
            offset = spill.seek(0, os.SEEK_END)
            blocks.append(_Block(complex(block.keys[0]), offset, spill.write(pack(block))))
    return blocks


def _merged(spill: BinaryIO, runs: list[list[_Block]]) -> Iterator[_Sortable]:
    """Once all blocks that start before a key are read, the records up to that key are complete."""
    blocks = sorted(chain(*runs), key=lambda block: (block.first_key.real, block.first_key.imag))
    held: list[_Sortable] = []
    at_once = _MOST_RUNS // 4
    for start in range(0, len(blocks), at_once):
        for block in blocks[start : start + at_once]:
            spill.seek(block.offset)
            held.append(unpack(spill.read(block.size), _Sortable))
        read = _joined_in_order(held)
        complete = len(read.keys)
        if start + at_once < len(blocks):
            complete = int(read.keys.searchsorted(blocks[start + at_once].first_key, "right"))
        held = [read[complete:]] if complete < len(read.keys) else []
        yield read[:complete]


def _joined_in_order(parts: list[_Sortable]) -> _Sortable:
    keys = np.concatenate([part.keys for part in parts])
    whole = _Sortable(keys, *joined([(part.batch, part.segments) for part in parts]))
    return whole if (keys[1:] >= keys[:-1]).all() else whole[keys.argsort(kind="stable")]
