"""The shift rule: when a class's share has left its baseline, and when it is back.

It reads only the unmixed statistic s, less the baseline, so it does not depend on the quantifier.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from msgspec import Struct
from scipy.special import ndtr, ndtri

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS

HORIZONS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64])  # windows
_MEMORY = int(HORIZONS[-1])
_SUMS = (np.arange(_MEMORY) < HORIZONS[:, None]).astype(float)
# Alerting windows for each test that passes its threshold by chance, fitted by simulation. A horizon
# costs as much as it adds to the one before, and more once the reference's own error makes alerts last.
_COSTS, _COST_OF_LONG = 1.4 * (np.diff(HORIZONS, prepend=0) / HORIZONS)[:, None], 1.2
# Added to the threshold, so that a horizon of h windows gets about 1/sqrt(h) of the false alarms that
# one window gets: it is on short horizons that a window's delay matters.
_HANDICAPS = np.log(HORIZONS)[:, None] / 8
# The reference's own error never averages out, so a test against it alone must pass by this much more.
_PERSISTENCE_MARGIN = 0.8
_TO_CLEAR, _TO_CLEAR_IF_MARGINAL = 7.5, 0.6  # log odds in favour of the baseline
_HYSTERESIS = 0.75  # of the tolerance


class Alert(Struct):
    direction: int
    windows: int  # that it rests on
    clearing: float  # CUSUM in favour of the baseline
    confirmed: bool = False


class Evidence(Struct):
    """What the rule remembers of one stream. Each first axis is count, sum and sum of squares."""

    recent: Floats  # (3, windows, classes), newest first
    quiet: Floats  # (3, classes): older windows, in which nothing alerted
    alerts: dict[int, Alert] = {}  # by class
    unjudged: int = 0  # records since the last judged window

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros((3, _MEMORY, classes)), np.zeros((3, classes)))

    def level(self, k: int) -> float:
        """How far the class's share is from the baseline, over the windows of its alert."""
        count, total, _ = self.recent[:, : self.alerts[k].windows, k].sum(axis=1)
        return float(total / count)


@dataclass(frozen=True, eq=False)
class ShiftRule:
    variance: Floats  # of s in baseline traffic
    skew: Floats
    reference_rows: Floats  # how many records the baseline is as exact as
    swing: Floats  # variance between ordinary windows
    tolerance: Floats
    false_alarm_rate: float

    def update(self, evidence: Evidence, count: int, total: Floats, squares: Floats) -> bool:
        """Add a window. False if there are too few new records to judge by."""
        recent = evidence.recent
        for k in evidence.alerts:
            recent[:, -1, k] = 0
        evidence.quiet += recent[:, -1]
        recent[:, 1:] = recent[:, :-1]
        recent[0, 0], recent[1, 0], recent[2, 0] = count, total, squares
        for k, alert in list(evidence.alerts.items()):
            self._follow_alert(evidence, k, alert, count)
        evidence.unjudged += count
        if evidence.unjudged < FEWEST_RECORDS:
            return False
        evidence.unjudged = 0
        self._raise_alerts(evidence, count)
        return True

    def _raise_alerts(self, evidence: Evidence, count: int) -> None:
        sums = _SUMS @ evidence.recent
        counts, totals, squares = sums
        means = totals / counts
        candidates = np.abs(means) > self.tolerance
        for k in evidence.alerts:
            candidates[:, k] = False
        if not np.count_nonzero(candidates):
            return
        # What is already over is no news: the latest window must lean the same way.
        candidates &= (counts >= FEWEST_RECORDS) & (means * means[0] > 0)
        # Two comparisons. The reference alone sees a shift that was there from the start; with the
        # stream's earlier quiet records, the test is no longer limited by the reference's size.
        earlier = np.zeros((3, 2, *means.shape))
        earlier[:, 1] = (evidence.quiet + sums[:, -1])[:, None] - sums
        rows = earlier[0] + self.reference_rows
        pooled = rows + counts
        pooled_squares = earlier[2] + squares + self.reference_rows * self.variance
        variance = pooled_squares / pooled - ((earlier[1] + totals) / pooled) ** 2
        sampling = np.maximum(variance, 1e-12) * (1 / counts + 1 / rows)
        side = np.sign(means)
        z = side * (means - earlier[1] / rows) / np.sqrt(sampling + self.swing / HORIZONS[:, None])
        # A rare class has a long upper tail, which would otherwise pass for a shift (Cornish-Fisher).
        skew = side * self.skew * (rows - counts) / np.sqrt(pooled * rows * counts)
        threshold = self.threshold(count)
        z -= _HANDICAPS
        z[0] -= _PERSISTENCE_MARGIN
        margins = (z - np.maximum(skew, 0) * ((threshold**2 - 1) / 6)).max(axis=0) * candidates
        for k in np.flatnonzero(margins.max(axis=0) > threshold).tolist():
            best = margins[:, k].argmax()
            windows = int(np.count_nonzero(evidence.recent[0, : HORIZONS[best], k]))
            # An alert that barely passed starts nearly cleared, which keeps false ones short.
            to_clear = _TO_CLEAR_IF_MARGINAL + max(0, margins[best, k] - threshold - 0.5) * threshold
            evidence.alerts[k] = Alert(int(side[best, k]), windows, max(0.0, float(_TO_CLEAR - to_clear)))

    def _follow_alert(self, evidence: Evidence, k: int, alert: Alert, count: int) -> None:
        alert.windows = min(alert.windows + 1, _MEMORY)
        alert.confirmed |= alert.clearing == 0
        level = alert.direction * evidence.level(k)
        latest = alert.direction * evidence.recent[1, 0, k] / count
        variance = self.variance[k] / count
        negligible = _HYSTERESIS * self.tolerance[k]
        # A window nearer to the baseline than this speaks for clearing. It is not always half the
        # level, or a shift that merely eased would clear and then alert again.
        divide = min(level / 2, max(negligible - self.swing[k] ** 0.5, variance**0.5))
        alert.clearing = max(0.0, float(alert.clearing + 2 * divide * (divide - latest) / variance))
        is_reversed = latest < -max(self.tolerance[k], 3 * variance**0.5)
        if alert.clearing > _TO_CLEAR or level < negligible or is_reversed:
            del evidence.alerts[k]
            if alert.confirmed or is_reversed:  # otherwise it may yet prove true, and keeps its windows
                evidence.recent[:, 1:, k] = 0

    def standard_errors(self, window: int) -> Floats:
        """Of the mean over each horizon, against the reference: (horizons, classes)."""
        between = (self.variance / window + self.swing) / HORIZONS[:, None]
        return np.sqrt(between + self.variance / self.reference_rows)

    def detectable(self, window: int) -> Floats:
        """About the least change that alerts more often than not, over each horizon."""
        threshold = self.threshold(window)
        tail = np.abs(self.skew) / np.sqrt(window * HORIZONS[:, None]) * ((threshold**2 - 1) / 6)
        return np.maximum(self.tolerance, (threshold + _HANDICAPS + tail) * self.standard_errors(window))

    def threshold(self, window: int) -> float:
        rounding = max(0, window.bit_length() - 3)  # so that windows of any size share a few thresholds
        return _threshold(self, window >> rounding << rounding)


@lru_cache(4096)
def _threshold(rule: ShiftRule, window: int) -> float:
    """The z that spends the false-alarm rate. A test that the tolerance already guards costs less of it."""
    records = window * HORIZONS[:, None]
    guards = rule.tolerance / rule.standard_errors(window)
    length = records / (records + rule.reference_rows)
    costs = _COSTS + _COST_OF_LONG * length**2
    skew = np.abs(rule.skew * (1 - 2 * length)) / np.sqrt(records * (1 - length))
    low, high = -float(ndtri(rule.false_alarm_rate / 2)), 10.0
    while high - low > 0.005:
        z = (low + high) / 2
        tail, bar = skew * ((z * z - 1) / 6), z + _HANDICAPS
        passing = ndtr(-np.maximum(guards - tail, bar)) + ndtr(-np.maximum(guards, bar) - tail)
        low, high = (z, high) if (costs * passing).sum() > rule.false_alarm_rate else (low, z)
    return high
