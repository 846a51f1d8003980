"""The figures in the reports of a run of windows. They are named by class for the whole run at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.accuracy import implied_accuracy
from driftwatch.engine.estimate.drift import Estimates
from driftwatch.engine.estimate.window_estimate import WindowEstimates
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.labels.reading import Headline
from driftwatch.engine.report import Shares, each_by_class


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
    def __init__(
        self,
        fitted: FittedReference,
        windows: WindowEstimates,
        estimates: Estimates,
        expected: Floats,
        tolerance: Floats,
    ) -> None:
        self._fitted, self._windows = fitted, windows
        hits = windows.claimed_hits + np.matvec(fitted.unclaimed_hits, estimates.shares)
        self._headlines = Headline(estimates.shares, estimates.lower, estimates.upper, hits)
        self.estimated = self._estimated(self._headlines, windows)
        self.quantified, self.mean_score, self.predicted, self.expected, self.tolerance = [
            each_by_class(fitted.classes, each)
            for each in (windows.quantified, windows.mean_score, windows.predicted, expected, tolerance)
        ]

    def headline(self, at: int) -> Headline:
        """By the scores alone."""
        shares, lower, upper, hits = self._headlines
        return Headline(shares[at], lower[at], upper[at], hits[at])

    def correct(self, at: int, headline: Headline) -> None:
        corrected = Headline(*np.array(headline)[:, None])
        [self.estimated[at]] = self._estimated(corrected, self._windows[at : at + 1])

    def by_method(self, at: int, reported: Floats) -> Sequence[Floats]:
        """The shares by each of scoring.METHODS."""
        windows = self._windows
        own = windows.mean_posterior[at], windows.quantified[at], windows.predicted[at]
        return self._fitted.baseline, *own, reported, windows.mean_score[at]

    def _estimated(self, headlines: Headline, windows: WindowEstimates) -> list[Estimated]:
        shares, lower, upper, hits = headlines
        accuracy, rates = implied_accuracy(hits, windows.predicted, shares, windows.records)
        if np.count_nonzero(is_unknown := np.isnan(rates)):
            rates = rates.astype(object)
            rates[is_unknown] = None
        lower, upper = np.minimum(np.maximum(lower, 0), shares), np.maximum(np.minimum(upper, 1), shares)
        by_class = shares, lower, upper, shares / self._fitted.assumed_shares, rates[0], rates[1]
        named = [each_by_class(self._fitted.classes, each) for each in by_class]
        return list(map(Estimated._make, zip(*named, accuracy.tolist(), strict=True)))
