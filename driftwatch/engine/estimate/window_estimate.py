"""All that one window says by itself, with no labels and no memory of other windows."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import top_class
from driftwatch.engine.estimate.accuracy import claimed_hits
from driftwatch.engine.estimate.interval import score_interval
from driftwatch.engine.estimate.unmixing import Unmixer, UnmixingMap, onto_simplex
from driftwatch.quantifiers.calibration import Calibration
from driftwatch.quantifiers.emq import FittedEMQ
from driftwatch.quantifiers.fitted import Fitted

FEWEST_RECORDS = 30  # to judge by: below this, a mean is too far from normal


class WindowEstimate(Struct, gc=False):
    records: int
    top: Ints
    confidence: Floats
    predicted: Floats  # the share of each top class
    claimed_hits: Floats
    mean_posterior: Floats  # the right answer if the inputs moved and P(class | input) did not
    shares: Floats  # the right answer under label shift
    debiased: Floats  # the same, but free of the bias of a quantifier that the user chose
    noise: Floats  # the variance of `shares` around the window's own true shares
    lower: Floats
    upper: Floats
    unmixed_mean: Floats
    departure: Floats  # the sum over records of the unmixed statistic less the baseline
    departure_squares: Floats


@dataclass(frozen=True, eq=False)
class Estimator:
    quantifier: Fitted
    calibration: Calibration
    unmixer: Unmixer
    baseline: Floats
    drift_variance: Floats | None  # of the mean posterior's error; None if label shift is assumed

    def estimate(self, scores: Floats, warm_start: Floats | None) -> WindowEstimate:
        records = scores.shape[1]
        calibrated = self.calibration.apply(scores.T)
        top, confidence = top_class(scores)

        base = self.unmixer.at_baseline
        normalisers = base.normalisers(calibrated)
        moments = calibrated.dot(normalisers) / records
        mean_posterior, unmixed_mean = base.weights * moments, base.matrix.dot(moments)
        departures = base.each(calibrated, normalisers)
        departures -= self.baseline[:, None]

        quantifier = self.quantifier
        if is_default := isinstance(quantifier, FittedEMQ) and quantifier.calibration is not None:
            quantified = quantifier.estimate_calibrated(calibrated, warm_start)
        else:
            quantified = quantifier.estimate(scores.T, warm_start)
        near = self.unmixer.near(quantified if is_default else onto_simplex(unmixed_mean), records)
        unbiased = onto_simplex(unmixed_mean if near is base else _unmixed_mean(near, calibrated))
        # The bias step. EMQ has less noise and the unmixed mean less bias; halfway beats both.
        shares = (quantified + unbiased) / 2 if is_default else quantified

        debiased = shares if is_default else unbiased
        noise = near.noise(debiased, records)
        readings, doubt = [quantified, unbiased], noise
        if self.drift_variance is not None:
            readings, doubt = [*readings, mean_posterior], noise + self.drift_variance
        lower, upper = score_interval(np.array(readings), doubt, records)
        return WindowEstimate(
            records=records,
            top=top,
            confidence=confidence,
            predicted=np.bincount(top, minlength=len(scores)) / records,
            claimed_hits=claimed_hits(calibrated, top),
            mean_posterior=mean_posterior,
            shares=shares,
            debiased=debiased,
            noise=noise,
            lower=lower.min(axis=0),
            upper=upper.max(axis=0),
            unmixed_mean=unmixed_mean,
            departure=(unmixed_mean - self.baseline) * records,
            departure_squares=np.vecdot(departures, departures),
        )


def _unmixed_mean(unmixing: UnmixingMap, calibrated: Floats) -> Floats:
    return unmixing.matrix.dot(calibrated.dot(unmixing.normalisers(calibrated))) / calibrated.shape[1]
