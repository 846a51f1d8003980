"""How every class's share moves through the week."""

from typing import Literal

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.expected.hours import Hours
from driftwatch.engine.expected.pattern import PatternFitter, expit, logit
from driftwatch.engine.expected.terms import FEWEST_DAYS, terms
from driftwatch.engine.expected.week import DAY, WEEK, usual_traffic

Period = Literal["none", "day", "week"]
# In log likelihood, for a term to be taken in. Noise alone passes auto's about once in a hundred fits.
_LEAST_GAIN = {"auto": 4.0, "day": 1.0, "week": 1.0}
_DAYS_DIFFER = 0.05  # in log odds, for a cycle to be called weekly


class Cycle(Struct, frozen=True):
    """Each array is (WEEK, classes), in log odds from whatever the level is."""

    true: Floats
    unmixed: Floats  # what the scores show; unlike `true` where it is the inputs that follow the clock
    variance: Floats
    traffic: Floats  # (WEEK,): each slot's part of the records

    @property
    def period(self) -> Period:
        by_day = self.unmixed.reshape(-1, DAY, self.unmixed.shape[1])
        return "week" if np.sqrt(by_day.var(axis=0).mean(axis=0)).max() > _DAYS_DIFFER else "day"

    def shares(self, log_odds: Floats, level: Floats) -> Floats:
        """(WEEK, classes), which average to `level` over the traffic, by iterative proportional fitting."""
        shares = expit(logit(level.clip(1e-9, 1 - 1e-9)) + log_odds)
        for _ in range(200):
            factors = level / (self.traffic @ shares)
            shares *= factors
            shares /= shares.sum(axis=1, keepdims=True)
            if np.abs(factors - 1).max() < 1e-4:
                break
        return shares


def refined(
    prior: Cycle | None, seen: Hours, noise: Floats, kind: str, true_part: Floats | float
) -> Cycle | None:
    """`prior`, changed as far as these hours show it wrong. `noise` is one record's, by class.

    The change is to what the scores show. The true shares follow it by `true_part`.
    """
    if len(days := seen.days) < FEWEST_DAYS:
        return prior
    classes, hours = len(noise), seen.hours
    traffic = usual_traffic(hours, seen.records)
    shapes = terms(traffic, None if kind == "day" else _weeks(days))
    fitter = PatternFitter(hours, seen.records, shapes, _LEAST_GAIN[kind])
    change, variance = np.zeros((2, WEEK, classes))
    offset = prior.unmixed if prior else change.copy()
    for k in range(classes == 2, classes):  # of two classes, one mirrors the other
        if pattern := fitter.fit(seen.sums[:, k] / seen.records, offset[:, k], float(noise[k])):
            change[:, k], variance[:, k] = pattern
    if not change.any():
        return prior
    if classes == 2:
        change[:, 0], variance[:, 0] = -change[:, 1], variance[:, 1]
    # A slot that is often empty has less of the traffic than its busy weeks suggest.
    times_seen = np.bincount(hours % WEEK, minlength=WEEK)
    traffic *= np.minimum(1, times_seen / max(1, int(times_seen.max()) - 1))
    if prior and not _weeks(days):  # a weekend alone does not average to the baseline
        traffic = prior.traffic
    true = (prior.true if prior else 0) + change * true_part
    variance = np.maximum(variance, prior.variance) if prior else variance
    return Cycle(true, offset + change, variance, traffic / traffic.sum())


def _weeks(days: Ints) -> int:
    """How often every weekday that has traffic at all was seen, once the days span a week."""
    times_seen = np.bincount(days % 7)
    return int(times_seen[times_seen > 0].min()) if days[-1] - days[0] >= 6 else 0
