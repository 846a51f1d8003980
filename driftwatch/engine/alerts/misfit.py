"""Misfit: the scores are so unlike any mixture of the reference's classes that the shares may be wrong.

Two measures of what no label shift explains are used. The `Residual` sees scores that bend, as when a
model is rescaled. Pearson's chi-square over bins of top class and confidence sees scores that clump. A
window fails if either is beyond chance, large, and well beyond that of the reference's own windows.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.special import chdtri

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.engine.estimate.residual import Residual
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, ScoredRecords, WindowEstimate
from driftwatch.engine.report import MisfitCause

# The least sizes that matter: under what halving or doubling a model's logits gives, and over most of
# what real streams do by themselves. `python -m benchmarks.trust misfit streams` shows both.
LARGE_RESIDUAL, LARGE_PEARSON = 0.1, 0.2
BEYOND_ORDINARY = 2.0  # times the 90th percentile of the reference's windows
_ORDINARY_WINDOWS = 40  # of the reference, at most: enough for that percentile
_BY_CHANCE = 2e-4  # for the bins
_SIGNIFICANT = 8.0  # standard errors of the residual: about as rare, for a chi-square of one degree
_BINS_OF_A_CLASS = 6
_MOST_BINS = 24  # with more, the classes' bins are pooled by rank
_ROWS_IN_A_BIN = 10
_STEPS = 1000  # of confidence, from which bins are made
_SMALL_BIN = 0.01  # added to each bin's share, so that a few records in an empty one are no large misfit
_CLUSTER = 0.2  # of the misfit is left without its bins, at most
_FEWEST_TO_CLEAR, _MOST_TO_CLEAR = 3, 8  # windows
_FADING = 0.95


class MisfitState(Struct):
    windows_left: int = 0
    failures: float = 0.0  # recent ones count in full, old ones fade
    cause: MisfitCause = "other"

    @property
    def is_flagged(self) -> bool:
        return self.windows_left > 0

    def update(self, cause: MisfitCause | None) -> None:
        """On at once, and off only after several windows in a row fit: more, if it keeps coming back."""
        self.failures *= _FADING
        if cause:
            self.failures += not self.is_flagged
            self.cause = cause
            to_clear = round(_FEWEST_TO_CLEAR * self.failures)
            self.windows_left = min(_MOST_TO_CLEAR, max(_FEWEST_TO_CLEAR, to_clear))
        elif self.windows_left:
            self.windows_left -= 1


class _Bars(NamedTuple):
    residual: float
    pearson: float


class MisfitTest:
    def __init__(self, rows: ScoredRecords, labels: Ints, residual: Residual, windows: list[Ints]) -> None:
        classes = len(rows.unmixed)
        cuts = [_cuts(rows.confidence[rows.top == k]) for k in range(classes)]
        ranks = np.array([each.searchsorted(np.arange(_STEPS + 1)) for each in cuts])
        sizes = ranks[:, -1:] + 1
        if sizes.sum() <= _MOST_BINS:
            self._bin_of_step = (ranks + sizes.cumsum()[:, None] - sizes).ravel()
        else:
            self._bin_of_step = (ranks * _BINS_OF_A_CLASS // sizes).ravel()
        self._bins = int(self._bin_of_step.max()) + 1
        by_class = [members for _, members in groups(labels)]
        self._rows = np.bincount(labels)
        self._profiles = np.column_stack(
            [self._histogram(rows.top[each], rows.confidence[each]) for each in by_class]
        )
        self._confidence = np.bincount(labels, rows.confidence) / self._rows
        self._bars = self._ordinary_bars(rows, residual, windows)

    def cause(self, window: WindowEstimate, records: ScoredRecords) -> MisfitCause | None:
        """What is wrong with the window's scores, if anything is."""
        if window.records < FEWEST_RECORDS:
            return None
        seen, shares = self._histogram(records.top, records.confidence), window.debiased
        size = self._pearson(seen, shares)
        if size > LARGE_PEARSON and self._beyond_chance(seen, shares, window.records):
            if records.confidence.min() == records.confidence.max() and seen.max() == 1:
                return "constant"
            if size > self._bars.pearson:
                return self._describe(seen, shares, records.confidence)
        if window.unexplained > max(self._bars.residual, _SIGNIFICANT * window.unexplained_error):
            return self._describe(seen, shares, records.confidence)
        return None

    def _ordinary_bars(self, rows: ScoredRecords, residual: Residual, windows: list[Ints]) -> _Bars:
        sizes = [(0.0, 0.0)] * (not windows)
        for each in windows[:: 1 + len(windows) // _ORDINARY_WINDOWS]:
            unmixed_mean = rows.unmixed[:, each].mean(axis=1)
            shares = onto_simplex(unmixed_mean)
            pearson = self._pearson(self._histogram(rows.top[each], rows.confidence[each]), shares)
            unexplained = residual.of(rows.calibrated[:, each], unmixed_mean, shares)
            sizes.append((unexplained.size, pearson - self._bins / len(each)))
        ordinary = BEYOND_ORDINARY * np.quantile(sizes, 0.9, axis=0)
        return _Bars(*np.maximum(ordinary, [LARGE_RESIDUAL, LARGE_PEARSON]).tolist())

    def _histogram(self, top: Ints, confidence: Floats) -> Floats:
        bins = self._bin_of_step.take(_steps(confidence) + top * (_STEPS + 1))
        return np.bincount(bins, minlength=self._bins) / len(top)

    def _pearson(self, seen: Floats, shares: Floats) -> float:
        expected = self._profiles.dot(shares)
        gaps = seen - expected
        return float(gaps.dot(gaps / (expected + _SMALL_BIN)))

    def _beyond_chance(self, seen: Floats, shares: Floats, records: int) -> bool:
        weights = shares * (1 / records + shares / self._rows)
        gaps = seen - self._profiles.dot(shares)
        # Each class has one imagined row in each bin. Some of the gap goes into the variance, which
        # tames the tails of sparse bins.
        variances = (self._profiles + 1 / self._rows).dot(weights) + np.abs(gaps) * (weights.sum() / 3)
        return bool(gaps.dot(gaps / variances) > _chi_square(self._bins - 1))

    def _describe(self, seen: Floats, shares: Floats, confidence: Floats) -> MisfitCause:
        if self._is_cluster(seen, shares):
            return "new_cluster"
        expected = float(self._confidence.dot(shares))
        # A tenth of the way to certainty, or as far the other way, is a change that a person would see.
        change = (confidence.mean() - expected) / max(1 - expected, 1e-9)
        return "more_confident" if change > 0.1 else "less_confident" if change < -0.1 else "other"

    def _is_cluster(self, seen: Floats, shares: Floats) -> bool:
        """Whether the classes fit well again, once the fullest bin is left out."""
        expected = self._profiles.dot(shares)
        scale = 1 / np.sqrt(expected + _SMALL_BIN)
        rest = np.arange(self._bins) != np.argmax((seen - expected) * scale)
        if rest.sum() <= len(shares) and self._bins > _BINS_OF_A_CLASS:
            return False
        profiles = self._profiles if self._bins > 2 * len(shares) else expected[:, None]
        refitted = profiles.dot(np.linalg.lstsq((profiles * scale[:, None])[rest], (seen * scale)[rest])[0])
        left = np.square((seen - refitted) * scale)[rest].sum() / max(seen[rest].sum(), 1e-9) ** 2
        return bool(left < _CLUSTER * self._pearson(seen, shares))


@lru_cache
def _chi_square(freedom: int) -> float:
    return float(chdtri(max(freedom, 1), _BY_CHANCE))


def _steps(confidence: Floats) -> Ints:
    """The nearest thousandth, so that rounded scores fall in the same bins."""
    return (confidence * _STEPS + 0.499).astype(np.intp)


def _cuts(confidence: Floats) -> Ints:
    """The last step of each bin but the last: quantiles."""
    bins = min(_BINS_OF_A_CLASS, len(confidence) // _ROWS_IN_A_BIN)
    if bins < 2:
        return np.arange(0)
    return np.unique(np.minimum(_steps(np.quantile(confidence, np.arange(1, bins) / bins)), _STEPS - 1))
