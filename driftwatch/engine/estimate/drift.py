"""The default estimate, which reads ordinary drift as drift and an incident as label shift.

If the inputs moved, the mean posterior m is right. If the classes did, the quantifier q is. With a the part
of a window's departure that `Departures` takes for label shift, on each of the `Axes`

    estimate = m + (1 - λ) a

Where nothing shows drift, all but the noise of sampling is label shift, and the estimate is close to q.

The constants are fitted by `python -m benchmarks.trust fit`.
"""

from math import sumprod
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.departure import Departures, DriftMemory, Split
from driftwatch.engine.estimate.interval import score_interval
from driftwatch.engine.estimate.residual import Unexplained
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.estimate.window_estimate import WindowEstimates
from driftwatch.engine.reference.axes import Axes, strength
from driftwatch.engine.reference.backtest import Backtest
from driftwatch.engine.reference.expectation import Expectation

LEAN = 0.4  # how far from the estimate toward q the shift rule and the interval look, in an incident
MISLEADING = 8.0  # times the doubt from drift, more, if a dated reference's labels don't follow its scores
# The interval's parts of the backtest's miss and of the drift's variance. And once the inputs drift,
# what the scores mean may too, unseen: as far as sampling 200 records would move a share.
MISS, DRIFT_ERROR, UNSEEN = 0.5, 0.008, 1 / 200
_SURE = 16  # a power of an incident's chance: 0.99 counts, and 0.9 hardly does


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
    lower, upper = _interval(
        [windows.quantified], windows.debiased, windows.bias, windows.noise, windows.records
    )
    none, never = np.zeros_like(lower), np.zeros_like(windows.records)
    return Estimates(windows.quantified, lower, upper, windows.unmixed_mean, none, none, never, 1 - never)


class _Weights[T](NamedTuple):
    """How one window's readings are mixed. For many windows, each is a column."""

    of_quantified: T  # q is more exact than the unmixed mean, and replaces it as far as all is label shift
    sure: T  # an incident with no drift to take out is read as q: the priors would only shrink it
    lean: T
    drifting: T
    steady: T  # 1 - drifting
    of_noise: T
    trust: T  # in the drift, since one window's residual may be chance
    of_unmixed: T  # in the shift rule. A weak model's magnifies drift, so a little is enough to leave it.
    drift: T
    usual_drift: T
    label_part: T


class DriftFilter:
    def __init__(
        self, axes: Axes, baseline: Floats, backtest: Backtest, rows: int, *, keeps_quantified: bool
    ) -> None:
        """With `keeps_quantified`, only the interval and the shift rule allow for drift."""
        self._axes, self._baseline, self._backtest = axes, baseline, backtest
        self._keeps_quantified = keeps_quantified
        self._departures = Departures(axes, baseline, backtest, rows)
        hidden = 1 - axes.sensitivity
        self._hidden_to_classes = axes.to_classes * hidden
        self._hidden = self._hidden_to_classes.dot(axes.from_classes)
        self._variance_to_classes = (axes.to_classes**2).dot(hidden)
        self._variance_to_classes *= 1 - MISLEADING * max(-1, min(backtest.label_weight, 0))
        self._strength = float(strength(axes.sensitivity).min())
        # Where the reference's scores swing more than its labels, drift is taken back, at most wholly.
        self._overshoot = np.maximum(min(backtest.label_weight, 0), -axes.sensitivity / hidden).tolist()

    def update(self, memory: DriftMemory, windows: WindowEstimates, expected: Expectation) -> Estimates:
        rests, weights = self._split(memory, windows, expected)
        offset = expected.shares - expected.unmixed  # by which the scores are known to be off at this hour
        mean = windows.mean_posterior + np.matvec(self._hidden, expected.unmixed - self._baseline) + offset
        target = windows.debiased + offset
        shares = mean + weights.of_quantified * (target - mean) + np.matvec(self._hidden_to_classes, rests)
        shares = onto_simplex(shares + weights.sure * (target - shares))
        leaning = shares + weights.lean * (target - shares)
        alerting = leaning + weights.of_unmixed * (windows.unmixed_mean + offset - leaning)

        reported = windows.quantified if self._keeps_quantified else shares
        drift_variance = self._variance_to_classes * weights.drift
        doubt = windows.noise * weights.of_noise + MISS * self._backtest.miss
        doubt += DRIFT_ERROR * drift_variance + (UNSEEN * weights.drifting) * (shares - shares * shares)
        trusted = windows.debiased + weights.trust * (leaning - windows.debiased)
        bias = weights.steady * windows.bias
        lower, upper = _interval([reported, windows.mean_posterior], trusted, bias, doubt, windows.records)
        usual = self._variance_to_classes * weights.usual_drift
        return Estimates(
            reported, lower, upper, alerting, drift_variance, usual, weights.drifting, weights.label_part
        )

    def _split(
        self, memory: DriftMemory, windows: WindowEstimates, expected: Expectation
    ) -> tuple[Floats, _Weights[Floats]]:
        """By window and axis, the label shift that is left once q has had its weight; and the weights."""
        departures = np.matvec(self._axes.from_classes, windows.unmixed_mean - expected.unmixed).tolist()
        rests, weights = [], []
        for departure, (records,), residual in zip(
            departures, windows.records.tolist(), windows.unexplained.tolist()
        ):
            split = self._departures.split(memory, departure, records, Unexplained(*residual))
            weights.append(own := self._weights(split, departure, records, memory.windows))
            by_axis = zip(split.label_shift, departure, self._overshoot)
            rests.append(
                [shift - own.of_quantified * whole + back * (whole - shift) for shift, whole, back in by_axis]
            )
        return np.array(rests), _Weights(*np.array(weights).T[:, :, None])

    def _weights(self, split: Split, departure: list[float], records: float, seen: int) -> _Weights[float]:
        along = sumprod(split.label_shift, departure) / (sumprod(departure, departure) + 1e-12)
        of_quantified, drifting = min(1.0, max(0.0, along)), split.drift / (split.drift + 1 / records)
        return _Weights(
            of_quantified=of_quantified,
            sure=split.in_incident**_SURE * (1 - drifting),
            lean=LEAN * split.in_incident,
            drifting=drifting,
            steady=1 - drifting,
            of_noise=1 - drifting * (1 - of_quantified),
            trust=drifting * (1 - 1 / seen**2),
            of_unmixed=1 - split.drift / (split.drift + self._strength / records),
            drift=split.drift,
            usual_drift=split.usual_drift,
            label_part=split.label_part,
        )


def _interval(
    readings: list[Floats], biased: Floats, bias: Floats, variance: Floats, records: Floats
) -> tuple[Floats, Floats]:
    """It spans the readings that may be right, and one that may be off by `bias`."""
    lowest, highest = biased - bias, biased + bias
    for reading in readings:
        lowest, highest = np.minimum(lowest, reading), np.maximum(highest, reading)
    lower, upper = score_interval(np.maximum(lowest, 0), variance, records, np.minimum(highest, 1))
    reported = readings[0]  # which rounding must not leave outside
    return np.minimum(np.maximum(lower, 0), reported), np.maximum(np.minimum(upper, 1), reported)
