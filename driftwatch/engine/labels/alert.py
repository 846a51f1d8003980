"""The alert for a shift that only labels show.

Over the latest 1 to 16 labelled windows, let D be the labels' own mean share less the expected one, and R
the same less the estimate without labels. Neither goes through the correction, so their sampling error is
known. A class alerts when D is beyond the tolerance and beyond chance, R says that the scores missed it, and
neither the latest labels nor the corrected estimate say that it is over.

While labels are overdue, the alert *lapses*: it is neither raised nor over. Newer labels must then show the
shift by themselves to raise it again.
"""

from collections.abc import Sequence
from math import sqrt
from operator import sub
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from driftwatch.arrays import Bools, Floats
from driftwatch.engine.labels.observation import ABOVE, BELOW, Observation, surprise
from driftwatch.engine.labels.reading import SHARES
from driftwatch.engine.report import ClassEvidence

# Alerting windows for each one-sided test that passes by chance, over all horizons, and twice that since the
# scores' rule spends the same rate. `python -m benchmarks.audit quiet` measures what comes of it.
COST = 6.0
_HANDICAP = 0.15  # for each doubling of the horizon beyond `_PROMPT` windows
_PROMPT = 5
_TO_STAY = 1.0  # standard deviations less than it took to begin
_MISSED = 1 / 3  # of D: the least that R must be
_OVER = 4.5  # log odds of the latest windows, in favour of the expected share


class Watch(NamedTuple):
    """What is worth an alert in this window. Each array is by class."""

    tolerance: Floats
    up: Bools
    down: Bools
    variance: Floats  # of the expected share, which never averages out
    threshold: float  # in standard deviations
    accepted_miss: Floats  # by which the scores are known to miss an accepted level


class LabelAlerts(Struct):
    directions: dict[int, int] = {}  # of each class that alerts
    cleared: dict[int, int] = {}  # by class, the newest window whose labels have had their say
    first_window: int = 0  # those before it were expected to have other shares
    lapsed: dict[int, int] = {}  # by class, the newest labelled window when its alert lapsed
    windows: int = 0  # the most labelled ones that an alert rests on

    def start_afresh(self, window: int) -> None:
        self.directions, self.cleared, self.lapsed, self.first_window = {}, {}, {}, window

    def lapse(self, newest: int) -> None:
        self.lapsed = dict.fromkeys(self.directions, newest)

    def update(
        self, recent: Sequence[Observation], shares: list[float], expected: Floats, watch: Watch
    ) -> dict[int, ClassEvidence]:
        """`shares` are the current window's, corrected."""
        departure = list(map(sub, shares, expected.tolist()))
        suspects = [k for k, each in enumerate(departure) if abs(each) > watch.tolerance.item(k) / 2]
        if not suspects and not self.directions:
            return {}
        found, before = {}, self.directions
        self.directions = {}
        for k in suspects:
            direction = 1 if departure[k] > 0 else -1
            after = self.cleared.get(k, self.first_window - 1)
            fresh = [each for each in reversed(recent) if each.reading.window > after]
            if (watch.up if direction > 0 else watch.down)[k] and (
                evidence := _evidence(fresh, k, direction, watch, before.get(k) == direction)
            ):
                evidence["share"] = min(1.0, max(0.0, float(expected[k]) + evidence["share"]))
                found[k], self.directions[k] = evidence, direction
        for k in before.keys() - found.keys():
            # The latest few windows may already be of the next shift.
            self.cleared[k] = recent[max(-len(recent), -_PROMPT)].reading.window - 1 if recent else -1
        self.windows = max((each["windows"] for each in found.values()), default=0)
        self.lapsed = {
            k: at
            for k, at in self.lapsed.items()
            if k in found and not self._is_shown_again(recent, k, watch)
        }
        return {k: evidence for k, evidence in found.items() if k not in self.lapsed}

    def _is_shown_again(self, recent: Sequence[Observation], k: int, watch: Watch) -> bool:
        newer = [each for each in reversed(recent) if each.reading.window > self.lapsed[k]]
        return _evidence(newer, k, self.directions[k], watch, is_on=True) is not None


def _horizons(
    newest_first: list[Observation], k: int, direction: int, watch: Watch, is_on: bool
) -> list[tuple[float, float, float, bool]]:
    """For each: D, its variance by sampling labels and by sampling records, and whether it may alert.

    Few may, and every labelled window pays for this, so it is in plain floats.
    """
    slack, least_z = 0.75 if is_on else 1.0, watch.threshold - _TO_STAY * is_on
    tolerance, doubt = slack * watch.tolerance.item(k), watch.variance.item(k)
    accepted_miss, horizons = watch.accepted_miss.item(k), []
    total = departure = missed = claimed = by_chance = 0.0
    for each in newest_first:
        terms, worth, share = each.reading.terms, each.worth, each.figures.item(SHARES, k)
        expected = terms.expected.item(k)
        total += worth
        departure += direction * worth * (share - expected)
        missed += direction * worth * (share - terms.estimated.item(SHARES, k) - accepted_miss)
        claimed += worth * worth * each.variance.item(k)
        by_chance += worth * worth * expected * (1 - expected) / each.reading.records
        is_material = departure > tolerance * total and missed > slack * _MISSED * departure
        # The variance can only be found larger than this.
        may_alert = is_material and departure >= least_z * sqrt(claimed + by_chance + doubt * total * total)
        horizons.append((departure / total, claimed / total**2, by_chance / total**2, may_alert))
    return horizons


def _evidence(
    newest_first: list[Observation], k: int, direction: int, watch: Watch, is_on: bool
) -> ClassEvidence | None:
    """Its share is given as the departure from what was expected."""
    by_horizon = _horizons(newest_first, k, direction, watch, is_on)
    if not any(may_alert for _, _, _, may_alert in by_horizon):
        return None
    departure, claimed, by_chance, may_alert = np.array(by_horizon).T
    against = BELOW if direction > 0 else ABOVE
    opposed, worth, heaviest = np.array(
        [(each.squares[against, k], each.worth, each.heaviest) for each in newest_first]
    ).T
    total = worth.cumsum()

    def variance_of_mean(variances: Floats) -> Floats:
        return (worth * worth * variances).cumsum() / (total * total)

    # If nothing has shifted, labels that surprise one way are matched by others that surprise the other
    # way. Those show the noise of a model that has got worse, and a shift cannot inflate them. A few windows
    # may lack them by the very chance that looks like a shift, so the longest horizon's noise counts too.
    shown = variance_of_mean(2 * opposed)
    sampling = np.maximum(claimed, np.maximum(shown, shown[-1] * total[-1] / total))
    variance = sampling + by_chance + 1e-12
    # The surer the model, the rarer and so the more lopsided its surprises.
    lopsided = np.sqrt(np.maximum(1 - 4 * sampling * total, 0))
    jump = np.maximum.accumulate(worth * heaviest) / total * lopsided
    horizons = np.arange(1, len(total) + 1)
    margin = surprise(departure, variance + watch.variance[k], jump)
    margin -= _HANDICAP * np.log2(np.maximum(horizons / _PROMPT, 1))
    best = int(np.where(may_alert, margin, -np.inf).argmax())
    level = departure[best]
    if margin[best] < watch.threshold - _TO_STAY * is_on:
        return None
    now = variance + variance_of_mean(np.full(len(total), level) * heaviest) / 2  # were it still shifted
    if ((level / 2 - departure) * level / now)[: best + 1].max() > _OVER:
        return None
    labels = sum(each.labels for each in newest_first[: best + 1])
    return {"share": direction * float(level), "windows": best + 1, "labels": labels}


def detectable(sampling: Floats, weights: Floats, shares: Floats, records: int, watch: Watch) -> Floats:
    """By class, the least rise that alerts within `_PROMPT` audited windows four times in five; else 1.

    `sampling` is the variance of one window's labels, and `weights` what each record weighs if picked.
    """
    rises = np.geomspace(1e-4, 1, 200)[:, None]
    by_chance = (sampling + shares * (1 - shares) / records) / _PROMPT
    seen = rises - ndtri(0.8) * np.sqrt(by_chance + rises * (weights.mean() - 1 / records) / _PROMPT)
    jump = weights.max() / _PROMPT * np.sqrt(np.maximum(1 - 4 * sampling / weights.mean(), 0))
    alerts = (seen > watch.tolerance) & (surprise(seen, by_chance + watch.variance, jump) > watch.threshold)
    return np.where(alerts & (rises < 1 - shares), rises, 1).min(axis=0)


def threshold_at(false_alarm_rate: float, up: Bools, down: Bools) -> float:
    """`up` and `down` are the classes that may alert that way."""
    tests = max(1, int(up.sum() + down.sum()))
    if len(up) == 2:  # one class up is the other down
        tests = int(up[0] | down[1]) + int(up[1] | down[0])
    return -float(ndtri(false_alarm_rate / (COST * tests)))
