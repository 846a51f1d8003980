"""Misfit: the scores are so unlike any mixture of the reference's classes that the shares may be wrong.

Records are binned by top class and confidence. With `mixed` the bins' shares in the mixture that the
window's quantified shares give, the misfit's size is Pearson's chi-square for one record:

    size = Σ (seen - mixed)² / (mixed + 0.01), less what sampling gives

A window fails if that is beyond chance, large, and well beyond that of a dated reference's own windows.
"""

from functools import lru_cache

import numpy as np
from msgspec import Struct
from scipy.special import chdtri

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.cuts import Cuts
from driftwatch.engine.estimate.records import ScoredRecords
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS
from driftwatch.engine.report import MisfitCause

# The least size that matters: under what halving or doubling a model's logits gives, and over most of
# what real streams do by themselves. `python -m benchmarks.trust misfit streams` shows both.
LARGE = 0.3
BEYOND_ORDINARY = 2.0  # times the 90th percentile of the reference's windows
_ORDINARY_WINDOWS = 40  # of the reference, at most: enough for that percentile
_BY_CHANCE = 2e-4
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


class MisfitTest:
    def __init__(self, rows: ScoredRecords, labels: Ints, windows: list[Ints]) -> None:
        classes = len(rows.unmixed)
        cuts = [_cuts(rows.confidence[rows.top == k]) for k in range(classes)]
        ranks = np.array([each.searchsorted(np.arange(_STEPS + 1)) for each in cuts])
        sizes = ranks[:, -1:] + 1
        if sizes.sum() <= _MOST_BINS:
            self._bin_of_step = (ranks + sizes.cumsum()[:, None] - sizes).ravel()
        else:
            self._bin_of_step = (ranks * _BINS_OF_A_CLASS // sizes).ravel()
        self._bins = int(self._bin_of_step.max()) + 1
        self._rows = np.bincount(labels)
        by_class = rows.of(np.argsort(labels, kind="stable"))
        self._profiles = self._histograms(by_class, Cuts(self._rows.tolist())).T.copy()
        self._confidence = np.bincount(labels, rows.confidence) / self._rows
        windows = windows[:: 1 + len(windows) // _ORDINARY_WINDOWS]
        ordinary = [self._size_in_reference(rows.of(each)) for each in windows] or [0.0]
        self._bar = BEYOND_ORDINARY * float(np.quantile(ordinary, 0.9))
        self._is_ever_constant = any(_is_constant(rows.top[each], rows.confidence[each]) for each in windows)

    def causes(self, shares: Floats, records: ScoredRecords, cuts: Cuts) -> list[MisfitCause | None]:
        """What is wrong with each window's scores, if anything is. `shares` are the debiased ones."""
        seen = self._histograms(records, cuts)
        sizes = self._pearson(seen, shares) - self._bins / cuts.sizes
        causes: list[MisfitCause | None] = [None] * len(cuts)
        for at in ((sizes >= LARGE) & (cuts.sizes >= FEWEST_RECORDS)).nonzero()[0].tolist():
            causes[at] = self._cause_if_large(sizes[at], seen[at], shares[at], records.of(cuts.slices[at]))
        return causes

    def _cause_if_large(
        self, size: float, seen: Floats, shares: Floats, records: ScoredRecords
    ) -> MisfitCause | None:
        if not self._beyond_chance(seen, shares, len(records.top)):
            return None
        is_constant = _is_constant(records.top, records.confidence)
        if size < self._bar and (self._is_ever_constant or not is_constant):
            return None
        return "constant" if is_constant else self._describe(seen, shares, records.confidence)

    def _size_in_reference(self, window: ScoredRecords) -> float:
        records, shares = len(window.top), onto_simplex(window.unmixed.mean(axis=1))
        return self._pearson(self._histograms(window, Cuts([records])), shares).item() - self._bins / records

    def _histograms(self, records: ScoredRecords, cuts: Cuts) -> Floats:
        bins = self._bin_of_step.take(_steps(records.confidence) + records.top * (_STEPS + 1))
        return cuts.histograms(bins, self._bins)

    def _pearson(self, seen: Floats, shares: Floats) -> Floats:
        expected = np.matvec(self._profiles, shares)
        gaps = seen - expected
        return np.vecdot(gaps, gaps / (expected + _SMALL_BIN))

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
        left = np.square((seen - refitted) * scale)[rest].sum() / max(float(seen[rest].sum()), 1e-9) ** 2
        return bool(left < _CLUSTER * self._pearson(seen, shares))


def _is_constant(top: Ints, confidence: Floats) -> bool:
    return bool(confidence.min() == confidence.max() and top.min() == top.max())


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
