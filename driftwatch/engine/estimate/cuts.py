"""Windows whose records stand side by side in one array, so that each numpy call serves them all.

A window's figures must not depend on which others stand beside it, to the last digit. So records are
summed only through this class, and arrays with a row for each window are multiplied with `np.matvec`
and `np.vecdot`, which take one row at a time. A product of matrices rounds by where a row stands.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from driftwatch.arrays import Floats, Ints


class Cuts:
    def __init__(self, sizes: Sequence[int]) -> None:
        """`sizes` are the windows' numbers of records, none of them 0."""
        edges = [0, *accumulate(sizes)]
        self.slices = [slice(start, end) for start, end in pairwise(edges)]
        self.edges, self.sizes = np.array(edges), np.array(sizes)
        self.records: Floats = self.sizes.astype(float)[:, None]

    def __len__(self) -> int:
        return len(self.slices)

    def counts(self, rows: Ints) -> list[int]:
        """How many of these rows, which ascend, each window has."""
        return [end - start for start, end in pairwise(rows.searchsorted(self.edges).tolist())]

    def means(self, values: Floats) -> Floats:
        """From a column for each record to a row for each window."""
        return np.divide(np.add.reduceat(values, self.edges[:-1], axis=1).T, self.records, order="C")

    def to_records(self, values: Floats) -> Floats:
        """From a row for each window to a column for each record."""
        return values.T.repeat(self.sizes, axis=1)

    def histograms(self, bins: Ints, count: int, weights: Floats | None = None) -> Floats:
        """(windows, count): the part of each window's records that is in each bin."""
        if len(self) > 1:
            bins = bins + np.arange(0, len(self) * count, count).repeat(self.sizes)
        return np.bincount(bins, weights, len(self) * count).reshape(-1, count) / self.records


def side_by_side(windows: Sequence[Floats]) -> Floats:
    """From arrays that have a column for each record."""
    return np.ascontiguousarray(windows[0] if len(windows) == 1 else np.concatenate(windows, axis=1))
