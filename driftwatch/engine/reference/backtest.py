"""What a dated reference shows of ordinary traffic, by cutting it into windows like the stream's.

With y a window's true shares, s its unmixed mean and m its mean posterior, it measures the variance
between windows, less what sampling gives, of y, s, m - y and s - y. The last is zero under any label
shift, so it is drift. The slope of y - m on s - m says which kind the swings are: 1 if the classes
moved, 0 if the inputs did, and below 0 if the scores swing more than the truth.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.engine.reference.axes import Axes
from driftwatch.engine.settings import Settings

_FEWEST_WINDOWS = 8
_FEWEST_RECORDS = 20
_ORDINARY = 0.8  # a quantile, so an incident that lasts a fifth of the reference inflates nothing
_BY_CHANCE = 0.01  # how often sampling alone may pass for a swing


@dataclass(frozen=True)
class Backtest:
    """The first three are variances by class."""

    label_swing: Floats  # of y
    swing: Floats  # of s
    miss: Floats  # of m - y
    drift: float = 0.0  # of s - y, as the variance of the inputs' drift along one of the `Axes`
    move: float | None = None  # of s along one of the `Axes`, times its λ; None without dates
    label_weight: float = 0.0  # the slope; 0 also if nothing swings


class _Means(NamedTuple):
    departures: Floats  # (windows, values): each window's mean less that of all windows
    noise: Floats  # (windows, values): the variance that sampling alone gives it


def reference_windows(times: Floats | None, settings: Settings) -> list[Ints]:
    """The rows of each of the reference's own windows. Without dates, its order means nothing."""
    if times is None:
        return []
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    # Rows that share one date keep the file's order, which may be by label.
    distinct = np.flatnonzero(np.diff(times[order], prepend=-np.inf))
    if len(distinct) < _FEWEST_WINDOWS:
        return []
    size = len(order) // _FEWEST_WINDOWS
    if settings.span:
        windows = _large([order[rows] for _, rows in groups((times[order] // settings.span).astype(int))])
        if len(windows) >= _FEWEST_WINDOWS:
            return windows
    else:
        size = min(size, int(settings.window))
    size = max(size, _FEWEST_RECORDS)
    cuts = np.searchsorted(distinct, np.arange(size, len(order), size))
    windows = _large(np.split(order, np.unique(distinct[cuts[cuts < len(distinct)]])), size / 2)
    return windows if len(windows) >= _FEWEST_WINDOWS - 2 else []


def _large(windows: list[Ints], least: float = _FEWEST_RECORDS) -> list[Ints]:
    return [rows for rows in windows if len(rows) >= least]


def backtest(
    windows: list[Ints],
    labels: Ints,
    unmixed: Floats,
    posteriors: Floats,
    baseline: Floats,
    axes: Axes,
    by_cycle: tuple[Floats, Floats] | None,
) -> Backtest:
    """`unmixed` and `posteriors` are (classes, rows), for traffic that has the baseline's shares.

    So are the two of `by_cycle`: what a cycle explains of y and of s, which is expected and so no swing.
    """
    if not windows:
        return Backtest(*np.zeros((3, len(baseline))))
    # A reference that is not a plain sample is weighted to the traffic that it stands for.
    counts = np.bincount(labels[np.concatenate(windows)], minlength=len(baseline))
    weights = (baseline / np.maximum(counts, 1))[labels]
    truth = (labels == np.arange(len(baseline))[:, None]).astype(float)
    if by_cycle:
        shown = (axes.to_classes * axes.sensitivity).dot(axes.from_classes).dot(by_cycle[0])
        truth, unmixed, posteriors = truth - by_cycle[0], unmixed - by_cycle[1], posteriors - shown

    def means(values: Floats) -> _Means:
        return _window_means(windows, values, weights)

    misses, on_axes = means(posteriors - truth), axes.from_classes.dot(unmixed)
    moves, errors = means(on_axes), means(on_axes - axes.from_classes.dot(truth))
    drift = _overdispersion(errors) * np.mean([1 / len(rows) for rows in windows])
    return Backtest(
        label_swing=_swing(means(truth)),
        swing=_swing(means(unmixed)),
        miss=np.maximum((misses.departures**2 - misses.noise).mean(axis=0), 0),
        drift=float(drift),
        move=float(np.mean(_swing(moves) * axes.sensitivity)),
        label_weight=_slope(moves, errors, axes) if drift else float(_overdispersion(moves) > 0),
    )


def beyond_chance(variance: Floats, noise: Floats, freedom: float) -> Floats:
    """What is left of a measured variance without the `noise` of sampling; 0 if chance explains it."""
    return np.where(variance > noise * chdtri(freedom, _BY_CHANCE) / freedom, variance - noise, 0)


def _window_means(windows: list[Ints], values: Floats, weights: Floats) -> _Means:
    rows = np.concatenate(windows)
    starts = np.cumsum([0, *map(len, windows[:-1])])
    weights, centred = weights[rows], values[:, rows]
    centred -= centred.dot(weights)[:, None] / weights.sum()
    centred *= weights
    totals = np.add.reduceat(weights, starts)
    departures = np.add.reduceat(centred, starts, axis=1) / totals
    return _Means(departures.T, np.vecdot(centred, centred) / weights.sum() / totals[:, None])


def _swing(means: _Means) -> Floats:
    spread = np.quantile(np.abs(means.departures), _ORDINARY, axis=0) / ndtri((1 + _ORDINARY) / 2)
    # A quantile is about half as efficient as a variance.
    return beyond_chance(spread**2, means.noise.mean(axis=0), len(means.noise) / 2)


def _overdispersion(means: _Means) -> float:
    """By how many times the variance of sampling the windows differ more than it explains."""
    ratio = np.array(np.mean(means.departures**2 / np.maximum(means.noise, 1e-12)))
    return float(beyond_chance(ratio, np.ones(()), means.noise.size))


def _slope(moves: _Means, errors: _Means, axes: Axes) -> float:
    """On the axes, s - m is (1 - λ) s. Sampling does not bias the slope: m is right about its noise."""
    gaps = moves.departures * (1 - axes.sensitivity)
    weighted = gaps * axes.sensitivity  # an axis is as exact as it is sensitive
    return min(1.0, float(np.sum(weighted * (gaps - errors.departures)) / np.sum(weighted * gaps)))
