"""What a segment may borrow from the other segments, by empirical Bayes (Efron and Morris, 1972).

Where rows have variance σ² and the segments' true means variance τ², the others are worth σ² / τ² rows
to each segment. τ² is what the means' scatter leaves after chance. A segment that stands out is set
aside first and keeps its own mean, so it is neither flattened nor makes the rest look unlike each other.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Bools, Floats, Ints

_STANDS_OUT = 3.0  # standard errors; chance sets aside about one segment in 300


class Loan(NamedTuple):
    lenders: Bools  # the segments that are alike
    mean: Floats  # of their rows
    worth: Floats  # by segment: as how many rows of its own it may count that mean
    surely_worth: Floats  # the same, if the segments differ as much as chance could hide


def loan(segment: Ints, values: Floats, segments: int) -> Loan:
    """`values` is (measures, rows), each between 0 and 1, and `segment` numbers each row's segment."""
    sizes = np.bincount(segment, minlength=segments)
    sums = np.array([np.bincount(segment, each, segments) for each in values])
    squares = np.array([np.bincount(segment, each * each, segments) for each in values])
    means = sums / np.maximum(sizes, 1)
    own_variance = squares / np.maximum(sizes, 1) - means**2
    bar = _STANDS_OUT**2 + 2 * np.log(len(values))  # the largest of many measures is larger by chance
    alike = sizes > 0
    while True:
        rows = sizes[alike].sum()
        mean = sums[:, alike].sum(axis=1, keepdims=True) / rows
        variance = squares[:, alike].sum(axis=1, keepdims=True) / rows - mean**2 + 1e-12
        # Counting the segment's own variance too tames the long tail of a rare class.
        unlikeness = ((means - mean) ** 2 / ((variance + own_variance) / 2)).max(axis=0)
        distance = unlikeness * sizes / np.maximum(1 - sizes / rows, 1 / rows)
        rest = alike & (distance <= max(bar, distance[alike].max() / 2))
        if not 0 < rest.sum() < alike.sum():
            break
        alike = rest
    stands_out = distance > bar
    freedom = max(1, int(alike.sum()) - 1)
    scatter = (sizes * (means - mean) ** 2 / variance)[:, alike].sum(axis=1).mean() - freedom
    by_chance = np.sqrt(2 * freedom)

    def worth(excess: float) -> Floats:
        between = np.where(stands_out, unlikeness, max(excess, 0) / rows)
        return 1 / np.maximum(between, 1 / rows)

    return Loan(alike, mean[:, 0], worth(scatter - by_chance), worth(max(scatter, 0) + by_chance))
