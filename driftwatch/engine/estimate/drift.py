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

from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.incident import Incidents
from driftwatch.engine.estimate.interval import score_interval
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.estimate.window_estimate import WindowEstimate
from driftwatch.engine.reference.axes import Axes, strength
from driftwatch.engine.reference.backtest import Backtest
from driftwatch.engine.reference.expectation import Expectation

MOST_DRIFT = 10.0  # times what is shown: most drift looks like label shift, and leaves no residual
FIRST_SWING = 4.0  # times the residual, until the stream's own swings are known
FIRST_LEVEL = 2.0  # times the drift: the level is itself in doubt at first, and that passes for a swing
SLOW_SHIFT = 0.004  # the variance of the classes' own level, beyond their swings: about 3 points
LEAN = 0.3  # how far from the estimate toward q the shift rule and the interval look, in an incident
# The interval's parts of the backtest's miss and of the drift's variance. And once the inputs drift,
# what the scores mean may too, unseen: as far as sampling 200 records would move a share.
MISS, DRIFT_ERROR, UNSEEN = 0.6, 0.03, 1 / 200

_MEMORY = 32  # windows: enough for a variance, and a bad deploy is forgotten soon after it is undone
_LEVEL_MEMORY = 4  # windows
_REFERENCE_WINDOWS = 4  # as how many of the stream's own a dated reference's swing counts
_SIGNIFICANT = 3.0  # standard errors of the residual
_SURE = 16  # a power of an incident's chance: 0.99 counts, and 0.9 hardly does
_OUTLIER = 9.0  # a swing counts up to three standard deviations
_LEAK = 0.05  # of a window in an incident is learnt, or a stream that turned wilder would never be


class DriftMemory(Struct):
    level: Floats  # by axis
    incidents: Floats  # the chance of each kind, in the latest window
    residuals: Floats  # (_MEMORY, 3), a ring: size, 1 and lasting error, each over the standard error
    swing: float = 0.0  # the variance between ordinary windows, beyond sampling, times λ
    windows: int = 0
    ordinary: float = 0.0  # how many of them were no incident, up to _MEMORY
    records: float = 0.0  # in a usual one

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros(classes - 1), np.zeros(classes + 1), np.zeros((_MEMORY, 3)))


class Estimate(NamedTuple):
    """A window's shares, without labels. Arrays go by class."""

    shares: Floats
    lower: Floats
    upper: Floats
    alerting: Floats  # the shares as the shift rule reads them: the unmixed mean, if nothing drifts
    drift_variance: Floats  # how far drift may have put them off
    usual_drift_variance: Floats  # the same, without what only this window shows, which may be chance
    drifting: float  # from 0 to 1: how far drift outweighs sampling
    label_part: float  # of the stream's ordinary swings


def under_label_shift(window: WindowEstimate) -> Estimate:
    lower, upper = _interval(window.quantified, [window.debiased], window, window.noise)
    none = np.zeros(len(lower))
    return Estimate(window.quantified, lower, upper, window.unmixed_mean, none, none, 0.0, 1.0)


class _Variances(NamedTuple):
    """Of one window's move, on an axis whose λ is 1."""

    label_swing: float
    drift: float
    chance: float
    label_part: float
    usual_drift: float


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
        self._strength = float(strength(axes.sensitivity).min())
        self._reference_error = 2 / rows  # of its shares and of its calibration: it passes for a level
        self._reference_windows = _REFERENCE_WINDOWS * (backtest.move is not None)
        # Where the reference's scores swing more than its labels, drift is taken back, at most wholly.
        self._overshoot = np.maximum(min(backtest.label_weight, 0), -axes.sensitivity / hidden)

    def update(self, memory: DriftMemory, window: WindowEstimate, expected: Expectation) -> Estimate:
        variances = self._variances(memory, window)
        departure = self._axes.from_classes.dot(window.unmixed_mean - expected.unmixed)
        shift, in_incident = self._label_shift(memory, departure, variances, window.records)

        # q is more exact than the unmixed mean, so it replaces that as far as the departure is label shift.
        weight = min(1.0, max(0.0, shift.dot(departure) / (departure.dot(departure) + 1e-12)))
        offset = expected.shares - expected.unmixed  # by which the scores are known to be off at this hour
        mean = window.mean_posterior + self._hidden.dot(expected.unmixed - self._baseline) + offset
        rest = shift - weight * departure + self._overshoot * (departure - shift)
        target = window.debiased + offset
        shares = onto_simplex(mean + weight * (target - mean) + self._hidden_to_classes.dot(rest))

        drifting = variances.drift / (variances.drift + 1 / window.records)
        # A sure incident, with no drift to take out, is read as q: the priors would only shrink it.
        shares += (in_incident**_SURE * (1 - drifting)) * (target - shares)
        leaning = shares + (LEAN * in_incident) * (target - shares)
        drift_variance = self._variance_to_classes * variances.drift
        reported = window.quantified if self._keeps_quantified else shares
        doubt = window.noise * (1 - drifting * (1 - weight)) + MISS * self._backtest.miss
        doubt += DRIFT_ERROR * drift_variance + (UNSEEN * drifting) * (shares - shares * shares)
        trust = drifting * (1 - 1 / memory.windows**2)  # one window's residual may be chance
        readings = [window.debiased + trust * (leaning - window.debiased), window.mean_posterior]
        lower, upper = _interval(reported, readings, window, doubt, 1 - drifting)
        # A weak model's unmixed mean magnifies drift, so a little of that is enough to leave it.
        leaving = variances.drift / (variances.drift + self._strength / window.records)
        alerting = leaning + (1 - leaving) * (window.unmixed_mean + offset - leaning)
        usual = self._variance_to_classes * variances.usual_drift
        return Estimate(
            reported, lower, upper, alerting, drift_variance, usual, drifting, variances.label_part
        )

    def _variances(self, memory: DriftMemory, window: WindowEstimate) -> _Variances:
        backtest = self._backtest
        if not memory.windows:
            memory.swing = backtest.move or 0.0
        shown = _shown_drift(memory, window)
        swing = max(memory.swing, 0) + FIRST_SWING * shown / (1 + memory.ordinary + self._reference_windows)
        drift = min(swing * (1 - max(backtest.label_weight, 0)), MOST_DRIFT * (shown + backtest.drift))
        label_swing, usual_drift = swing - drift, drift
        drift += max(0.0, window.unexplained - _SIGNIFICANT * window.unexplained_error)
        chance = FIRST_LEVEL * drift / (1 + memory.ordinary) ** 2 + 1 / window.records
        return _Variances(label_swing, drift, chance, label_swing / swing if swing else 1.0, usual_drift)

    def _label_shift(
        self, memory: DriftMemory, departure: Floats, variances: _Variances, records: int
    ) -> tuple[Floats, float]:
        """The part of the departure that is label shift, and the chance of an incident. It learns, too."""
        sensitivity, (label_swing, drift, chance, *_) = self._axes.sensitivity, variances
        total, move = label_swing + drift + chance, departure - memory.level
        incident, memory.incidents = self._incidents.read(move, sensitivity / total, memory.incidents)
        in_incident = min(1.0, sum(memory.incidents.tolist()))

        # A window that closed short teaches less, being mostly noise.
        memory.records += (records - memory.records) / min(memory.windows, _MEMORY)
        size = min(1.0, records / memory.records)
        gain = size / (1 + min(memory.ordinary, _LEVEL_MEMORY))
        weight = size * size * (1 - (1 - _LEAK) * in_incident)
        memory.ordinary = min(memory.ordinary + weight, _MEMORY)
        swing = min(float(move.dot(move * sensitivity)) / len(move), _OUTLIER * total) - chance
        memory.swing += (swing - memory.swing) * weight / (1 + memory.ordinary + self._reference_windows)
        rest = move - incident
        memory.level = memory.level + gain * rest

        slow = SLOW_SHIFT * sensitivity + label_swing
        level = memory.level * slow / (slow + (drift + self._reference_error))
        return incident + level + ((1 - gain) * label_swing / total) * rest, in_incident


def _shown_drift(memory: DriftMemory, window: WindowEstimate) -> float:
    """The least that the residual can be, over the remembered windows and this one."""
    precision = 1 / window.unexplained_error
    memory.residuals[memory.windows % _MEMORY] = (
        window.unexplained * precision,
        precision,
        window.unexplained_lasting_error * precision,
    )
    memory.windows += 1
    size, precision, lasting = memory.residuals.sum(axis=0).tolist()
    error = sqrt(min(memory.windows, _MEMORY) + lasting * lasting)
    return float(max(0.0, size - _SIGNIFICANT * error) / precision)


def _interval(
    shares: Floats, others: list[Floats], window: WindowEstimate, variance: Floats, bias_part: float = 1.0
) -> tuple[Floats, Floats]:
    """It spans the shares and other readings that may be right, the first of which may be biased."""
    bias = bias_part * window.bias
    readings = np.array([shares, others[0] - bias, others[0] + bias, *others[1:]])
    ends = np.array([readings.min(axis=0), readings.max(axis=0)]).clip(0, 1)
    lower, upper = score_interval(ends, variance, window.records)
    return np.maximum(lower[0], 0), np.minimum(upper[1], 1)
