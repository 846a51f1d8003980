"""What one level of the shares makes a window expect, at any time of the week."""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.expected.cycle import Cycle
from driftwatch.engine.expected.timing import Timing
from driftwatch.engine.expected.week import WEEK
from driftwatch.engine.reference.expectation import Expectation

_RAREST = 1e-6  # a share that the cycle can multiply
_INEXACT = 0.1  # in log odds: no week repeats the last exactly, and no few terms fit one exactly


class WeekTable:
    def __init__(self, level: Expectation, cycle: Cycle) -> None:
        """`level` is the average over a week's traffic."""
        shares = _through_week(cycle, cycle.true, level.shares).clip(_RAREST / 100, 1)
        unmixed = _through_week(cycle, cycle.unmixed, level.unmixed)
        spread, usual_spread = (np.maximum(each * (1 - each), _RAREST) for each in (shares, level.shares))
        variance = (cycle.variance + _INEXACT**2 + level.variance / usual_spread**2) * spread**2
        means = self._means = np.hstack([shares, unmixed, variance])  # (WEEK, 3 x classes)
        # The gentler of the slopes to the hours before and after, so a ramp is followed and a step stays one.
        before, after = means - np.roll(means, 1, axis=0), np.roll(means, -1, axis=0) - means
        self._slopes = np.median([before, after, np.zeros_like(means)], axis=0)

    def at(self, timing: Timing) -> Expectation:
        if (hours := timing.by_hour) is None:
            slot = int(timing.middle // 1) % WEEK
            row = self._means[slot] + (timing.middle % 1 - 0.5) * self._slopes[slot]
        else:
            slots, weights = hours.hours % WEEK, hours.records / hours.records.sum()
            row = weights.dot(self._means[slots]) + (weights * hours.past_half).dot(self._slopes[slots])
        shares, unmixed, variance = row.reshape(3, -1)
        return Expectation(shares / sum(shares.tolist()), unmixed, variance)


def _through_week(cycle: Cycle, log_odds: Floats, level: Floats) -> Floats:
    valid = np.maximum(level, _RAREST)  # the unmixed mean may be below 0
    valid /= valid.sum()
    return cycle.shares(log_odds, valid) + (level - valid)
