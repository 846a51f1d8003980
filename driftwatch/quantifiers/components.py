"""Each class's density at each point, (K, n), and the products of it that the solver needs."""

from functools import reduce
from operator import add

import numpy as np

from driftwatch.arrays import Floats

_VALUES_IN_A_BLOCK = 100_000
_FEW_CLASSES = 5


class Components:
    def __init__(self, values: Floats) -> None:
        self._values = values
        self.mixture = values.T.dot  # of shares, at each point
        self.sums = values.dot  # for each class, over weighted points
        self._scratch: Floats | None = None

    def sums_of_squares(self, weights: Floats) -> Floats:
        """Not after `sums_of_products`, which takes over its memory."""
        if self._scratch is None:
            self._scratch = self._values * self._values
        return self._scratch.dot(weights)

    def sums_of_products(self, weights: Floats) -> Floats:
        if len(self._values) <= _FEW_CLASSES:  # BLAS is slow to multiply such thin matrices
            return np.vecdot(np.multiply(self._values, weights, out=self._scratch)[:, None], self._values)
        scaled = np.multiply(self._values, np.sqrt(weights), out=self._scratch)
        return scaled.dot(scaled.T)


class CompactComponents:
    """Values held in a narrow type, and widened a block at a time."""

    def __init__(self, values: Floats) -> None:
        size = max(1, _VALUES_IN_A_BLOCK // len(values))
        self._values = values
        self._blocks = [slice(first, first + size) for first in range(0, values.shape[1], size)]

    def _widened(self, block: slice) -> Components:
        return Components(self._values[:, block].astype(np.float64))

    def mixture(self, shares: Floats) -> Floats:
        return np.concatenate([self._widened(block).mixture(shares) for block in self._blocks])

    def sums(self, weights: Floats) -> Floats:
        return reduce(add, (self._widened(at).sums(weights[at]) for at in self._blocks))

    def sums_of_squares(self, weights: Floats) -> Floats:
        return reduce(add, (self._widened(at).sums_of_squares(weights[at]) for at in self._blocks))

    def sums_of_products(self, weights: Floats) -> Floats:
        return reduce(add, (self._widened(at).sums_of_products(weights[at]) for at in self._blocks))


def components_of(values: Floats) -> Components | CompactComponents:
    return Components(values) if values.itemsize == 8 else CompactComponents(values)
