"""The figures in the reports of a run of windows."""

from operator import truediv
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.accuracy import implied_accuracy
from driftwatch.engine.estimate.drift import Estimates
from driftwatch.engine.estimate.window_estimate import WindowEstimates
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.labels.reading import Headline
from driftwatch.engine.labels.scoring import REPORTED
from driftwatch.engine.report import Shares, each_by_class, named


class Estimated(NamedTuple):
    """The figures that labels can correct."""

    prevalence: Shares
    lower: Shares
    upper: Shares
    weights: Shares
    precision: dict[str, float | None]
    recall: dict[str, float | None]
    accuracy: float


class Figures:
    """Each list has an entry for each window."""

    def __init__(
        self,
        fitted: FittedReference,
        windows: WindowEstimates,
        estimates: Estimates,
        expected: Floats,
        tolerance: Floats,
    ) -> None:
        self._classes, self._records = fitted.classes, windows.records
        self._assumed = fitted.assumed_shares.tolist()
        hits = windows.claimed_hits + np.matvec(fitted.unclaimed_hits, estimates.shares)
        columns = estimates.shares, estimates.lower, estimates.upper, hits
        self.headlines = list(map(Headline, *[each.tolist() for each in columns]))
        self.quantified, self.mean_score, self.predicted, self.expected, self.tolerance = [
            each_by_class(fitted.classes, each)
            for each in (windows.quantified, windows.mean_score, windows.predicted, expected, tolerance)
        ]
        baseline = fitted.baseline[None].repeat(len(hits), axis=0)
        own = windows.mean_posterior, windows.quantified, windows.predicted
        # By each of scoring.METHODS: (windows, methods, classes).
        self.methods = np.array([baseline, *own, estimates.shares, windows.mean_score]).swapaxes(0, 1)

    def correct(self, at: int, headline: Headline) -> Floats:
        """Returns what that adds to the shares."""
        added = np.subtract(headline.shares, self.methods[at, REPORTED])
        self.headlines[at], self.methods[at, REPORTED] = headline, headline.shares
        return added

    def estimated(self, at: int) -> Estimated:
        (shares, lower, upper, hits), classes = self.headlines[at], self._classes
        predicted, records = self.predicted[at].values(), self._records.item(at)
        accuracy, precision, recall = implied_accuracy(hits, predicted, shares, records)
        return Estimated(
            named(classes, shares),
            named(classes, lower),
            named(classes, upper),
            named(classes, map(truediv, shares, self._assumed)),
            named(classes, precision),
            named(classes, recall),
            accuracy,
        )
