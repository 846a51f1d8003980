"""A log's records, sorted into those that have a label and those that have none."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from driftwatch import limits
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import NO_ID, NO_LABEL, Batch, Segments, concatenate

_MOST_ROWS = 500_000  # more would slow every start, and tell nothing new


class Sample:
    """A uniform sample of bounded size, in the order given. It thins out by halves."""

    def __init__(self, classes: int) -> None:
        self.offered, self.chance = 0, 1.0
        self._most = min(_MOST_ROWS, limits.SCORES_IN_MEMORY // 2 // classes)
        self._parts, self._size = [Batch(np.empty((classes, 0)))], 0
        self._rng = np.random.default_rng(0)

    def add(self, batch: Batch) -> None:
        self.offered += len(batch)
        self._parts.append(batch[self._rng.random(len(batch)) < self.chance])
        self._size += len(self._parts[-1])
        while self._size > self._most:
            self._parts = [part[self._rng.random(len(part)) < 0.5] for part in self._parts]
            self._size, self.chance = sum(map(len, self._parts)), self.chance / 2

    def rows(self) -> Batch:
        return concatenate(self._parts)


@dataclass(frozen=True)
class Period:
    since: float = -np.inf
    until: float = np.inf

    def holds(self, times: Floats) -> Ints:
        return np.flatnonzero((self.since <= times) & (times < self.until))


class Join:
    """Holds the labels, and a sample of each kind of record. The log may be of any length."""

    def __init__(self, classes: int, ids: Ints, labels: Ints, period: Period | None) -> None:
        # Of two labels for one id the later counts, as it is the correction.
        self._ids, latest = np.unique(ids[::-1], return_index=True)
        self._labels, self._period = labels[::-1][latest], period
        self.labelled, self.unlabelled = Sample(classes), Sample(classes)
        self.segments = {"": 0}  # a row's number here is in its column `streams`
        self.records = self.with_ids = self.dated = 0

    @property
    def label_count(self) -> int:
        return len(self._ids)

    def add(self, batch: Batch, segments: Segments | None) -> None:
        ids = np.full(len(batch), NO_ID) if batch.ids is None else batch.ids
        times = np.full(len(batch), np.nan) if batch.times is None else batch.times
        self.records += len(batch)
        self.with_ids += int(np.count_nonzero(ids != NO_ID))
        self.dated += int(np.count_nonzero(~np.isnan(times)))
        at = self._ids.searchsorted(ids).clip(max=len(self._ids) - 1)
        labels = np.where(self._ids[at] == ids, self._labels[at], NO_LABEL)
        batch = replace(batch, labels=labels, streams=self._numbered(segments))
        rows = self._period.holds(times) if self._period else np.arange(len(batch))
        self.labelled.add(batch[rows[labels[rows] != NO_LABEL]])
        self.unlabelled.add(batch[rows[labels[rows] == NO_LABEL]])

    def _numbered(self, segments: Segments | None) -> Ints | None:
        if segments is None:
            return None
        numbers = [self.segments.setdefault(name, len(self.segments)) for name in segments.names]
        return np.array(numbers)[segments.codes]


def without_repeats(rows: Batch) -> Batch:
    """A record that was logged twice counts once. Other scores under the same id are another record."""
    assert rows.ids is not None
    keys = np.column_stack([rows.ids, rows.scores[0].view(np.int64)])
    return rows[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
