"""Everything that is learnt from a reference, once, and then never changes."""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.alerts.misfit import MisfitTest
from driftwatch.engine.alerts.shift import ShiftRule
from driftwatch.engine.batch import top_class
from driftwatch.engine.estimate.accuracy import unclaimed_hits
from driftwatch.engine.estimate.unmixing import Unmixer
from driftwatch.engine.estimate.window_estimate import Estimator
from driftwatch.engine.reference.backtest import backtest, reference_windows
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError
from driftwatch.quantifiers.calibration import fit_calibration
from driftwatch.quantifiers.catalog import fit_method
from driftwatch.quantifiers.emq import FittedEMQ


class FittedReference:
    def __init__(self, reference: Reference, settings: Settings) -> None:
        scores, labels = reference.scores, reference.labels
        options = settings.method_options()
        try:
            quantifier = fit_method(
                settings.quantifier, scores.T, labels, classes=reference.classes, **options
            )
            own = quantifier.calibration if isinstance(quantifier, FittedEMQ) else None
            calibration = own or fit_calibration("bcts", scores.T, labels)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.baseline = reference.baseline
        calibrated = calibration.apply(scores.T)
        unmixer = Unmixer(calibrated, labels, self.baseline)
        unmixing = unmixer.at_baseline
        unmixed = unmixing.each(calibrated, unmixing.normalisers(calibrated))
        top, confidence = top_class(scores)
        self.backtest = backtest(reference_windows(reference.times, settings), unmixed, calibrated, labels)
        drift_variance = self.backtest.miss if settings.assume == "any" else None
        self.estimator = Estimator(quantifier, calibration, unmixer, self.baseline, drift_variance)
        self.misfit = MisfitTest(top, confidence, labels, unmixed, unmixing)
        self.rule = self._rule(reference, unmixed, settings)
        self.unclaimed_hits = unclaimed_hits(calibrated, top, labels)
        self.confidence_spread = float(confidence.std())
        self.error_spread = float((top != labels).std())

    def _rule(self, reference: Reference, unmixed: Floats, settings: Settings) -> ShiftRule:
        unmixer, labels = self.estimator.unmixer, reference.labels
        unmixing, anchor = unmixer.at_baseline, unmixer.anchor
        variance = unmixing.within.dot(anchor) + anchor * (1 - anchor).clip(anchor.min())
        centred = unmixed - self.baseline[:, None]
        skew = (centred * centred * centred).dot(unmixing.weights[labels]) / len(labels) / variance**1.5
        if reference.sampled_rows:
            rows = np.full(len(anchor), float(reference.sampled_rows))
        else:  # the shares are given, so only the error within each class is left
            rows = variance / unmixing.reference_error.dot(anchor**2)
        if settings.tolerance is None:
            swing = self.backtest.swing
            tolerance = np.maximum(
                np.minimum(0.05, np.minimum(anchor, 1 - anchor) / 4), 2 * np.sqrt(swing)
            ).clip(max=1)
        else:  # the user has said what is worth an alert
            swing, tolerance = np.zeros(len(anchor)), np.full(len(anchor), settings.tolerance)
        return ShiftRule(variance, skew, rows, swing, tolerance, settings.false_alarm_rate)
