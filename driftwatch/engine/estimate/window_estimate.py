"""All that each window says by itself, with no labels and no memory of other windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from msgspec import Struct, structs

from driftwatch.arrays import Floats
from driftwatch.engine.batch import top_class
from driftwatch.engine.estimate.accuracy import claimed_hits
from driftwatch.engine.estimate.cuts import Cuts, side_by_side
from driftwatch.engine.estimate.records import ScoredRecords
from driftwatch.engine.estimate.residual import Residual
from driftwatch.engine.estimate.unmixing import Unmixer, onto_simplex
from driftwatch.quantifiers.calibration import Calibration
from driftwatch.quantifiers.emq import FittedEMQ
from driftwatch.quantifiers.fitted import Fitted

FEWEST_RECORDS = 30  # to judge by: below this, a mean is too far from normal


class WindowEstimates(Struct, gc=False):
    """Means over the records, so that parts of windows can be `mixed`. Arrays are (windows, classes)."""

    records: Floats  # (windows, 1)
    predicted: Floats  # the share of each top class
    claimed_hits: Floats
    mean_score: Floats  # of the model's own probabilities
    mean_posterior: Floats  # the right answer if the inputs moved and P(class | input) did not
    by_quantifier: Floats  # as it gave them, and as the next window starts from
    quantified: Floats  # the right answer under label shift
    debiased: Floats  # the same, but free of the bias of a quantifier that the user chose
    bias: Floats  # how far `debiased` may be off through poor calibration
    unmixed_mean: Floats
    unmixed_square: Floats  # the mean of its square
    noise: Floats  # the variance of `debiased` around the window's own true shares
    unexplained: Floats  # (windows, 3): as in `Unexplained`

    def __getitem__(self, windows: slice) -> Self:
        if windows == slice(0, len(self.records)):
            return self
        return type(self)(*[field[windows] for field in structs.astuple(self)])


_NOISE = WindowEstimates.__struct_fields__.index("noise")  # a variance, so its weight is squared


def mixed(parts: Sequence[tuple[list[int], WindowEstimates]], count: int) -> WindowEstimates:
    """So many windows, from parts that were read against different references, each with its windows."""
    if len(parts) == 1:
        return parts[0][1]
    edges = [0, *accumulate(field.shape[1] for field in structs.astuple(parts[0][1]))]
    tables = np.zeros((len(parts), count, edges[-1]))  # every field side by side, the records first
    for table, (windows, part) in zip(tables, parts, strict=True):
        table[windows if len(windows) < count else ...] = np.concatenate(structs.astuple(part), axis=1)
    fields = [slice(start, end) for start, end in pairwise(edges)]
    weights = tables[:, :, :1] / tables[:, :, :1].sum(axis=0)
    tables[:, :, 1:] *= weights
    tables[:, :, fields[_NOISE]] *= weights
    whole = tables.sum(axis=0)
    return WindowEstimates(*[whole[:, field] for field in fields])


@dataclass(frozen=True, eq=False)
class Estimator:
    quantifier: Fitted
    calibration: Calibration
    unmixer: Unmixer
    residual: Residual

    @property
    def is_default(self) -> bool:
        return isinstance(self.quantifier, FittedEMQ) and self.quantifier.calibration is not None

    def read_each(self, windows: Sequence[Floats]) -> WindowEstimates:
        """From each window's scores."""
        cuts = Cuts([scores.shape[1] for scores in windows])
        return self.read(side_by_side(windows), cuts, None)[0]

    def read(
        self, scores: Floats, cuts: Cuts, warm_start: Floats | None
    ) -> tuple[WindowEstimates, ScoredRecords]:
        if scores.shape[1] == 1:  # numpy would sum a lone column in another order than one of several
            windows, rows = self.read(scores.repeat(2, axis=1), Cuts([1, 1]), warm_start)
            return windows[:1], rows.of(slice(1))
        calibrated = self.calibration.odds(scores.T)
        calibrated /= calibrated.sum(axis=0)
        top, confidence = top_class(scores)
        # First, so that the solver's arrays and the unmixed statistic are never in memory together.
        quantified = by_quantifier = np.array(self._quantify(scores, calibrated, cuts, warm_start))
        base = self.unmixer.at_baseline
        unmixed, unmixed_mean, unmixed_square, mean_posterior = base.of_windows(calibrated, cuts)
        anchors = quantified if self.is_default else onto_simplex(unmixed_mean)
        near = self.unmixer.near(anchors, cuts.records)
        debiased = unbiased = onto_simplex(unmixed_mean if near is base else near.means(calibrated, cuts))
        if self.is_default:
            # The bias step. EMQ has less noise and the unmixed mean less bias; halfway beats both.
            debiased = quantified = (quantified + unbiased) / 2
        windows = WindowEstimates(
            cuts.records,
            cuts.histograms(top, len(scores)),
            claimed_hits(calibrated, top, cuts),
            cuts.means(scores),
            mean_posterior,
            by_quantifier,
            quantified,
            debiased,
            np.abs(debiased - unbiased),
            unmixed_mean,
            unmixed_square,
            near.noise(debiased, cuts.records),
            self.residual.of(calibrated, cuts, unmixed_mean, debiased),
        )
        return windows, ScoredRecords(top, confidence, calibrated, unmixed)

    def _quantify(self, scores: Floats, calibrated: Floats, cuts: Cuts, start: Floats | None) -> list[Floats]:
        if self.is_default:
            assert isinstance(self.quantifier, FittedEMQ)
            return self.quantifier.estimate_each(calibrated, cuts.slices, start)
        return [
            start := self.quantifier.estimate(np.ascontiguousarray(scores[:, rows]).T, start)
            for rows in cuts.slices
        ]
