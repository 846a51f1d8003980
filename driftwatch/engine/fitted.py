"""Everything that is learnt from a reference, once, and then never changes."""

from collections.abc import Mapping

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.misfit import MisfitTest
from driftwatch.engine.alerts.shift import ShiftRule
from driftwatch.engine.alerts.threshold import Chance
from driftwatch.engine.alerts.tolerance import Tolerance
from driftwatch.engine.batch import top_class
from driftwatch.engine.estimate.accuracy import unclaimed_hits
from driftwatch.engine.estimate.departure import DriftMemory
from driftwatch.engine.estimate.drift import DriftFilter, Estimates, under_label_shift
from driftwatch.engine.estimate.records import ScoredRecords
from driftwatch.engine.estimate.residual import Residual
from driftwatch.engine.estimate.unmixing import Unmixer
from driftwatch.engine.estimate.weights import assumed_shares
from driftwatch.engine.estimate.window_estimate import Estimator, WindowEstimates
from driftwatch.engine.expected.cycle import Cycle
from driftwatch.engine.expected.from_reference import cycle_of
from driftwatch.engine.labels.alert import Watch, threshold_at
from driftwatch.engine.reference.axes import Axes
from driftwatch.engine.reference.backtest import backtest, reference_windows
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError, suggestion
from driftwatch.quantifiers.calibration import Calibration, fit_calibration
from driftwatch.quantifiers.catalog import fit_method
from driftwatch.quantifiers.emq import FittedEMQ
from driftwatch.quantifiers.fitted import Fitted


class FittedReference:
    def __init__(self, reference: Reference, settings: Settings, cycle: Cycle | None = None) -> None:
        """A segment starts from the `cycle` of the whole."""
        labels = reference.labels
        self.classes, self.baseline = reference.classes, reference.baseline
        self.baseline_variance = self.baseline * (1 - self.baseline) / (reference.sampled_rows or np.inf)
        self.steady = Expectation.steady(self.baseline)
        quantifier, calibration = _fit_quantifier(reference, settings)
        calibrated = calibration.apply(reference.scores.T)
        unmixer = Unmixer(calibrated, labels, self.baseline)
        unmixing = unmixer.at_baseline
        self.to_baseline = None if np.allclose(unmixing.weights, 1) else unmixing.weights
        normalisers = unmixing.normalisers(calibrated)
        rows = ScoredRecords(*top_class(reference.scores), calibrated, unmixing.each(calibrated, normalisers))
        residual = Residual(calibrated, rows.unmixed, labels)
        self.estimator = Estimator(quantifier, calibration, unmixer, residual)

        self.within, self.mean_posteriors = unmixing.within, unmixing.mean_posteriors()
        self.noise = self.within.dot(self.baseline)  # of one record's unmixed statistic, beyond its class's
        self.reading_error = unmixing.reference_error.dot(self.baseline**2)
        self.assumed_shares = assumed_shares(reference.scores, labels)
        self.cycle, by_cycle = cycle_of(reference, rows.unmixed, self.noise, settings, cycle)

        axes = Axes(self.mean_posteriors, unmixer.anchor)
        windows = reference_windows(reference.times, settings)
        posteriors = calibrated * normalisers * unmixing.weights[:, None] if windows else calibrated
        self.backtest = backtest(windows, labels, rows.unmixed, posteriors, self.baseline, axes, by_cycle)
        self.assumes_label_shift = settings.assume == "label-shift"
        self._drift = DriftFilter(
            axes, self.baseline, self.backtest, len(labels), keeps_quantified=not self.estimator.is_default
        )
        self.misfit = MisfitTest(rows, labels, windows)
        self.rule = self._rule(reference, rows.unmixed, settings)
        self._label_threshold = threshold_at(
            settings.false_alarm_rate, self.rule.alerts_up, self.rule.alerts_down
        )
        self.unclaimed_hits = unclaimed_hits(calibrated, rows.top, labels)
        self.confidence_spread = float(rows.confidence.std())
        self.error_spread = float((rows.top != labels).std())

    @property
    def too_wild(self) -> Ints:
        """The classes that swing so far in a dated reference that an incident may pass unseen."""
        return np.flatnonzero(self.rule.tolerance.too_wild(self.baseline, np.zeros(len(self.baseline))))

    def estimate(self, memory: DriftMemory, windows: WindowEstimates, expected: Expectation) -> Estimates:
        return (
            under_label_shift(windows)
            if self.assumes_label_shift
            else self._drift.update(memory, windows, expected)
        )

    def watch(self, tolerance: Floats, expected: Expectation) -> Watch:
        """What is worth an alert by labels."""
        (miss, doubt), rule = expected.label_terms, self.rule
        variance = expected.variance + doubt + self.baseline_variance
        return Watch(tolerance, rule.alerts_up, rule.alerts_down, variance, self._label_threshold, miss)

    def _rule(self, reference: Reference, unmixed: Floats, settings: Settings) -> ShiftRule:
        unmixer, labels = self.estimator.unmixer, reference.labels
        unmixing, anchor = unmixer.at_baseline, unmixer.anchor
        tolerance = Tolerance(settings.tolerance, anchor, self.backtest)
        variance = self.noise + tolerance.slope(self.baseline)
        centred = unmixed - self.baseline[:, None]
        skew = (centred * centred * centred).dot(unmixing.weights[labels]) / len(labels) / variance**1.5
        # The error within each class limits it too, and alone if the shares are given.
        rows = np.minimum(
            variance / unmixing.reference_error.dot(anchor**2), reference.sampled_rows or np.inf
        )
        limits = tolerance.limits(self.baseline, *np.zeros((2, len(anchor))))
        chance = Chance(variance, skew, rows, limits.swing, limits.tolerance, settings.false_alarm_rate)
        return ShiftRule(chance, tolerance, _alert_on(settings.alert_on, reference.classes))


def _fit_quantifier(reference: Reference, settings: Settings) -> tuple[Fitted, Calibration]:
    scores, labels, options = reference.scores.T, reference.labels, settings.method_options()
    try:
        quantifier = fit_method(settings.quantifier, scores, labels, classes=reference.classes, **options)
        own = quantifier.calibration if isinstance(quantifier, FittedEMQ) else None
        return quantifier, own or fit_calibration("bcts", scores, labels)
    except ValueError as error:
        raise InputError(str(error)) from None


def _alert_on(ways: Mapping[str, str] | None, classes: list[str]) -> list[str]:
    if ways is None:
        return ["both"] * len(classes)
    for name in ways.keys() - set(classes):
        raise InputError(f"alert_on names {name!r}, which is not a class{suggestion(name, classes)}")
    return [ways.get(name, "neither") for name in classes]
