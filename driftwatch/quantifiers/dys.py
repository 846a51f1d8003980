"""DyS: the mixture of two score histograms that is nearest the window's, by Topsøe distance.

With w the window's histogram and m = s positive + (1 - s) negative:

    share = argmin over s of  sum over bins of  m log(2m / (m + w)) + w log(2w / (m + w))

Maletzke et al. (2019), "DyS: a framework for mixture models in quantification".

Each class is matched against the rest at several bin counts, and the median is taken. All of these
matches are solved together: arrays have a row per class, and the histograms lie side by side in it.
"""

from dataclasses import dataclass

import numpy as np

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.quantifiers.one_vs_rest import combine, positive_classes, positive_scores
from driftwatch.quantifiers.options import DySOptions

_EMPTY_BIN = 1e-12  # keeps the logarithms finite
_LOG_ODDS_LIMIT = 16.0  # a share of 1e-7, which is taken for zero
_LONGEST_STEP = 4.0
_TOLERANCE = 1e-4  # on Newton's last step, whose own error is about the square of it
_MAX_STEPS = 60


class _Histograms:
    """Equal bins on 0 to 1, for several bin counts at once."""

    def __init__(self, bin_counts: tuple[int, ...]) -> None:
        self.sizes = np.array(bin_counts)
        self.starts = self.sizes.cumsum() - self.sizes
        inner = [np.linspace(0, 1, count + 1)[1:-1] for count in bin_counts]
        self._edges = np.unique(np.concatenate([[-np.inf, np.inf], *inner]))
        self._lower = self._edges.searchsorted(np.concatenate([[-np.inf, *edges] for edges in inner]))
        self._upper = self._edges.searchsorted(np.concatenate([[*edges, np.inf] for edges in inner]))

    def of(self, scores: Floats) -> Floats:
        """The histograms of each row of scores, which is sorted in place."""
        scores.sort()
        below = np.array([row.searchsorted(self._edges) for row in scores])
        return (below.take(self._upper, 1) - below.take(self._lower, 1)) / scores.shape[1] + _EMPTY_BIN

    def totals(self, per_bin: Floats) -> Floats:
        return np.add.reduceat(per_bin, self.starts, axis=-1)


@dataclass(frozen=True, eq=False)
class FittedDyS:
    histograms: _Histograms
    negative: Floats  # (problems, bins)
    difference: Floats  # the positive class's histograms minus the rest's
    informative: Bools  # (problems, bin counts); a coarse histogram may be the same for both

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        """``start`` is not used: the least-squares match is a closer start than any earlier window."""
        matches = self._match(self.histograms.of(positive_scores(posteriors)))
        matches[~self.informative] = np.inf
        matches.sort()
        problems, usable = np.arange(len(matches)), self.informative.sum(axis=1)
        medians = (matches[problems, (usable - 1) // 2] + matches[problems, usable // 2]) / 2
        return combine(medians, posteriors)

    def _slope(self, mixture: Floats, window: Floats) -> tuple[Floats, Floats]:
        """The distance's derivative by the positive share, and the mixture's part of each pooled bin."""
        part = mixture / (mixture + window)
        return self.histograms.totals(self.difference * np.log(part + part)), part

    def _match(self, window: Floats) -> Floats:
        """The distance is convex: Newton's method on the share's log-odds, kept inside a bracket."""
        totals, squared = self.histograms.totals, self.difference**2
        absent = self._slope(self.negative, window)[0] >= 0
        alone = self._slope(self.negative + self.difference + _EMPTY_BIN, window)[0] <= 0
        inside = self.informative & ~(absent | alone)
        # The start: least squares, with each bin weighted by the inverse of its rough variance.
        weights = self.difference / (window + self.negative + self.difference / 2)
        share = totals(weights * (window - self.negative)) / (totals(weights * self.difference) + 1e-300)
        share = np.minimum(np.maximum(share, 1e-3), 1 - 1e-3)
        log_odds = np.log(share / (1 - share))
        low, high = np.full((2, *share.shape), [[[-_LOG_ODDS_LIMIT]], [[_LOG_ODDS_LIMIT]]])
        for _ in range(_MAX_STEPS):
            mixture = self.negative + share.repeat(self.histograms.sizes, axis=1) * self.difference
            slope, part = self._slope(mixture, window)
            bend = totals(squared * (1 - part) / mixture) * share * (1 - share)
            np.copyto(low, log_odds, where=slope < 0)
            np.copyto(high, log_odds, where=slope > 0)
            log_odds = log_odds - slope / np.maximum(bend, np.abs(slope) / _LONGEST_STEP + 1e-300)
            log_odds = np.where((log_odds < low) | (log_odds > high), (low + high) / 2, log_odds)
            previous, share = share, 1 / (1 + np.exp(-log_odds))
            if not np.count_nonzero(inside & (np.abs(share - previous) > _TOLERANCE * share * (1 - share))):
                break
        return np.where(absent == alone, share, alone)


def fit_dys(posteriors: Floats, labels: Ints, options: DySOptions) -> FittedDyS:
    histograms = _Histograms(tuple(options.bins))
    classes = positive_classes(posteriors.shape[1])
    positive = np.concatenate([histograms.of(posteriors[labels == k, k][None]) for k in classes])
    negative = np.concatenate([histograms.of(posteriors[labels != k, k][None]) for k in classes])
    informative = histograms.totals(np.abs(positive - negative)) > 1e-9
    for column, usable in zip(classes, informative, strict=True):
        if not usable.any():
            raise ValueError(
                f"histograms of column {column} do not tell the classes apart. Give DyS more bins, or use EMQ"
            )
    return FittedDyS(histograms, negative, positive - negative, informative)
