"""A statistic of each record whose mean is the class shares, however poor the calibration.

Let r be a record's posterior, corrected to some anchor shares, and M[:, k] the mean of r over the
reference rows of class k. Under label shift, s = M⁻¹ r has mean exactly the true shares. That holds
for any anchor; one near the truth only makes s less noisy.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.cuts import Cuts
from driftwatch.errors import InputError

_CACHED_VALUES = 200_000
_WORST_CONDITION = 1e9
_NEGLIGIBLE = 1e-15  # a posterior. Products near the least float32 are slow.
_ROWS_FOR_A_MAP = 20_000  # of each class; more would slow a window down and gain nothing


class UnmixingMap(NamedTuple):
    """The map from calibrated posteriors to s, for one anchor. Stacked, it has one for each window."""

    weights: Floats  # anchor / the reference's shares
    matrix: Floats  # M⁻¹ diag(weights)
    within: Floats  # [j, k]: the variance of s[j] among records of class k
    reference_error: Floats  # [j, k]: the variance of its mean over the reference's rows

    def normalisers(self, calibrated: Floats) -> Floats:
        return 1 / self.weights.dot(calibrated)

    def mean_posteriors(self) -> Floats:
        """M."""
        return np.linalg.inv(self.matrix / self.weights).astype(float)

    def noise(self, shares: Floats, records: Floats | int) -> Floats:
        """The variance of the mean of s around a window's true shares, the reference's own error included."""
        return np.matvec(self.within, shares) / records + np.matvec(self.reference_error, shares * shares)

    def each(self, calibrated: Floats, normalisers: Floats) -> Floats:
        """s for every record: (classes, records)."""
        unmixed = self.matrix.dot(calibrated)
        unmixed *= normalisers
        return unmixed

    def of_windows(self, calibrated: Floats, cuts: Cuts) -> tuple[Floats, Floats, Floats, Floats]:
        """s for every record; and for each window, the means of s, of its square, and of r."""
        unmixed = _normalised(calibrated, calibrated * self.weights[:, None])
        moments, squares = cuts.means(unmixed), []
        for rows in cuts.slices:
            unmixed[:, rows] = own = self.matrix @ unmixed[:, rows]
            squares.append(np.vecdot(own, own))
        return unmixed, np.matvec(self.matrix, moments), squares / cuts.records, self.weights * moments

    def means(self, calibrated: Floats, cuts: Cuts) -> Floats:
        """Of s in each window, by a stacked map."""
        weighted = cuts.to_records(self.weights)
        weighted *= calibrated
        return np.matvec(self.matrix, cuts.means(_normalised(calibrated, weighted)))


def _normalised(calibrated: Floats, weighted: Floats) -> Floats:
    """Each record over its weighted sum, written over `weighted`."""
    return np.multiply(calibrated, 1 / weighted.sum(axis=0), out=weighted)


class _ByClass(NamedTuple):
    """Some of the reference's rows, one class after another."""

    calibrated: Floats
    in_single: NDArray[np.float32]  # twice as fast to multiply, and exact enough for a variance
    cuts: Cuts

    @classmethod
    def of(cls, calibrated: Floats, by_class: Sequence[Ints]) -> Self:
        rows = calibrated.take(np.concatenate(by_class), axis=1)
        in_single = rows.astype(np.float32)
        in_single[in_single < _NEGLIGIBLE] = 0
        return cls(rows, in_single, Cuts(list(map(len, by_class))))


class Unmixer:
    def __init__(self, calibrated: Floats, labels: Ints, baseline: Floats) -> None:
        self.counts = np.bincount(labels, minlength=len(calibrated))
        self.prior = self.counts / len(labels)
        # No anchor share may be 0, or that class's records would all look alike.
        self.anchor = np.maximum(baseline, 0.5 / len(labels))
        by_class = [np.flatnonzero(labels == k) for k in range(len(calibrated))]
        self.at_baseline = self._map(self.anchor, _ByClass.of(calibrated, by_class))
        self._thinned = _ByClass.of(
            calibrated, [rows[:: -(-len(rows) // _ROWS_FOR_A_MAP)] for rows in by_class]
        )
        self._on_grid = lru_cache(max(2, _CACHED_VALUES // len(calibrated) ** 2))(self._map_on_grid)

    def near(self, shares: Floats, records: Floats) -> UnmixingMap:
        """Maps anchored near each window's shares, on a grid, since each costs a pass over the reference."""
        # Under a half, or a share of 0 would be on the very edge between two steps.
        caution = np.minimum(0.499, 0.02 + 10 * len(self.anchor) / records)
        steps = np.log2(caution + (1 - caution) * shares / self.anchor).astype(np.int8)
        if not np.count_nonzero(steps):
            return self.at_baseline
        maps = [self._on_grid(each.tobytes()) for each in steps]
        return UnmixingMap(*map(np.array, zip(*maps, strict=True)))

    def _map_on_grid(self, steps: bytes) -> UnmixingMap:
        exponents = np.frombuffer(steps, np.int8)
        if not exponents.any():
            return self.at_baseline
        try:
            return self._map(self.anchor * 2.0 ** (exponents + np.sign(exponents) / 2), self._thinned)
        except InputError:
            return self.at_baseline

    def _map(self, anchor: Floats, rows: _ByClass) -> UnmixingMap:
        weights, counts = anchor / self.prior, rows.cuts.sizes
        normalisers = 1 / weights.dot(rows.calibrated)
        sums = np.array([rows.calibrated[:, own] @ normalisers[own] for own in rows.cuts.slices])
        matrix = _inverse(sums.T / counts * weights[:, None]) * weights
        unmixed = matrix.astype(np.float32) @ rows.in_single
        unmixed *= normalisers.astype(np.float32)
        squares = np.add.reduceat(np.square(unmixed, out=unmixed), rows.cuts.edges[:-1], axis=1)
        identity = np.eye(len(counts))
        # Half an imagined misclassified row in each class: five clean rows do not prove a perfect model.
        imagined = np.maximum(identity, 1 / (len(counts) - 1)) / 2
        within = (np.maximum(squares - counts * identity, 0) + imagined) / np.maximum(counts - 1, 1)
        return UnmixingMap(weights, matrix, within, within / counts)


def _inverse(mean_posteriors: Floats) -> Floats:
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(mean_posteriors)
        if np.linalg.norm(inverse, 1) < _WORST_CONDITION:  # M's own norm is 1, as its columns sum to that
            return inverse
    raise InputError(
        "the scores do not tell the classes apart: some class scores just as a mix of the others does"
    )


def onto_simplex(shares: Floats) -> Floats:
    """Shares that sum to 1 but may be negative, made valid."""
    clipped = np.maximum(shares, 0)
    return clipped / clipped.sum(axis=-1, keepdims=True)
