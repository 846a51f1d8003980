"""What a dated reference shows of ordinary traffic: how shares swing, and how far readings miss."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.engine.settings import Settings

_FEWEST_WINDOWS = 8
_FEWEST_RECORDS = 20
_ORDINARY = 0.8  # a quantile, so an incident that lasts a fifth of the reference inflates nothing


@dataclass(frozen=True)
class Backtest:
    """Both are variances per class, beyond what sampling explains."""

    swing: Floats  # of a window's share around the reference's
    miss: Floats  # of the error of the mean posterior


def reference_windows(times: Floats | None, settings: Settings) -> list[Ints]:
    """The rows of each of the reference's own windows. Without dates, its order means nothing."""
    if times is None:
        return []
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    # Rows that share one date keep the file's order, which may be by label.
    distinct = np.flatnonzero(np.diff(times[order], prepend=-np.inf))
    if len(order) < len(times) / 2 or len(distinct) < _FEWEST_WINDOWS:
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


def backtest(windows: list[Ints], unmixed: Floats, calibrated: Floats, labels: Ints) -> Backtest:
    if not windows:
        return Backtest(np.zeros(len(unmixed)), np.zeros(len(unmixed)))
    errors = calibrated - (labels == np.arange(len(unmixed))[:, None])
    swings, noise = _window_means(windows, unmixed)
    spread = (np.quantile(np.abs(swings), _ORDINARY, axis=0) / ndtri((1 + _ORDINARY) / 2)) ** 2
    # A quantile is about half as efficient as a variance. Count only a swing that chance cannot explain.
    freedom = len(windows) / 2
    swing = np.where(spread > noise * chdtri(freedom, 0.01) / freedom, spread - noise, 0)
    misses, noise = _window_means(windows, errors)
    return Backtest(swing, np.maximum((misses**2).mean(axis=0) - noise, 0))


def _window_means(windows: list[Ints], values: Floats) -> tuple[Floats, Floats]:
    """Each window's mean less the overall one, and the variance that sampling alone would give it."""
    means = np.array([values[:, rows].mean(axis=1) for rows in windows]) - values.mean(axis=1)
    return means, values.var(axis=1) * np.mean([1 / len(rows) for rows in windows])
