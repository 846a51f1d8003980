"""The default estimate, which reads ordinary drift as drift and an incident as label shift.

If the inputs moved, the mean posterior m is right. If the classes did, the quantifier q is. On each of
the `Axes`, the unmixed mean's departure from the baseline is split in three:

    departure = level (a running mean) + swing (ordinary for this stream) + incident

The incident is label shift. Of the level and the swing, the part that is label shift is the ratio of
its variance to the whole's, as in a Wiener filter. With a the sum of those parts,

    estimate = m + (1 - λ) a

Drift gets variance only as far as something shows it: the `Residual`, or a dated reference's labels.
Where nothing does, all but the noise of sampling is label shift, and the estimate is close to q.

The constants are fitted by `python -m benchmarks.trust fit`.
"""

from math import sumprod
from operator import mul, sub
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.incident import Incidents
from driftwatch.engine.estimate.interval import score_interval
from driftwatch.engine.estimate.residual import Unexplained
from driftwatch.engine.estimate.sliding import sliding
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.estimate.window_estimate import WindowEstimates
from driftwatch.engine.reference.axes import Axes, strength
from driftwatch.engine.reference.backtest import Backtest
from driftwatch.engine.reference.expectation import Expectation

MOST_DRIFT = 10.0  # times what is shown: most drift looks like label shift, and leaves no residual
FIRST_SWING = 4.0  # times the residual, until the stream's own swings are known
FIRST_LEVEL = 2.0  # times the drift: the level is itself in doubt at first, and that passes for a swing
SLOW_SHIFT = 0.004  # the variance of the classes' own level, beyond their swings: about 3 points
LEAN = 0.4  # how far from the estimate toward q the shift rule and the interval look, in an incident
MISLEADING = 8.0  # times the doubt from drift, more, if a dated reference's labels don't follow its scores
# The interval's parts of the backtest's miss and of the drift's variance. And once the inputs drift,
# what the scores mean may too, unseen: as far as sampling 200 records would move a share.
MISS, DRIFT_ERROR, UNSEEN = 0.5, 0.008, 1 / 200

_MEMORY = 32  # windows: enough for a variance, and a bad deploy is forgotten soon after it is undone
_LEVEL_MEMORY = 4  # windows
_REFERENCE_WINDOWS = 4  # as how many of the stream's own a dated reference's swing counts
_SIGNIFICANT = 3.0  # standard errors of the residual
_SURE = 16  # a power of an incident's chance: 0.99 counts, and 0.9 hardly does
_OUTLIER = 9.0  # a swing counts up to three standard deviations
_LEAK = 0.05  # of a window in an incident is learnt, or a stream that turned wilder would never be


class DriftMemory(Struct):
    level: list[float]  # by axis
    incidents: list[float]  # the chance of each kind, in the latest window
    residuals: Floats  # (3, _MEMORY), oldest first: size, 1 and lasting error, each over the standard error
    swing: float = 0.0  # the variance between ordinary windows, beyond sampling, times λ
    windows: int = 0
    ordinary: float = 0.0  # how many of them were no incident, up to _MEMORY
    records: float = 0.0  # in a usual one

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls([0.0] * (classes - 1), [0.0] * (classes + 1), np.zeros((3, _MEMORY)))

    def forget_level(self) -> None:
        """What is expected has moved to where the stream is."""
        self.level, self.incidents = [0.0] * len(self.level), [0.0] * len(self.incidents)


class Estimates(NamedTuple):
    """Windows' shares, without labels. Arrays are (windows, classes), or (windows, 1) for the last two."""

    shares: Floats
    lower: Floats
    upper: Floats
    alerting: Floats  # the shares as the shift rule reads them: the unmixed mean, if nothing drifts
    drift_variance: Floats  # how far drift may have put them off
    usual_drift_variance: Floats  # the same, without what only this window shows, which may be chance
    drifting: Floats  # from 0 to 1: how far drift outweighs sampling
    label_part: Floats  # of the stream's ordinary swings


def under_label_shift(windows: WindowEstimates) -> Estimates:
    lower, upper = _interval(windows.quantified, [windows.debiased], windows, windows.noise)
    none, never = np.zeros_like(lower), np.zeros_like(windows.records)
    return Estimates(windows.quantified, lower, upper, windows.unmixed_mean, none, none, never, 1 - never)


class _Variances(NamedTuple):
    """Of one window's move, on an axis whose λ is 1."""

    label_swing: float
    drift: float
    chance: float
    label_part: float
    usual_drift: float


class _Split(NamedTuple):
    """Of each window's departure. All but the first are (windows, 1)."""

    label_shift: Floats  # by axis
    in_incident: Floats  # the chance
    drift: Floats  # its variance
    usual_drift: Floats
    label_part: Floats


class DriftFilter:
    def __init__(
        self, axes: Axes, baseline: Floats, backtest: Backtest, rows: int, *, keeps_quantified: bool
    ) -> None:
        """With `keeps_quantified`, only the interval and the shift rule allow for drift."""
        self._axes, self._baseline, self._backtest = axes, baseline, backtest
        self._keeps_quantified = keeps_quantified
        self._incidents = Incidents(axes, baseline)
        hidden = 1 - axes.sensitivity
        self._hidden_to_classes = axes.to_classes * hidden
        self._hidden = self._hidden_to_classes.dot(axes.from_classes)
        self._variance_to_classes = (axes.to_classes**2).dot(hidden)
        self._variance_to_classes *= 1 - MISLEADING * max(-1, min(backtest.label_weight, 0))
        self._strength = float(strength(axes.sensitivity).min())
        self._reference_error = 2 / rows  # of its shares and of its calibration: it passes for a level
        self._reference_windows = _REFERENCE_WINDOWS * (backtest.move is not None)
        # Where the reference's scores swing more than its labels, drift is taken back, at most wholly.
        self._overshoot = np.maximum(min(backtest.label_weight, 0), -axes.sensitivity / hidden)

    def update(self, memory: DriftMemory, windows: WindowEstimates, expected: Expectation) -> Estimates:
        departure = np.matvec(self._axes.from_classes, windows.unmixed_mean - expected.unmixed)
        seen = np.arange(memory.windows + 1.0, memory.windows + 1 + len(departure))[:, None]
        shift, in_incident, drift, usual_drift, label_part = self._split(memory, departure, windows, seen)

        # q is more exact than the unmixed mean, so it replaces that as far as the departure is label shift.
        along, size = np.vecdot([shift, departure], departure, keepdims=True)
        weight = np.minimum(np.maximum(along / (size + 1e-12), 0), 1)
        offset = expected.shares - expected.unmixed  # by which the scores are known to be off at this hour
        mean = windows.mean_posterior + np.matvec(self._hidden, expected.unmixed - self._baseline) + offset
        rest = shift - weight * departure + self._overshoot * (departure - shift)
        target = windows.debiased + offset
        shares = mean + weight * (target - mean) + np.matvec(self._hidden_to_classes, rest)

        drifting = drift / (drift + 1 / windows.records)
        # A sure incident, with no drift to take out, is read as q: the priors would only shrink it.
        shares = onto_simplex(shares + (in_incident**_SURE * (1 - drifting)) * (target - shares))
        leaning = shares + (LEAN * in_incident) * (target - shares)
        drift_variance = self._variance_to_classes * drift
        reported = windows.quantified if self._keeps_quantified else shares
        doubt = windows.noise * (1 - drifting * (1 - weight)) + MISS * self._backtest.miss
        doubt += DRIFT_ERROR * drift_variance + (UNSEEN * drifting) * (shares - shares * shares)
        trust = drifting * (1 - 1 / seen**2)  # one window's residual may be chance
        readings = [windows.debiased + trust * (leaning - windows.debiased), windows.mean_posterior]
        lower, upper = _interval(reported, readings, windows, doubt, 1 - drifting)
        # A weak model's unmixed mean magnifies drift, so a little of that is enough to leave it.
        leaving = drift / (drift + self._strength / windows.records)
        alerting = leaning + (1 - leaving) * (windows.unmixed_mean + offset - leaning)
        usual = self._variance_to_classes * usual_drift
        return Estimates(reported, lower, upper, alerting, drift_variance, usual, drifting, label_part)

    def _split(
        self, memory: DriftMemory, departure: Floats, windows: WindowEstimates, seen: Floats
    ) -> _Split:
        """Each window is read by what those before it taught. `seen` counts them, with itself."""
        if not memory.windows:
            memory.swing = self._backtest.move or 0.0
        unexplained = Unexplained(*windows.unexplained.T[:, :, None])
        own_drift = np.maximum(unexplained.size - _SIGNIFICANT * unexplained.error, 0)
        given = np.concatenate([windows.records, _shown_drift(memory, unexplained, seen), own_drift], axis=1)
        sensitivity, vectors, numbers = self._axes.sensitivity.tolist(), [], []
        for each, (records, shown, own) in zip(departure.tolist(), given.tolist()):
            memory.windows += 1
            variances = self._variances(memory, records, shown, own)
            total, move = (
                variances.label_swing + variances.drift + variances.chance,
                [*map(sub, each, memory.level)],
            )
            incident, memory.incidents = self._incidents.read(move, total, memory.incidents)
            in_incident = min(1.0, sum(memory.incidents))
            swing = (
                min(sumprod(move, map(mul, move, sensitivity)) / len(move), _OUTLIER * total)
                - variances.chance
            )
            gain, rest = self._learn_swing(memory, records, in_incident, swing), [*map(sub, move, incident)]
            memory.level = [level + gain * step for level, step in zip(memory.level, rest)]
            vectors.append((incident, memory.level, rest))
            numbers.append((*variances, in_incident, (1 - gain) / total))

        incidents, levels, rests = np.array(vectors).swapaxes(0, 1)
        columns = np.array(numbers).T.copy()[:, :, None]
        label_swing, drift, _, label_part, usual_drift, in_incidents, of_rest = columns
        slow = SLOW_SHIFT * self._axes.sensitivity + label_swing
        of_level = slow / (slow + (drift + self._reference_error))
        shift = incidents + of_level * levels + (of_rest * label_swing) * rests
        return _Split(shift, in_incidents, drift, usual_drift, label_part)

    def _variances(self, memory: DriftMemory, records: float, shown: float, own: float) -> _Variances:
        """From the drift that is `shown` over the remembered windows, and that of the window's `own`."""
        backtest = self._backtest
        swing = max(memory.swing, 0) + FIRST_SWING * shown / (1 + memory.ordinary + self._reference_windows)
        drift = min(swing * (1 - max(backtest.label_weight, 0)), MOST_DRIFT * (shown + backtest.drift))
        label_swing, usual_drift = swing - drift, drift
        drift += own
        chance = FIRST_LEVEL * drift / (1 + memory.ordinary) ** 2 + 1 / records
        return _Variances(label_swing, drift, chance, label_swing / swing if swing else 1.0, usual_drift)

    def _learn_swing(self, memory: DriftMemory, records: float, in_incident: float, swing: float) -> float:
        """Returns the level's gain. A window that closed short teaches less, being mostly noise."""
        memory.records += (records - memory.records) / min(memory.windows, _MEMORY)
        size = min(1.0, records / memory.records)
        gain = size / (1 + min(memory.ordinary, _LEVEL_MEMORY))
        weight = size * size * (1 - (1 - _LEAK) * in_incident)
        memory.ordinary = min(memory.ordinary + weight, _MEMORY)
        memory.swing += (swing - memory.swing) * weight / (1 + memory.ordinary + self._reference_windows)
        return gain


def _shown_drift(memory: DriftMemory, unexplained: Unexplained, seen: Floats) -> Floats:
    """The least that the residual can be, over each window and the remembered ones before it."""
    new = np.array([unexplained.size, np.ones_like(seen), unexplained.lasting_error]) / unexplained.error
    residuals = np.concatenate([memory.residuals[:, 1:], new[:, :, 0]], axis=1)
    memory.residuals = residuals[:, -_MEMORY:].copy()
    size, precision, lasting = sliding(residuals, _MEMORY).sum(axis=2, keepdims=True)
    error = np.sqrt(np.minimum(seen, _MEMORY) + lasting * lasting)
    return np.maximum(size - _SIGNIFICANT * error, 0) / precision


def _interval(
    shares: Floats,
    others: list[Floats],
    windows: WindowEstimates,
    variance: Floats,
    bias_part: Floats | float = 1.0,
) -> tuple[Floats, Floats]:
    """It spans the shares and other readings that may be right, the first of which may be biased."""
    bias = bias_part * windows.bias
    readings = np.array([shares, others[0] - bias, others[0] + bias, *others[1:]])
    ends = np.array([np.maximum(readings.min(axis=0), 0), np.minimum(readings.max(axis=0), 1)])
    lower, upper = score_interval(ends, variance, windows.records)
    return np.maximum(lower[0], 0), np.minimum(upper[1], 1)
