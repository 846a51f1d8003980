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
from driftwatch.engine.reference.axes import Axes
from driftwatch.engine.reference.backtest import Backtest
from driftwatch.engine.reference.expectation import Expectation

MOST_DRIFT = 20.0  # times what is shown: most drift looks like label shift, and leaves no residual
FIRST_SWING = 4.0  # times the residual, until the stream's own swings are known
DRIFT_NOW = 0.5  # times this window's own residual
SLOW_DRIFT = 6.0  # the variance of the drift's level, over that of its swings
SLOW_SHIFT, LARGE_LEVEL = 0.01, 0.1  # that of the classes' level: this, and this part of the level's square
LEAN = 0.3  # how far from the estimate toward q the shift rule looks, in an incident
MISS, DRIFT_ERROR = 0.7, 0.4  # the interval's parts of the backtest's miss and of the drift's variance

_MEMORY = 32  # windows: enough for a variance, and a bad deploy is forgotten soon after it is undone
_SIGNIFICANT, _SIGNIFICANT_NOW = 2.0, 3.0  # standard errors of the residual: over the memory; of one window
_OUTLIER = 9.0  # a swing counts up to three standard deviations
_POOLING = 1 / 3  # of an axis's variance toward the mean of all, since each rests on few windows
_LEAK = 0.05  # of a window in an incident is learnt, or a stream that turned wilder would never be


class DriftMemory(Struct):
    level: Floats  # by axis
    swing: Floats  # by axis: the variance between ordinary windows, beyond sampling, times λ
    incidents: Floats  # the chance of each kind, in the latest window
    residuals: Floats  # (_MEMORY, 3), a ring: size, 1 and lasting error, each over the standard error
    windows: int = 0
    ordinary: float = 0.0  # how many of them were no incident, up to _MEMORY
    records: float = 0.0  # in a usual one

    @classmethod
    def fresh(cls, classes: int) -> Self:
        level, swing = np.zeros((2, classes - 1))
        return cls(level, swing, np.zeros(classes + 1), np.zeros((_MEMORY, 3)))


class Estimate(NamedTuple):
    """A window's shares, without labels. Arrays go by class."""

    shares: Floats
    lower: Floats
    upper: Floats
    alerting: Floats  # the shares as the shift rule reads them: the unmixed mean, if nothing drifts
    drift_variance: Floats  # how far drift may have put them off
    drifting: float  # from 0 to 1: how far drift outweighs sampling
    label_part: float  # of the stream's ordinary swings


def under_label_shift(window: WindowEstimate) -> Estimate:
    lower, upper = _interval(window.quantified, [window.debiased], window, window.noise)
    return Estimate(window.quantified, lower, upper, window.unmixed_mean, np.zeros(len(lower)), 0.0, 1.0)


class DriftFilter:
    def __init__(self, axes: Axes, baseline: Floats, backtest: Backtest, *, keeps_quantified: bool) -> None:
        """With `keeps_quantified`, only the interval and the shift rule allow for drift."""
        self._axes, self._baseline, self._backtest = axes, baseline, backtest
        self._keeps_quantified = keeps_quantified
        self._incidents = Incidents(axes, baseline)
        hidden = 1 - axes.sensitivity
        self._hidden_to_classes = axes.to_classes * hidden
        self._hidden = self._hidden_to_classes.dot(axes.from_classes)
        self._variance_to_classes = axes.to_classes**2 * hidden
        self._drift_weight = 1 - max(backtest.label_weight, 0)
        # Where the reference's scores swing more than its labels, drift is taken back, at most wholly.
        self._overshoot = np.maximum(min(backtest.label_weight, 0), -axes.sensitivity / hidden)

    def update(self, memory: DriftMemory, window: WindowEstimate, expected: Expectation) -> Estimate:
        sensitivity, sampling = self._axes.sensitivity, 1 / window.records
        shown = _shown_drift(memory, window)
        now = DRIFT_NOW * max(0.0, window.unexplained - _SIGNIFICANT_NOW * window.unexplained_error)
        swing = np.maximum(memory.swing, 0)
        swing = (1 - _POOLING) * swing + (
            _POOLING * _mean(swing) + FIRST_SWING * shown / (1 + memory.ordinary)
        )
        drift = np.minimum(swing * self._drift_weight, MOST_DRIFT * (shown + self._backtest.drift))
        label_swing = swing - drift
        drift += now
        # The level is itself in doubt at first, and that passes for a swing.
        chance = drift * (SLOW_DRIFT / (1 + memory.ordinary) ** 2) + sampling
        total = label_swing + drift + chance

        departure = self._axes.from_classes.dot(window.unmixed_mean - expected.unmixed)
        move = departure - memory.level
        incident, memory.incidents = self._incidents.read(move, total / sensitivity, memory.incidents)
        in_incident = min(1.0, sum(memory.incidents.tolist()))
        rest = move - incident
        gain = _learn_swing(
            memory,
            window.records,
            in_incident,
            np.minimum(move * move * sensitivity, _OUTLIER * total) - chance,
        )
        level = memory.level = memory.level + gain * rest
        slow_shift = (SLOW_SHIFT + LARGE_LEVEL * level.dot(level) / len(level)) / SLOW_DRIFT * sensitivity
        shift = incident + level * slow_shift / (slow_shift + drift) + (1 - gain) * rest * label_swing / total

        # q is more exact than the unmixed mean, so it replaces that as far as the departure is label shift.
        weight = min(1.0, max(0.0, shift.dot(departure) / (departure.dot(departure) + 1e-12)))
        shares = onto_simplex(
            window.mean_posterior
            + self._hidden.dot(expected.shares - self._baseline)
            + self._hidden_to_classes.dot(shift + self._overshoot * (departure - shift))
            + weight * (window.debiased - window.unmixed_mean)
        )
        drifting = 1 - sampling / (sampling + _mean(drift))
        leaning = shares + (LEAN * in_incident) * (window.debiased - shares)
        drift_variance = self._variance_to_classes.dot(drift)
        reported = window.quantified if self._keeps_quantified else shares
        noise = window.noise * (1 - drifting * (1 - weight))
        lower, upper = _interval(
            reported,
            [window.debiased + drifting * (leaning - window.debiased), window.mean_posterior],
            window,
            noise + MISS * self._backtest.miss + DRIFT_ERROR * drift_variance,
            1 - drifting,
        )
        alerting = window.unmixed_mean + drifting * (leaning - window.unmixed_mean)
        label_part = (_mean(label_swing) + 1e-12) / (_mean(swing) + 1e-12)
        return Estimate(reported, lower, upper, alerting, drift_variance, drifting, label_part)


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


def _learn_swing(memory: DriftMemory, records: int, in_incident: float, swing: Floats) -> float:
    """Returns the level's gain. A window that closed short teaches less, being mostly noise."""
    memory.records += (records - memory.records) / min(memory.windows, _MEMORY)
    size = min(1.0, records / memory.records)
    gain = size / (2 + memory.ordinary)
    weight = size * size * (1 - (1 - _LEAK) * in_incident)
    memory.ordinary = min(memory.ordinary + weight, _MEMORY)
    memory.swing = memory.swing + weight / (1 + memory.ordinary) * (swing - memory.swing)
    return gain


def _interval(
    shares: Floats, others: list[Floats], window: WindowEstimate, variance: Floats, bias_part: float = 1.0
) -> tuple[Floats, Floats]:
    """It spans the shares and other readings that may be right, the first of which may be biased."""
    bias = bias_part * window.bias
    readings = np.array([shares, others[0] - bias, others[0] + bias, *others[1:]])
    ends = np.array([readings.min(axis=0), readings.max(axis=0)]).clip(0, 1)
    lower, upper = score_interval(ends, variance, window.records)
    return np.maximum(lower[0], 0), np.minimum(upper[1], 1)


def _mean(values: Floats) -> float:
    """Quicker than numpy's for the few values that a model has."""
    return float(sum(values.tolist())) / len(values)
