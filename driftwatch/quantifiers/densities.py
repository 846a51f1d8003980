"""Gaussian kernel densities of posteriors, one per class, evaluated in bounded memory.

    f_k(x) = mean over class k's centres c of  exp(-|x - c|^2 / (2 bandwidth^2))

Parzen (1962). The kernel's constant factor is left out: no method depends on it.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints

# Under this bandwidth, the kernel between two corners of the simplex underflows a float64.
_NARROWEST_ON_GRID = 0.04
_GRID_SPACING, _GRID_MARGIN = 0.6, 4.0  # in bandwidths; relative error about 2e-6 per axis
_GRID_BLOCK = 512
# A block of kernel values fits in a core's cache.
_POINTS_PER_BLOCK, _CENTRES_PER_BLOCK = 256, 512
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
        self._axes = plane[: centres.shape[1] - 1, : centres.shape[1]] / bandwidth
        self._nodes = [
            np.arange(axis.min() - _GRID_MARGIN, axis.max() + _GRID_MARGIN, _GRID_SPACING)[:, None]
            for axis in self._axes
        ]
        grids = [self._spread(centres[labels == label]) for label in range(labels.max() + 1)]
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
        order = labels.argsort(kind="stable")
        self._reach = 0.0
        self._blocks = []
        for first in range(0, len(order), _CENTRES_PER_BLOCK):
            rows = order[first : first + _CENTRES_PER_BLOCK]
            lifted = self._lift(centres[rows], norm_column=-2)
            self._reach = max(self._reach, -lifted[:, -2].min())
            classes = slice(labels[rows[0]], labels[rows[-1]] + 1)
            members = labels[rows] == np.arange(classes.start, classes.stop)[:, None]
            self._blocks.append((lifted, classes, members.astype(self._dtype)))

    def _lift(self, points: Floats, norm_column: int) -> Floats:
        """Append -|x|^2/2 and 1, so that a centre times a point is minus half their squared distance."""
        lifted: Floats = np.ones((len(points), points.shape[1] + 2), self._dtype)
        scaled = points / self._bandwidth
        lifted[:, :-2] = scaled
        lifted[:, norm_column] = -0.5 * np.einsum("ij,ij->i", scaled, scaled)
        return lifted

    def _means(self, lifted: Floats, shift: Floats) -> Floats:
        """Each class's mean kernel at the lifted points, times exp(shift)."""
        shifted = np.array(lifted.T, order="C")
        shifted[-1] += shift
        may_underflow = shifted[-1].min() - self._reach < _LEAST_EXPONENT
        sums = np.zeros((len(self._counts), len(lifted)))
        buffer = np.empty((_CENTRES_PER_BLOCK, len(lifted)), self._dtype)
        for centres, classes, members in self._blocks:
            exponents = np.matmul(centres, shifted, out=buffer[: len(centres)])
            if may_underflow:
                np.clip(exponents, _LEAST_EXPONENT, -_LEAST_EXPONENT, out=exponents)
            sums[classes] += members @ np.exp(exponents, out=exponents)
        return sums / self._counts[:, None]

    def at(self, points: Floats) -> ScaledDensities:
        values = np.empty((len(self._counts), len(points)))
        shifts = np.full(len(points), _HEADROOM)
        for first in range(0, len(points), _POINTS_PER_BLOCK):
            block = slice(first, first + _POINTS_PER_BLOCK)
            lifted, shift = self._lift(points[block], norm_column=-1), shifts[block]
            means = self._means(lifted, shift)
            faint = means.max(axis=0) < _FAINT
            if faint.any():  # far from every centre: do these again, relative to the nearest one
                far = lifted[faint]
                shift[faint] -= np.max(
                    [(centres @ far.T).max(axis=0) for centres, *_ in self._blocks], axis=0
                )
                means[:, faint] = self._means(far, shift[faint])
            values[:, block] = means
        return ScaledDensities.of(values, -shifts)


Densities = GridDensities | PairwiseDensities


def fit_densities(centres: Floats, labels: Ints, bandwidth: float) -> Densities:
    """One density for each label 0, 1, ... The bandwidth is the kernel's standard deviation."""
    on_grid = centres.shape[1] <= 3 and bandwidth >= _NARROWEST_ON_GRID
    return (GridDensities if on_grid else PairwiseDensities)(centres, labels, bandwidth)
