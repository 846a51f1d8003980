"""How much of a window's departure from what is expected is label shift.

On each of the `Axes`, the unmixed mean's departure is split in three:

    departure = level (a running mean) + swing (ordinary for this stream) + incident

The incident is label shift. Of the level and the swing, the part that is label shift is the ratio of
its variance to the whole's, as in a Wiener filter. Drift gets variance only as far as something shows it:
the `Residual`, or a dated reference's labels.

Each window is read by what those before it taught, so this is one window at a time, in plain floats.
The constants are fitted by `python -m benchmarks.trust fit`.
"""

from math import sqrt, sumprod
from operator import mul, sub
from typing import NamedTuple, Self

from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.incident import Incidents
from driftwatch.engine.estimate.residual import Unexplained
from driftwatch.engine.reference.axes import Axes
from driftwatch.engine.reference.backtest import Backtest

MOST_DRIFT = 10.0  # times what is shown: most drift looks like label shift, and leaves no residual
FIRST_SWING = 4.0  # times the residual, until the stream's own swings are known
FIRST_LEVEL = 2.0  # times the drift: the level is itself in doubt at first, and that passes for a swing
SLOW_SHIFT = 0.004  # the variance of the classes' own level, beyond their swings: about 3 points

_MEMORY = 32  # windows: enough for a variance
_LEVEL_MEMORY = 4  # windows
_REFERENCE_WINDOWS = 4  # as how many of the stream's own a dated reference's swing counts
_SIGNIFICANT = 3.0  # standard errors of the residual
_OUTLIER = 9.0  # a swing counts up to three standard deviations
_LEAK = 0.05  # of a window in an incident is learnt, or a stream that turned wilder would never be


class Residuals(Struct):
    """Of the latest windows, oldest first. Each is divided by that window's standard error."""

    sizes: list[float] = []
    ones: list[float] = []
    lasting_errors: list[float] = []

    def least_with(self, new: Unexplained) -> float:
        """The least that the residual can be, over the remembered windows and this one."""
        self.sizes.append(new.size / new.error)
        self.ones.append(1 / new.error)
        self.lasting_errors.append(new.lasting_error / new.error)
        del self.sizes[:-_MEMORY], self.ones[:-_MEMORY], self.lasting_errors[:-_MEMORY]
        error = sqrt(len(self.sizes) + sum(self.lasting_errors) ** 2)
        return max(sum(self.sizes) - _SIGNIFICANT * error, 0) / sum(self.ones)


class DriftMemory(Struct):
    level: list[float]  # by axis
    incidents: list[float]  # the chance of each kind, in the latest window
    residuals: Residuals
    swing: float = 0.0  # the variance between ordinary windows, beyond sampling, times λ
    windows: int = 0
    ordinary: float = 0.0  # how many of them were no incident, up to _MEMORY
    records: float = 0.0  # in a usual one

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls([0.0] * (classes - 1), [0.0] * (classes + 1), Residuals())

    def forget_level(self) -> None:
        """What is expected has moved to where the stream is."""
        self.level, self.incidents = [0.0] * len(self.level), [0.0] * len(self.incidents)


class Split(NamedTuple):
    """Variances are those on an axis whose λ is 1."""

    label_shift: list[float]  # by axis
    in_incident: float  # the chance
    drift: float  # its variance
    usual_drift: float  # the same, without what only this window shows, which may be chance
    label_part: float  # of the stream's ordinary swings


class Departures:
    def __init__(self, axes: Axes, baseline: Floats, backtest: Backtest, rows: int) -> None:
        self._sensitivity, self._backtest = axes.sensitivity.tolist(), backtest
        self._incidents = Incidents(axes, baseline)
        self._reference_error = 2 / rows  # of its shares and of its calibration: it passes for a level
        self._reference_windows = _REFERENCE_WINDOWS * (backtest.move is not None)
        self._most_drift_part = 1 - max(backtest.label_weight, 0)

    def split(
        self, memory: DriftMemory, departure: list[float], records: float, residual: Unexplained
    ) -> Split:
        """It learns from the window, too."""
        if not memory.windows:
            memory.swing = self._backtest.move or 0.0
        memory.windows += 1
        shown = memory.residuals.least_with(residual)
        swing = max(memory.swing, 0) + FIRST_SWING * shown / (1 + memory.ordinary + self._reference_windows)
        usual_drift = min(swing * self._most_drift_part, MOST_DRIFT * (shown + self._backtest.drift))
        label_swing = swing - usual_drift
        drift = usual_drift + max(residual.size - _SIGNIFICANT * residual.error, 0)
        chance = FIRST_LEVEL * drift / (1 + memory.ordinary) ** 2 + 1 / records
        total = label_swing + drift + chance

        move = list(map(sub, departure, memory.level))
        incident, memory.incidents = self._incidents.read(move, total, memory.incidents)
        in_incident = min(1.0, sum(memory.incidents))
        moved = sumprod(move, map(mul, move, self._sensitivity)) / len(move)
        gain = self._learn_swing(memory, records, in_incident, min(moved, _OUTLIER * total) - chance)

        levels, label_shift, of_swing = [], [], (1 - gain) * label_swing / total
        for level, step, abrupt, sensitivity in zip(memory.level, move, incident, self._sensitivity):
            rest, slow = step - abrupt, SLOW_SHIFT * sensitivity + label_swing
            levels.append(level := level + gain * rest)
            label_shift.append(
                abrupt + level * slow / (slow + drift + self._reference_error) + of_swing * rest
            )
        memory.level = levels
        return Split(label_shift, in_incident, drift, usual_drift, label_swing / swing if swing else 1.0)

    def _learn_swing(self, memory: DriftMemory, records: float, in_incident: float, swing: float) -> float:
        """Returns the level's gain. A window that closed short teaches less, being mostly noise."""
        memory.records += (records - memory.records) / min(memory.windows, _MEMORY)
        size = min(1.0, records / memory.records)
        gain = size / (1 + min(memory.ordinary, _LEVEL_MEMORY))
        weight = size * size * (1 - (1 - _LEAK) * in_incident)
        memory.ordinary = min(memory.ordinary + weight, _MEMORY)
        memory.swing += (swing - memory.swing) * weight / (1 + memory.ordinary + self._reference_windows)
        return gain
