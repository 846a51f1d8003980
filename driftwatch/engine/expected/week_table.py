"""What one level of the shares makes a window expect, at any time of the week."""

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.expected.cycle import Cycle
from driftwatch.engine.expected.timing import Timing
from driftwatch.engine.expected.week import HOUR_OF_DAY, WEEK, WEEKDAY
from driftwatch.engine.reference.expectation import Expectation

_RAREST = 1e-6  # a share that the cycle can multiply
# No week repeats the last exactly, and no few terms fit one exactly. So a cycle is taken to be off by this
# part of its own swing, up to so much in log odds. `python -m benchmarks.trust cycle` shows what comes of it.
_INEXACT, _MOST_INEXACT = 0.15, 0.1
_BRIEF = 3  # hours: over no more, none of a cycle averages out


class WeekTable:
    def __init__(self, level: Expectation, cycle: Cycle) -> None:
        """`level` is the average over a week's traffic."""
        shares = _through_week(cycle, cycle.true, level.shares).clip(_RAREST / 100, 1)
        unmixed = _through_week(cycle, cycle.unmixed, level.unmixed)
        spread, usual_spread = (np.maximum(each * (1 - each), _RAREST) for each in (shares, level.shares))
        inexact = np.minimum(_INEXACT * cycle.unmixed.std(axis=0), _MOST_INEXACT)
        doubts = (cycle.variance + inexact**2) * spread**2, level.variance * (spread / usual_spread) ** 2
        means = np.stack([shares, unmixed, *doubts], axis=1)
        self._by_labels = level.by_labels
        keys = [HOUR_OF_DAY, WEEKDAY] if cycle.period == "week" else [HOUR_OF_DAY]
        self._usual_parts = [(key, np.bincount(key, cycle.traffic)) for key in keys]
        # The gentler of the slopes to the hours before and after, so a ramp is followed and a step stays one.
        before, after = means - np.roll(means, 1, axis=0), np.roll(means, -1, axis=0) - means
        lines = np.stack([means, np.clip(0, np.minimum(before, after), np.maximum(before, after))], axis=1)
        lines[:, :, 3] += lines[:, :, 2]  # the cycle's doubt and the level's together
        lines[:, 0, 0] /= shares.sum(axis=1, keepdims=True)
        lines[:, 1, 0] -= lines[:, 0, 0] * lines[:, 1, 0].sum(axis=1, keepdims=True)  # shares keep their sum
        self._lines = lines.reshape(WEEK, 2, -1)  # for each slot, the value at its middle and the slope

    def at(self, timing: Timing) -> Expectation:
        hour, part = divmod(timing.middle, 1)
        if (hours := timing.by_hour) is None:
            row = np.array((1, part - 0.5)).dot(self._lines[int(hour) % WEEK])
        else:
            slots, weights = hours.hours % WEEK, hours.records / sum(hours.records.tolist())
            lines = self._lines.take(slots, axis=0)
            row = weights.dot(lines[:, 0]) + (weights * hours.past_half).dot(lines[:, 1])
        rows = row.reshape(4, -1)
        variance = rows[3]
        if hours and len(slots) > _BRIEF:
            variance -= (1 - self._left_of_cycle(slots, weights)) * rows[2]
        return Expectation(rows[0], rows[1], variance, self._by_labels)

    def _left_of_cycle(self, slots: Ints, weights: Floats) -> float:
        """The part of the cycle's variance that stays in a window: none, if its hours are the usual mix."""
        distances = [
            np.abs(np.bincount(key[slots], weights, len(usual)) - usual).sum() / 2
            for key, usual in self._usual_parts
        ]
        return float(sum(each * each for each in distances)) / len(distances)


def _through_week(cycle: Cycle, log_odds: Floats, level: Floats) -> Floats:
    valid = np.maximum(level, _RAREST)  # the unmixed mean may be below 0
    valid /= valid.sum()
    return cycle.shares(log_odds, valid) + (level - valid)
