"""The shift rule: when a class's share has left what is expected, and when it is back.

An alert starts by the tests of `raising`. It clears by a CUSUM (Page, 1954) in favour of what is expected,
or at once on a window that is plainly back. Neither depends on the quantifier that the user chose.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.alerts.evidence import DEPARTURE, MEMORY, Alert, Evidence
from driftwatch.engine.alerts.raising import Conditions, Passed, passed_tests
from driftwatch.engine.alerts.sliding import sliding
from driftwatch.engine.alerts.threshold import Chance
from driftwatch.engine.alerts.tolerance import SwingMemory, Tolerance
from driftwatch.engine.estimate.drift import Estimates
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, WindowEstimates
from driftwatch.engine.reference.expectation import Expectation

_TO_CLEAR, _TO_CLEAR_IF_MARGINAL = 7.5, 0.6  # log odds in favour of what is expected
_HYSTERESIS = 0.75  # of the bar
_PLAINLY = 3.5  # standard errors under an alert's level: by chance, once in 4,000 windows


class Shift(NamedTuple):
    departure: float  # of the share from what was expected, over the alert's windows
    windows: int


class Mix(NamedTuple):
    """The versions that scored some windows, from the first."""

    noise: Floats  # the variance of one record's s within its class, at each window's expected shares
    errors: Floats  # (versions, classes): the variance of how far each reference makes s read off
    parts: dict[str, Floats]  # of each window's records, for each version after the first


class Verdicts(NamedTuple):
    """Of each window."""

    judged: list[bool]  # false if there were too few new records to judge by
    shifts: list[dict[int, Shift]]  # by class
    tolerance: Floats
    too_wild: list[list[int]]  # classes


class ShiftRule:
    def __init__(self, chance: Chance, tolerance: Tolerance, ways: list[str]) -> None:
        """`ways` are those of `alert_on`."""
        self.chance, self.tolerance = chance, tolerance
        self.alerts_up, self.alerts_down = np.isin(ways, ["up", "both"]), np.isin(ways, ["down", "both"])

    def update(
        self,
        evidence: Evidence,
        windows: WindowEstimates,
        estimates: Estimates,
        expected: Expectation,
        mix: Mix,
        *,
        is_misfit: bool,
    ) -> Verdicts:
        records, slope = windows.records, self.tolerance.slope(expected.shares)
        counts = records[:, 0].astype(int).tolist()
        judged = [_is_judged(evidence, count) for count in counts]
        variance = mix.noise + slope
        departure = windows.unmixed_mean - expected.unmixed
        spread = windows.unmixed_square - windows.unmixed_mean * windows.unmixed_mean

        swings = evidence.swings = evidence.swings or SwingMemory.fresh(slope.shape[1])
        in_log_odds = np.array([departure / slope, np.maximum(spread, variance) / (records * slope * slope)])
        swing = swings.add(in_log_odds, judged)
        label_swing = swing[:-1] * np.sqrt(estimates.label_part)
        is_wild = self.tolerance.too_wild(expected.shares, swing[1:])
        limits = self.tolerance.limits(
            expected.shares, label_swing, estimates.drift_variance, is_wild | is_misfit
        )

        scale = np.sqrt(self.chance.variance / variance)
        scaled = departure * scale
        squares = spread * scale * scale + scaled * scaled
        evidence.count_by(list(mix.parts))
        ones = np.ones_like(scale)
        by_version = [part * ones for part in mix.parts.values()]
        means = ones, scaled, squares, *by_version, estimates.alerting - expected.shares, limits.bar
        drift_part = estimates.usual_drift_variance / (estimates.usual_drift_variance + variance / records)
        thresholds = np.array([self.chance.threshold(count) for count in counts])
        conditions = Conditions(
            scale,
            limits.swing,
            expected.variance,
            drift_part,
            expected.shares,
            estimates.drifting,
            thresholds,
        )
        shifts = self._follow(evidence, np.array(means) * records, conditions, mix.errors, judged, is_misfit)
        too_wild: list[list[int]] = [[] for _ in counts]
        at, wild = is_wild.nonzero()
        for window, k in zip(at.tolist(), wild.tolist(), strict=True):
            too_wild[window].append(k)
        return Verdicts(judged, shifts, limits.tolerance, too_wild)

    def _follow(
        self,
        evidence: Evidence,
        sums: Floats,
        conditions: Conditions,
        errors: Floats,
        judged: list[bool],
        is_misfit: bool,
    ) -> list[dict[int, Shift]]:
        """All windows are tested at once. An alert that ends takes its evidence, so the rest are retested."""
        count, alerts, shifts = len(judged), evidence.alerts, []
        history = np.zeros((len(sums), count + MEMORY, sums.shape[2]))  # newest first
        known = count + evidence.recent.shape[1]
        history[:, :count], history[:, count:known] = sums[:, ::-1], evidence.recent
        recent, leaving = sliding(history, MEMORY)[:, count - 1 :: -1], history[:DEPARTURE, : MEMORY - 1 : -1]
        if is_misfit:
            leaving = np.zeros_like(leaving)

        def quiet() -> Floats:
            return np.concatenate([evidence.quiet[:, None], leaving], axis=1).cumsum(axis=1)[:, 1:]

        passed: dict[int, dict[int, Passed]] | None = None
        for at in range(count):
            evidence.recent = recent[:, at]
            for k in list(alerts):
                leaving[:, at, k] = 0
                self._follow_alert(evidence, k, conditions.scale.item(at, k), conditions.drifting.item(at))
                passed = passed if k in alerts else None
            if passed is None:
                first, rest = at, Conditions(*[each[at:] for each in conditions])
                ways = self.alerts_up, self.alerts_down
                passed = passed_tests(recent[:, at:], quiet()[:, at:], rest, self.chance, errors, *ways)
            if judged[at] and at - first in passed:
                alerts |= {k: _alert(each) for k, each in passed[at - first].items() if k not in alerts}
            shifts.append({k: Shift(evidence.level(k), alerts[k].windows) for k in sorted(alerts)})
        evidence.quiet, evidence.recent = quiet()[:, -1].copy(), evidence.recent[:, :known].copy()
        return shifts

    def _follow_alert(self, evidence: Evidence, k: int, scale: float, drifting: float) -> None:
        variance = self.chance.variance.item(k) / (scale * scale)  # of one record's s, at the expected shares
        alert = evidence.alerts[k]
        alert.windows = min(alert.windows + 1, MEMORY)
        alert.confirmed |= alert.clearing == 0
        count, total, squares, *_, departure, bar = evidence.of_alert(k)
        records, *_, latest, latest_bar = evidence.recent[:, 0, k].tolist()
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


def _is_judged(evidence: Evidence, records: int) -> bool:
    evidence.unjudged += records
    if is_judged := evidence.unjudged >= FEWEST_RECORDS:
        evidence.unjudged = 0
    return is_judged


def _alert(passed: Passed) -> Alert:
    """One that barely passed starts nearly cleared, which keeps false ones short."""
    to_clear = _TO_CLEAR_IF_MARGINAL + max(0, passed.margin - 0.5) * passed.threshold
    return Alert(passed.direction, passed.windows, max(0.0, _TO_CLEAR - to_clear))
