"""The z beyond which a class has moved by more than chance, at a given rate of false alarms.

The rule tests every class over many horizons, and a test that passes keeps the alert on for a while. The
expected share of alerting windows is taken as a sum over the tests, of the chance that each passes times
what that costs, and z is found by bisection. Tails are skewed as by Cornish and Fisher (1938).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from driftwatch.arrays import Floats

HORIZONS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64])  # windows
# Added to the threshold, so that a horizon of h windows gets about 1/sqrt(h) of the false alarms that
# one window gets: it is on short horizons that a window's delay matters.
HANDICAPS = np.log(HORIZONS)[:, None] / 8
# Alerting windows for each test that passes by chance, which `python -m benchmarks.trust rates` checks. A
# horizon costs as much as it adds to the one before, and more once the reference's error makes alerts last.
_COSTS, _COST_OF_LONG = 1.4 * (np.diff(HORIZONS, prepend=0) / HORIZONS)[:, None], 1.2
# An alert also ends on falling back inside the tolerance. With none to speak of, in standard errors, it lasts
# this much longer.
_GUARDED, _UNGUARDED = 0.25, 0.6


@dataclass(frozen=True, eq=False)
class Chance:
    """What sampling does to the unmixed statistic in baseline traffic. Arrays go by class."""

    variance: Floats
    skew: Floats
    reference_rows: Floats  # how many records the baseline is as exact as
    swing: Floats  # the variance between the reference's windows
    tolerance: Floats
    false_alarm_rate: float

    def standard_errors(self, window: int) -> Floats:
        """Of the mean over each horizon, against the reference: (horizons, classes)."""
        between = (self.variance / window + self.swing) / HORIZONS[:, None]
        return np.sqrt(between + self.variance / self.reference_rows)

    def detectable(self, window: int) -> Floats:
        """About the least change that alerts more often than not, over each horizon."""
        threshold = self.threshold(window)
        tail = np.abs(self.skew) / np.sqrt(window * HORIZONS[:, None]) * ((threshold**2 - 1) / 6)
        return np.maximum(self.tolerance, (threshold + HANDICAPS + tail) * self.standard_errors(window))

    def threshold(self, window: int) -> float:
        rounding = max(0, window.bit_length() - 3)  # so that windows of any size share a few thresholds
        return _threshold(self, window >> rounding << rounding)


@lru_cache(4096)
def _threshold(chance: Chance, window: int) -> float:
    """The z that spends the false-alarm rate. A test that the tolerance already guards costs less of it."""
    records = window * HORIZONS[:, None]
    guards = chance.tolerance / chance.standard_errors(window)
    length = records / (records + chance.reference_rows)
    costs = (_COSTS + _COST_OF_LONG * length**2) * (1 + _UNGUARDED * np.maximum(1 - guards / _GUARDED, 0))
    skew = np.abs(chance.skew * (1 - 2 * length)) / np.sqrt(records * (1 - length))
    low, high = -float(ndtri(chance.false_alarm_rate / 2)), 10.0
    while high - low > 0.005:
        z = (low + high) / 2
        tail, bar = skew * ((z * z - 1) / 6), z + HANDICAPS
        passing = ndtr(-np.maximum(guards - tail, bar)) + ndtr(-np.maximum(guards, bar) - tail)
        low, high = (z, high) if (costs * passing).sum() > chance.false_alarm_rate else (low, z)
    return high
