"""The shift rule: when a class's share has left what is expected, and when it is back.

A class alerts if, over the last h windows for some horizon h, both hold:

- the mean of the unmixed statistic s is further from what is expected than chance allows (`Chance`);
- the estimate, which takes drift out, is further from it than the bar (`Tolerance`).

It clears by a CUSUM (Page, 1954) in favour of what is expected, or at once on a window that is plainly back.
Neither test depends on the quantifier that the user chose.
"""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.threshold import HANDICAPS, HORIZONS, Chance
from driftwatch.engine.alerts.tolerance import Limits, SwingMemory, Tolerance
from driftwatch.engine.estimate.drift import Estimate
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, WindowEstimate
from driftwatch.engine.reference.expectation import Expectation

_MEMORY = int(HORIZONS[-1])
_SUMS = (np.arange(_MEMORY) < HORIZONS[:, None]).astype(float)
# Sums over a window's records. The first three are of s less what is expected, scaled to the variance
# that s has at the baseline. Then come the estimate less the expected share, and the bar.
_RECORDS, _TOTAL, _SQUARES, _DEPARTURE, _BAR = range(5)
# The reference's own error never averages out, so a test against it alone must pass by this much more.
_PERSISTENCE_MARGIN = 0.8
_TO_CLEAR, _TO_CLEAR_IF_MARGINAL = 7.5, 0.6  # log odds in favour of what is expected
_HYSTERESIS = 0.75  # of the bar
_PLAINLY = 3.5  # standard errors under an alert's level: by chance, once in 4,000 windows


class Alert(Struct):
    direction: int
    windows: int  # that it rests on
    clearing: float  # the CUSUM
    confirmed: bool = False


class Evidence(Struct):
    """What the rule remembers of one stream."""

    recent: Floats  # (sums, windows, classes), newest first
    quiet: Floats  # (the first three sums, classes): older windows, in which nothing alerted
    swings: SwingMemory | None = None
    alerts: dict[int, Alert] = {}  # by class
    unjudged: int = 0  # records since the last judged window

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros((5, _MEMORY, classes)), np.zeros((3, classes)))

    def level(self, k: int) -> float:
        """How far the class's share is from what was expected, over the windows of its alert."""
        sums = self.of_alert(k)
        return sums[_DEPARTURE] / sums[_RECORDS]

    def expect_more(self, move: Floats) -> None:
        """Restate each alert's departure against expected shares that have moved."""
        for k, alert in self.alerts.items():
            self.recent[_DEPARTURE, : alert.windows, k] -= move[k] * self.recent[_RECORDS, : alert.windows, k]

    def of_alert(self, k: int) -> list[float]:
        return self.recent[:, : self.alerts[k].windows, k].sum(axis=1).tolist()


class Verdict(NamedTuple):
    judged: bool  # false if there were too few new records to judge by
    tolerance: Floats
    too_wild: Ints  # classes


class ShiftRule:
    def __init__(self, chance: Chance, tolerance: Tolerance, within: Floats, ways: list[str]) -> None:
        """`within[j, k]` is the variance of s[j] among records of class k. `ways` are those of `alert_on`."""
        self.chance, self.tolerance, self._within = chance, tolerance, within
        self.alerts_up, self.alerts_down = np.isin(ways, ["up", "both"]), np.isin(ways, ["down", "both"])

    def update(
        self,
        evidence: Evidence,
        window: WindowEstimate,
        estimate: Estimate,
        expected: Expectation,
        within: Floats | None = None,
    ) -> Verdict:
        """`within` is the window's own, if other versions of the model scored it."""
        records = window.records
        swings = evidence.swings = evidence.swings or SwingMemory.fresh(len(expected.shares))
        slope = self.tolerance.slope(expected.shares)
        limits = self.tolerance.limits(
            expected.shares, swings.swing * estimate.label_part**0.5, estimate.drift_variance
        )
        variance = (self._within if within is None else within).dot(expected.shares) + slope
        scale = np.sqrt(self.chance.variance / variance)
        departure = window.unmixed_mean - expected.unmixed
        spread = window.unmixed_square - window.unmixed_mean * window.unmixed_mean
        scaled = departure * scale

        recent = evidence.recent
        for k in evidence.alerts:
            recent[:, -1, k] = 0
        evidence.quiet += recent[:_DEPARTURE, -1]
        recent[:, 1:] = recent[:, :-1]
        recent[_RECORDS, 0] = 1
        squares = spread * scale * scale + scaled * scaled
        recent[_TOTAL:, 0] = scaled, squares, estimate.alerting - expected.shares, limits.bar
        recent[:, 0] *= records
        for k in list(evidence.alerts):
            self._follow_alert(evidence, k, float(variance[k]), float(scale[k]), estimate.drifting)

        evidence.unjudged += records
        if judged := evidence.unjudged >= FEWEST_RECORDS:
            evidence.unjudged = 0
            self._raise_alerts(evidence, records, limits, scale, expected.variance, estimate)
            swings.add(departure / slope, np.maximum(spread, variance) / (records * slope * slope))
        return Verdict(judged, limits.tolerance, self.tolerance.too_wild(expected.shares, swings.swing))

    def _raise_alerts(
        self,
        evidence: Evidence,
        records: int,
        limits: Limits,
        scale: Floats,
        doubt: Floats,
        estimate: Estimate,
    ) -> None:
        sums = _SUMS @ evidence.recent
        counts, totals, squares, departures, bars = sums
        sizes = np.abs(departures)
        # Drift does not average out over windows as sampling does, so there the latest must pass by itself.
        candidates = (sizes > bars) & (sizes[0] > estimate.drifting * bars[0])
        for k in evidence.alerts:
            candidates[:, k] = False
        if not np.count_nonzero(candidates):
            return
        side = np.sign(departures)
        # What is already over is no news: the latest window must lean the same way.
        candidates &= (counts >= FEWEST_RECORDS) & (side == side[0])
        candidates &= np.where(side[0] > 0, self.alerts_up, self.alerts_down)
        # Two comparisons. The reference alone sees a shift that was there from the start; with the
        # stream's earlier quiet records, the test is no longer limited by the reference's size.
        chance, earlier = self.chance, np.zeros((3, 2, *counts.shape))
        earlier[:, 1] = (evidence.quiet + sums[:_DEPARTURE, -1])[:, None] - sums[:_DEPARTURE]
        rows = earlier[_RECORDS] + chance.reference_rows
        pooled = rows + counts
        pooled_squares = earlier[_SQUARES] + squares + chance.reference_rows * chance.variance
        variance = pooled_squares / pooled - ((earlier[_TOTAL] + totals) / pooled) ** 2
        sampling = np.maximum(variance, 1e-12) * (1 / counts + 1 / rows)
        ordinary = (limits.swing / HORIZONS[:, None] + doubt) * (scale * scale)
        z = side * (totals / counts - earlier[_TOTAL] / rows) / np.sqrt(sampling + ordinary)
        # A rare class has a long upper tail, which would otherwise pass for a shift (Cornish-Fisher).
        skew = side * (chance.skew * scale) * (rows - counts) / np.sqrt(pooled * rows * counts)
        # As far as drift outweighs sampling, it is the bar that holds false alarms back.
        by_sampling = chance.variance / (scale * scale * records)
        threshold = chance.threshold(records)
        z += threshold * estimate.usual_drift_variance / (estimate.usual_drift_variance + by_sampling)
        z -= HANDICAPS
        z[0] -= _PERSISTENCE_MARGIN
        margins = (z - np.maximum(skew, 0) * ((threshold**2 - 1) / 6)).max(axis=0) * candidates
        for k in np.flatnonzero(margins.max(axis=0) > threshold).tolist():
            best = margins[:, k].argmax()
            windows = int(np.count_nonzero(evidence.recent[_RECORDS, : HORIZONS[best], k]))
            # An alert that barely passed starts nearly cleared, which keeps false ones short.
            to_clear = _TO_CLEAR_IF_MARGINAL + max(0, margins[best, k] - threshold - 0.5) * threshold
            evidence.alerts[k] = Alert(int(side[best, k]), windows, max(0.0, float(_TO_CLEAR - to_clear)))

    def _follow_alert(
        self, evidence: Evidence, k: int, variance: float, scale: float, drifting: float
    ) -> None:
        """`variance` is that of one record's s, at the expected shares."""
        alert = evidence.alerts[k]
        alert.windows = min(alert.windows + 1, _MEMORY)
        alert.confirmed |= alert.clearing == 0
        count, total, squares, departure, bar = evidence.of_alert(k)
        records, _, _, latest, latest_bar = evidence.recent[:, 0, k].tolist()
        level, latest = alert.direction * departure / count, alert.direction * latest / records
        noise, negligible = variance / records, _HYSTERESIS * latest_bar / records
        # A window nearer to what is expected than this speaks for clearing. It is not always half the
        # level, or a shift that merely eased would clear and then alert again.
        divide = min(level / 2, max(negligible, noise**0.5))
        alert.clearing = max(0.0, alert.clearing + 2 * divide * (divide - latest) / noise)
        noise_in_alert = max(noise, (squares / count - (total / count) ** 2) / (scale * scale * records))
        before = (level * count - latest * records) / max(count - records, 1)
        is_back = latest < min(max(negligible, noise**0.5), before - _PLAINLY * noise_in_alert**0.5)
        is_back |= drifting > 0.5 and latest < drifting * latest_bar / records
        is_back |= max(level, latest) < negligible  # as when the tolerance has been raised
        is_wanted = (self.alerts_up if alert.direction > 0 else self.alerts_down)[k]
        if alert.clearing > _TO_CLEAR or level < _HYSTERESIS * bar / count or is_back or not is_wanted:
            del evidence.alerts[k]
            if alert.confirmed or is_back:  # otherwise it may yet prove true, and keeps its windows
                evidence.recent[:, 1:, k] = 0
