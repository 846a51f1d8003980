"""Held-out predictions with their true labels, and the baseline that they stand for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from xxhash import xxh3_64

from driftwatch import limits
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import Batch, Segments, groups
from driftwatch.errors import InputError, suggestion

FEWEST_OF_A_CLASS = 5
_FEWEST_IN_A_SEGMENT = 50
_ENOUGH_OF_A_CLASS = 30  # in a segment; with fewer, it borrows rows of that class from the whole
_BORROWED = 2000


@dataclass(frozen=True, eq=False)
class Reference:
    classes: list[str]
    scores: Floats  # (classes, rows)
    labels: Ints
    times: Floats | None
    segments: Segments | None
    baseline: Floats
    sampled_rows: int | None  # that the baseline was counted from; None if the user gave it

    @classmethod
    def of(
        cls, classes: list[str], rows: Batch, segments: Segments | None, baseline: dict[str, float] | None
    ) -> Self:
        assert rows.labels is not None
        labels = rows.labels.astype(np.intp)
        check_classes(classes)
        counts = np.bincount(labels, minlength=len(classes))
        for name, count in zip(classes, counts.tolist(), strict=True):
            if count < FEWEST_OF_A_CLASS:
                raise InputError(
                    f"class {name!r} has {count or 'no'} labelled rows; "
                    f"a reference needs at least {FEWEST_OF_A_CLASS} of each class"
                )
        if baseline is None:
            return cls(classes, rows.scores, labels, rows.times, segments, counts / len(labels), len(labels))
        return cls(classes, rows.scores, labels, rows.times, segments, _given(baseline, classes), None)

    def segment_rows(self, most: int) -> dict[str, Ints]:
        """The rows of the largest segments that have enough for a baseline of their own."""
        if self.segments is None:
            return {}
        named = [(self.segments.names[code], rows) for code, rows in groups(self.segments.codes)]
        named.sort(key=lambda each: (-len(each[1]), each[0]))
        return dict(
            [(name, rows) for name, rows in named if name and len(rows) >= _FEWEST_IN_A_SEGMENT][:most]
        )

    def of_segment(self, rows: Ints) -> Self:
        counts = np.bincount(self.labels[rows], minlength=len(self.classes))
        borrowed = [np.flatnonzero(self.labels == k) for k in np.flatnonzero(counts < _ENOUGH_OF_A_CLASS)]
        taken = np.union1d(
            rows, np.concatenate([rows[:0], *(each[:: 1 + len(each) // _BORROWED] for each in borrowed)])
        )
        times = None if self.times is None else np.where(np.isin(taken, rows), self.times[taken], np.nan)
        return replace(
            self.with_baseline_of(rows), scores=self.scores[:, taken], labels=self.labels[taken], times=times
        )

    def with_baseline_of(self, rows: Ints) -> Self:
        weights = (self.baseline / np.bincount(self.labels))[self.labels[rows]]
        shares = np.bincount(self.labels[rows], weights, len(self.classes)) / weights.sum()
        return replace(self, segments=None, baseline=shares, sampled_rows=len(rows))

    @cached_property
    def fingerprint(self) -> str:
        digest = xxh3_64(repr(self.classes).encode())
        for column in (self.scores.astype(np.float32), self.labels.astype(np.int16), self.baseline):
            digest.update(column.tobytes())
        return digest.hexdigest()


def check_classes(classes: list[str]) -> None:
    if not 2 <= len(classes) <= limits.CLASSES:
        raise InputError(f"a model has 2 to {limits.CLASSES:,} classes; this has {len(classes):,}")
    if max(map(len, classes)) > limits.NAME_LENGTH:
        raise InputError(f"a class name is longer than the limit of {limits.NAME_LENGTH} characters")


def _given(baseline: dict[str, float], classes: list[str]) -> Floats:
    for name in baseline.keys() - set(classes):
        raise InputError(f"the baseline names {name!r}, which is not a class{suggestion(name, classes)}")
    for name in set(classes) - baseline.keys():
        raise InputError(f"the baseline gives no share for class {name!r}")
    shares = np.array([baseline[name] for name in classes])
    return shares / shares.sum()
