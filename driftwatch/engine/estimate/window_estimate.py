"""All that one window says by itself, with no labels and no memory of other windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import top_class
from driftwatch.engine.estimate.accuracy import claimed_hits
from driftwatch.engine.estimate.residual import Residual
from driftwatch.engine.estimate.unmixing import Unmixer, UnmixingMap, onto_simplex
from driftwatch.quantifiers.calibration import Calibration
from driftwatch.quantifiers.emq import FittedEMQ
from driftwatch.quantifiers.fitted import Fitted

FEWEST_RECORDS = 30  # to judge by: below this, a mean is too far from normal


class ScoredRecords(NamedTuple):
    """One value, or one column, for each record."""

    top: Ints
    confidence: Floats
    calibrated: Floats
    unmixed: Floats


class WindowEstimate(Struct, gc=False):
    """Means over the records, so that the parts of a window can be `mixed`. Arrays go by class."""

    records: int
    predicted: Floats  # the share of each top class
    claimed_hits: Floats
    mean_score: Floats  # of the model's own probabilities
    mean_posterior: Floats  # the right answer if the inputs moved and P(class | input) did not
    quantified: Floats  # the right answer under label shift
    debiased: Floats  # the same, but free of the bias of a quantifier that the user chose
    bias: Floats  # how far `debiased` may be off through poor calibration
    unmixed_mean: Floats
    unmixed_square: Floats  # the mean of its square
    noise: Floats  # the variance of `debiased` around the window's own true shares
    unexplained: float  # these three are `Unexplained`
    unexplained_error: float
    unexplained_lasting_error: float


def mixed(parts: Sequence[WindowEstimate]) -> WindowEstimate:
    """One window from parts of it that were read against different references."""
    if len(parts) == 1:
        return parts[0]
    counts, *fields = zip(*map(structs.astuple, parts), strict=True)
    weights = np.array(counts) / sum(counts)
    whole = WindowEstimate(sum(counts), *(weights.dot(field) for field in fields))
    whole.noise = (weights * weights).dot([part.noise for part in parts])
    return whole


@dataclass(frozen=True, eq=False)
class Estimator:
    quantifier: Fitted
    calibration: Calibration
    unmixer: Unmixer
    residual: Residual

    @property
    def is_default(self) -> bool:
        return isinstance(self.quantifier, FittedEMQ) and self.quantifier.calibration is not None

    def read(self, scores: Floats, warm_start: Floats | None) -> tuple[WindowEstimate, ScoredRecords]:
        records = scores.shape[1]
        calibrated = self.calibration.apply(scores.T)
        top, confidence = top_class(scores)

        base = self.unmixer.at_baseline
        normalisers = base.normalisers(calibrated)
        moments = calibrated.dot(normalisers) / records
        unmixed, unmixed_mean = base.each(calibrated, normalisers), base.matrix.dot(moments)

        if is_default := self.is_default:
            assert isinstance(self.quantifier, FittedEMQ)
            quantified = self.quantifier.estimate_calibrated(calibrated, warm_start)
        else:
            quantified = self.quantifier.estimate(scores.T, warm_start)
        near = self.unmixer.near(quantified if is_default else onto_simplex(unmixed_mean), records)
        debiased = unbiased = onto_simplex(unmixed_mean if near is base else _unmixed_mean(near, calibrated))
        if is_default:
            # The bias step. EMQ has less noise and the unmixed mean less bias; halfway beats both.
            debiased = quantified = (quantified + unbiased) / 2
        estimate = WindowEstimate(
            records,
            np.bincount(top, minlength=len(scores)) / records,
            claimed_hits(calibrated, top),
            scores.sum(axis=1) / records,
            base.weights * moments,
            quantified,
            debiased,
            np.abs(debiased - unbiased),
            unmixed_mean,
            np.vecdot(unmixed, unmixed) / records,
            near.noise(debiased, records),
            *self.residual.of(calibrated, unmixed_mean, debiased),
        )
        return estimate, ScoredRecords(top, confidence, calibrated, unmixed)


def _unmixed_mean(unmixing: UnmixingMap, calibrated: Floats) -> Floats:
    return unmixing.matrix.dot(calibrated.dot(unmixing.normalisers(calibrated))) / calibrated.shape[1]
