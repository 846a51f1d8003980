"""KDEy: match a mixture of the classes' kernel densities to the window.

With f_k the density of class k's posteriors, f = sum_k s_k f_k, and g the window's density, s maximises

    ML: sum_i log f(x_i)      HD: integral of sqrt(f g)      CS: <f, g> / sqrt(<f, f>)

Moreo, González and del Coz (2023), "Kernel density estimation for multiclass quantification".
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.bandwidth import pick_bandwidth
from driftwatch.quantifiers.densities import (
    POINTS_PER_PASS,
    Densities,
    GridDensities,
    densities_at,
    fit_densities,
    in_passes,
)
from driftwatch.quantifiers.fitted import LARGE, Fitted
from driftwatch.quantifiers.options import KDEyHDOptions, KDEyOptions
from driftwatch.quantifiers.quadratic import nonnegative_quadratic
from driftwatch.quantifiers.solver import maximise_affinity, maximise_likelihood, warm_start

# KDEy-CS averages the overlaps over this many rows of a class at most, or over its part of the second number.
_OVERLAP_ROWS_OF_A_CLASS, _OVERLAP_ROWS = 300, 15_000
_LEAST_COMPONENT = 1e-12  # keeps the slope of the square root finite where a share is zero


def _even_shares(n_classes: int) -> Floats:
    return np.full(n_classes, 1 / n_classes)


@dataclass(frozen=True, eq=False)
class FittedKDEyML:
    bandwidth: float
    densities: Densities

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        # Among so many rows, the rounding of half precision averages out to a millionth of a share.
        dtype = np.float16 if posteriors.size > LARGE else np.float64
        components = densities_at(self.densities, posteriors, dtype).values
        solution = maximise_likelihood(components, warm_start(start, _even_shares(len(components))))
        return solution.checked("KDEy-ML").shares


@dataclass(frozen=True, eq=False)
class FittedKDEyHD:
    bandwidth: float
    draws: Floats  # (trials, K), from the even mixture of the classes' densities
    log_proposal: Floats  # that mixture's density at the draws
    components: Floats  # each class's density over it, divided by `masses`
    masses: Floats  # each density's integral as the draws see it; dividing by it cancels much of their noise

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        window = fit_densities(posteriors, np.zeros(len(posteriors), np.intp), self.bandwidth)
        log_ratios = densities_at(window, self.draws).log_scale - self.log_proposal
        weights = np.exp((log_ratios - log_ratios.max()) / 2)
        solution = maximise_affinity(
            self.components, weights, warm_start(start, _even_shares(len(self.masses)))
        )
        shares = solution.checked("KDEy-HD").shares / self.masses
        return shares / shares.sum()


@dataclass(frozen=True, eq=False)
class FittedKDEyCS:
    bandwidth: float
    densities: Densities  # of twice the variance: the integral of a product of two kernels
    overlaps: Floats  # (K, K), the inner products of the classes' densities

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        # The divergence is an angle, so its minimum is on the ray of the nearest non-negative mixture.
        with_window = _total(self.densities, posteriors)
        weights = nonnegative_quadratic(self.overlaps, with_window).weights
        return weights / weights.sum()


def _total(densities: Densities, points: Floats) -> Floats:
    """Each class's density summed over the points, but for a common factor."""
    sums, peaks = [], []
    for _, (values, log_scale) in in_passes(densities, points):
        peaks.append(log_scale.max())
        sums.append(values @ np.exp(log_scale - peaks[-1]))
    return np.exp(np.subtract(peaks, max(peaks))) @ np.array(sums)


def _spread_over_class(posteriors: Floats, labels: Ints, label: int, count: int, offset: float) -> Ints:
    """Rows at evenly spaced ranks of the class's own score, which cover it better than independent picks."""
    rows = np.flatnonzero(labels == label)
    rows = rows[posteriors[rows, label].argsort(kind="stable")]
    return rows[((np.arange(count) + offset) * len(rows) / count).astype(np.intp)]


def _fit_ml(posteriors: Floats, labels: Ints, bandwidth: float) -> FittedKDEyML:
    return FittedKDEyML(bandwidth, fit_densities(posteriors, labels, bandwidth))


def _fit_hd(posteriors: Floats, labels: Ints, bandwidth: float, options: KDEyHDOptions) -> FittedKDEyHD:
    n_classes = posteriors.shape[1]
    rng = np.random.default_rng(options.random_state)
    each = max(1, options.montecarlo_trials // n_classes)
    centres = [_spread_over_class(posteriors, labels, k, each, rng.random()) for k in range(n_classes)]
    noise = rng.normal(scale=bandwidth, size=(each * n_classes, n_classes))
    noise -= noise.mean(axis=1, keepdims=True)  # off the simplex's plane, all densities fall alike
    draws = posteriors[np.concatenate(centres)] + noise
    values, log_proposal = densities_at(fit_densities(posteriors, labels, bandwidth), draws)
    values += _LEAST_COMPONENT
    masses = values.sum(axis=1)
    return FittedKDEyHD(bandwidth, draws, log_proposal, values / masses[:, None], masses)


def _fit_cs(posteriors: Floats, labels: Ints, bandwidth: float) -> FittedKDEyCS:
    densities = fit_densities(posteriors, labels, np.sqrt(2) * bandwidth)
    n_classes = posteriors.shape[1]
    counts = np.bincount(labels)
    if not isinstance(densities, GridDensities):  # where each row costs as much as there are rows
        counts = np.minimum(counts, max(_OVERLAP_ROWS_OF_A_CLASS, _OVERLAP_ROWS // n_classes))
    rows = np.hstack([_spread_over_class(posteriors, labels, k, int(n), 0.5) for k, n in enumerate(counts)])
    averaging, overlaps = np.diag(1 / counts), np.zeros((n_classes, n_classes))
    for part in np.array_split(rows, 1 + len(rows) // POINTS_PER_PASS):
        values, log_scale = densities.at(posteriors[part])
        overlaps += (values * np.exp(log_scale)) @ averaging[labels[part]]
    overlaps = (overlaps + overlaps.T) / 2
    # Where classes are much alike, rounding can leave the problem short of convex.
    overlaps += max(0.0, -2 * np.linalg.eigvalsh(overlaps)[0]) * np.eye(n_classes)
    return FittedKDEyCS(bandwidth, densities, overlaps)


def _with_bandwidth(
    fit: Callable[[Floats, Ints, float], Fitted], posteriors: Floats, labels: Ints, options: KDEyOptions
) -> Fitted:
    if options.bandwidth == "auto":
        return fit(posteriors, labels, pick_bandwidth(fit, posteriors, labels, options.random_state))
    return fit(posteriors, labels, float(options.bandwidth))


def fit_kdey_ml(posteriors: Floats, labels: Ints, options: KDEyOptions) -> Fitted:
    return _with_bandwidth(_fit_ml, posteriors, labels, options)


def fit_kdey_hd(posteriors: Floats, labels: Ints, options: KDEyHDOptions) -> Fitted:
    return _with_bandwidth(partial(_fit_hd, options=options), posteriors, labels, options)


def fit_kdey_cs(posteriors: Floats, labels: Ints, options: KDEyOptions) -> Fitted:
    return _with_bandwidth(_fit_cs, posteriors, labels, options)
