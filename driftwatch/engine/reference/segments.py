"""A reference for each segment: its own rows and shares, shrunk toward those of segments like it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.reference.shrinking import Loan, loan

_FEWEST_ROWS = 50  # for a reference of its own
_ENOUGH_OF_A_CLASS = 30  # to know how it scores; with fewer, a segment borrows whether it is alike or not
_BORROWED_IN_NEED = 2000
_BORROWED_SCORES = 8_000_000  # by all segments together, which bounds memory and the time to start


class SegmentReferences:
    def __init__(self, whole: Reference, most: int) -> None:
        """Only the `most` largest segments have one."""
        self._whole = whole
        named = list(whole.segments.rows_by_name()) if whole.segments else []
        named.sort(key=lambda each: (-len(each[1]), each[0]))
        large = [(name, rows) for name, rows in named if name and len(rows) >= _FEWEST_ROWS][:most]
        self.numbers = {name: number for number, (name, _) in enumerate(large)}
        self._rows = [rows for _, rows in large]
        self._number_of_row = np.full(len(whole.labels), len(large))  # all other rows count as one segment
        for number, rows in enumerate(self._rows):
            self._number_of_row[rows] = number

    def with_own_rows(self, name: str) -> Reference:
        number, whole = self.numbers[name], self._whole
        own = self._rows[number]
        counts = np.bincount(whole.labels[own], minlength=len(whole.classes)).tolist()
        borrowed = [self._borrowed(number, k, count) for k, count in enumerate(counts)]
        return self._of_rows(number, np.sort(np.concatenate([own, *borrowed])))

    def with_all_rows(self, name: str) -> Reference:
        """For a segment whose own rows are too poor to calibrate on."""
        return self._of_rows(self.numbers[name], np.arange(len(self._whole.labels)))

    def _of_rows(self, number: int, rows: Ints) -> Reference:
        whole = self._whole
        baseline, as_exact_as = self._baseline(number)
        is_own = self._number_of_row[rows] == number
        return replace(
            whole,
            scores=whole.scores[:, rows],
            labels=whole.labels[rows],
            # A borrowed row says nothing of how this segment moves over time.
            times=None if whole.times is None else np.where(is_own, whole.times[rows], np.nan),
            segments=None,
            baseline=baseline,
            sampled_rows=as_exact_as,
            versions={},
        )

    def _baseline(self, number: int) -> tuple[Floats, int]:
        """The segment's shares, and a number of rows from which they would be as exact."""
        whole, own, loans = self._whole, self._rows[number], self._share_loans
        counts, whole_counts = np.bincount(whole.labels[own], minlength=len(loans)), self._class_counts
        # Half a row, since a class that none of the alike segments had is still possible in them.
        means = np.maximum([each.mean[0] for each in loans], 0.5 / len(whole.labels))
        worth = np.minimum([each.worth[number] for each in loans], len(whole.labels))
        shares = (counts + worth * means) / (len(own) + worth) * whole.baseline / whole_counts
        as_exact_as = len(own) + min(each.surely_worth[number] for each in loans)
        return shares / shares.sum(), int(min(as_exact_as, len(whole.labels)))

    def _borrowed(self, number: int, k: int, own_count: int) -> Ints:
        members, scores = self._score_loans[k]
        segment = self._number_of_row[members]
        rows = members[scores.lenders[segment] & (segment != number)]
        most = min(scores.worth[number], _BORROWED_SCORES / len(self._rows) / len(self._whole.classes) ** 2)
        if own_count < _ENOUGH_OF_A_CLASS:
            most = max(most, _BORROWED_IN_NEED)
            rows = rows if len(rows) >= _ENOUGH_OF_A_CLASS else members[segment != number]
        return rows[np.linspace(0, len(rows), min(len(rows), int(most)), endpoint=False).astype(np.intp)]

    @cached_property
    def _class_counts(self) -> Ints:
        return np.bincount(self._whole.labels)

    @cached_property
    def _share_loans(self) -> list[Loan]:
        labels, segments = self._whole.labels[None], len(self._rows) + 1
        return [
            loan(self._number_of_row, (labels == k).astype(float), segments)
            for k in range(len(self._whole.classes))
        ]

    @cached_property
    def _score_loans(self) -> list[tuple[Ints, Loan]]:
        """By class, its rows and how alike they score. The root keeps a few sure errors from deciding."""
        scores, segments = self._whole.scores, len(self._rows) + 1
        return [
            (rows, loan(self._number_of_row[rows], np.sqrt(scores[:, rows]), segments))
            for _, rows in groups(self._whole.labels)
        ]
