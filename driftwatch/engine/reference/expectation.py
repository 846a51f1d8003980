"""What a window is compared with."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats


def moved_by(shares: Floats, step: Floats) -> Floats:
    """Each class keeps a hundredth of its share, since none may be expected at 0."""
    moved = np.maximum(shares + step, shares / 100)
    return moved / moved.sum()


class Expectation(Struct, frozen=True, eq=False, gc=False):
    shares: Floats  # the true shares that are expected, as far as the scores show them
    unmixed: Floats  # what the unmixed statistic is expected to read: `shares`, unless the inputs drift
    variance: Floats  # the doubt of `shares` beyond the baseline's own, which does not average out
    # What labels add to `shares`, and its variance. The estimate and the rule that read the scores must not
    # see it, since the labels' correction adds it to them later.
    by_labels: Floats | None = None

    @property
    def corrected(self) -> Floats:
        """The true shares that are expected."""
        return self.shares if self.by_labels is None else moved_by(self.shares, self.by_labels[0])

    @property
    def label_terms(self) -> Floats:
        return np.zeros((2, len(self.shares))) if self.by_labels is None else self.by_labels

    @classmethod
    def steady(cls, baseline: Floats) -> Self:
        return cls(baseline, baseline, np.zeros(len(baseline)))

    @classmethod
    def stacked(cls, of_windows: Sequence[Self]) -> Self:
        """What the scores are compared with, with a row for each window."""
        if of_windows.count(first := of_windows[0]) == len(of_windows):
            rows = np.array([[first.shares], [first.unmixed], [first.variance]])
            return cls(*rows.repeat(len(of_windows), axis=1))
        by_field = zip(*[(each.shares, each.unmixed, each.variance) for each in of_windows], strict=True)
        return cls(*map(np.array, by_field))
