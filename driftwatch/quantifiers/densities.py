"""Gaussian kernel densities of posteriors, one per class, evaluated in bounded memory.

    f_k(x) = mean over class k's centres c of  exp(-|x - c|^2 / (2 bandwidth^2))

Parzen (1962). The kernel's constant factor is left out: no method depends on it.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.fitted import LARGE

# Under this bandwidth, the kernel between two corners of the simplex underflows a float64.
_NARROWEST_ON_GRID = 0.04
_GRID_SPACING, _GRID_MARGIN = 0.6, 4.0  # in bandwidths; relative error about 2e-6 per axis
_GRID_BLOCK = 512
# A block of kernel values fits in a core's cache.
_POINTS_PER_BLOCK, _CENTRES_PER_BLOCK = 256, 512
POINTS_PER_PASS = 2048  # over the centres, which may have to be prepared anew for each pass
_NARROWEST_IN_FLOAT32 = 0.03
_WIDEST_IN_FLOAT32 = 2.0  # in standard deviations of the centres
_HEADROOM = 40.0  # added to each exponent, to use the upper half of float32's range too
_LEAST_EXPONENT = -85.0  # beneath it lie subnormal numbers, which are slow
_FAINT = np.exp(-45.0)


class ScaledDensities(NamedTuple):
    """The densities are ``values * exp(log_scale)``, which as one number could underflow."""

    values: Floats  # (classes, points); each column sums to 1
    log_scale: Floats  # (points,)

    @classmethod
    def of(cls, values: Floats, log_scale: Floats | float) -> ScaledDensities:
        totals = values.sum(axis=0)
        values /= totals
        return cls(values, np.log(totals) + log_scale)


class GridDensities:
    """For two or three classes: the cost of a point does not depend on the number of centres.

    A Gaussian is the convolution of two narrower ones, and a sum over a coarse grid gives that
    integral to a fixed *relative* error, in the tails too. So the centres are spread onto the grid
    once, and each point gathers from it.
    """

    def __init__(self, centres: Floats, labels: Ints, bandwidth: float) -> None:
        plane = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
        self.n_classes = int(labels.max()) + 1
        self._axes = plane[: centres.shape[1] - 1, : centres.shape[1]] / bandwidth
        self._nodes = [
            np.arange(axis.min() - _GRID_MARGIN, axis.max() + _GRID_MARGIN, _GRID_SPACING)[:, None]
            for axis in self._axes
        ]
        grids = [self._spread(centres[labels == label]) for label in range(self.n_classes)]
        self._grids = np.stack(grids) * (_GRID_SPACING * np.sqrt(2 / np.pi)) ** len(self._axes)

    def _kernels(self, points: Floats) -> list[Floats]:
        """For each axis, the half-variance kernel between its nodes and the points."""
        kernels = []
        for nodes, coordinates in zip(self._nodes, self._axes @ points.T, strict=True):
            exponents = nodes - coordinates
            exponents *= -exponents
            kernels.append(np.exp(exponents, out=exponents))
        return kernels

    def _spread(self, centres: Floats) -> Floats:
        grid = np.zeros([len(nodes) for nodes in reversed(self._nodes)])
        for first in range(0, len(centres), _GRID_BLOCK):
            across, *up = self._kernels(centres[first : first + _GRID_BLOCK])
            grid += up[0] @ across.T if up else across.sum(axis=1)
        return grid / len(centres)

    def at(self, points: Floats) -> ScaledDensities:
        values = np.empty((len(self._grids), len(points)))
        for first in range(0, len(points), _GRID_BLOCK):
            block = slice(first, first + _GRID_BLOCK)
            across, *up = self._kernels(points[block])
            gathered = self._grids @ across
            values[:, block] = np.einsum("kgi,gi->ki", gathered, up[0]) if up else gathered
        values += 1e-300  # a point off the simplex may be out of every centre's reach
        return ScaledDensities.of(values, 0.0)


class PairwiseDensities:
    """For any number of classes: every exponent of a block comes from one matrix product."""

    def __init__(self, centres: Floats, labels: Ints, bandwidth: float) -> None:
        self._bandwidth = bandwidth
        # float32 loses a narrow kernel's large exponents, and the slight changes of a relatively wide one.
        widest = _WIDEST_IN_FLOAT32 * np.sqrt(centres[:: 1 + len(centres) // 256].var(axis=0).sum())
        self._dtype = np.float32 if _NARROWEST_IN_FLOAT32 <= bandwidth <= widest else np.float64
        self._counts = np.bincount(labels)
        self.n_classes = len(self._counts)
        self._reach = 0.5 * np.einsum("ij,ij->i", centres, centres).max() / bandwidth**2
        self._source: tuple[Floats, Ints, Ints] | None = centres, labels, labels.argsort(kind="stable")
        if centres.size <= LARGE:
            self._prepared, self._source = list(self._blocks()), None

    def _blocks(self) -> Iterator[tuple[Floats, slice, Floats]]:
        """Lifted centres, the classes that they span, and which are of which."""
        if self._source is None:
            yield from self._prepared
            return
        centres, labels, order = self._source
        for first in range(0, len(order), _CENTRES_PER_BLOCK):
            rows = order[first : first + _CENTRES_PER_BLOCK]
            classes = slice(labels[rows[0]], labels[rows[-1]] + 1)
            members = labels[rows] == np.arange(classes.start, classes.stop)[:, None]
            yield self._lift(centres[rows], norm_column=-2), classes, members.astype(self._dtype)

    def _lift(self, points: Floats, norm_column: int) -> Floats:
        """Append -|x|^2/2 and 1, so that a centre times a point is minus half their squared distance."""
        lifted: Floats = np.ones((len(points), points.shape[1] + 2), self._dtype)
        scaled = points / self._bandwidth
        lifted[:, :-2] = scaled
        lifted[:, norm_column] = -0.5 * np.einsum("ij,ij->i", scaled, scaled)
        return lifted

    def _means(self, lifted: Floats, shift: Floats) -> Floats:
        """Each class's mean kernel at the lifted points, times exp(shift)."""
        parts = []
        for first in range(0, len(lifted), _POINTS_PER_BLOCK):
            block = slice(first, first + _POINTS_PER_BLOCK)
            shifted = np.array(lifted[block].T, order="C")
            shifted[-1] += shift[block]
            parts.append((block, shifted, shifted[-1].min() - self._reach < _LEAST_EXPONENT))
        sums = np.zeros((len(self._counts), len(lifted)))
        buffer = np.empty(_CENTRES_PER_BLOCK * _POINTS_PER_BLOCK, self._dtype)
        for centres, classes, members in self._blocks():
            for block, shifted, may_underflow in parts:
                exponents = buffer[: len(centres) * shifted.shape[1]].reshape(len(centres), -1)
                np.matmul(centres, shifted, out=exponents)
                if may_underflow:
                    np.clip(exponents, _LEAST_EXPONENT, -_LEAST_EXPONENT, out=exponents)
                sums[classes, block] += members @ np.exp(exponents, out=exponents)
        sums /= self._counts[:, None]
        return sums

    def at(self, points: Floats) -> ScaledDensities:
        lifted, shift = self._lift(points, norm_column=-1), np.full(len(points), _HEADROOM)
        means = self._means(lifted, shift)
        faint = means.max(axis=0) < _FAINT
        if faint.any():  # far from every centre: do these again, relative to the nearest one
            far = lifted[faint]
            shift[faint] -= reduce(np.maximum, ((each @ far.T).max(axis=0) for each, *_ in self._blocks()))
            means[:, faint] = self._means(far, shift[faint])
        return ScaledDensities.of(means, -shift)


Densities = GridDensities | PairwiseDensities


def in_passes(densities: Densities, points: Floats) -> Iterator[tuple[slice, ScaledDensities]]:
    for first in range(0, len(points), POINTS_PER_PASS):
        rows = slice(first, first + POINTS_PER_PASS)
        yield rows, densities.at(points[rows])


def densities_at(densities: Densities, points: Floats, dtype: type = np.float64) -> ScaledDensities:
    found = ScaledDensities(np.empty((densities.n_classes, len(points)), dtype), np.empty(len(points)))
    for rows, part in in_passes(densities, points):
        found.values[:, rows], found.log_scale[rows] = part
    return found


def fit_densities(centres: Floats, labels: Ints, bandwidth: float) -> Densities:
    """One density for each label 0, 1, ... The bandwidth is the kernel's standard deviation."""
    on_grid = centres.shape[1] <= 3 and bandwidth >= _NARROWEST_ON_GRID
    return (GridDensities if on_grid else PairwiseDensities)(centres, labels, bandwidth)
