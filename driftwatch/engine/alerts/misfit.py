"""The misfit test: could any mixture of the reference's classes give this window's confidences?

Records are binned by top class and confidence. With F the bins' shares in each reference class, the
residual ``bin - F s`` has mean zero under every label shift, so its mean is tested against zero.
"""

import numpy as np
from msgspec import Struct
from scipy.linalg.lapack import dposv
from scipy.special import chdtrc

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.engine.estimate.unmixing import UnmixingMap
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, WindowEstimate

_BINS_OF_A_CLASS = 6
_MOST_BINS = 24  # with more, the classes' bins are pooled by rank
_ROWS_IN_A_BIN = 10
_BLOCK = 20_000  # rows
_STEPS = 1000  # of confidence, from which bins are made
_NEGLIGIBLE = 0.002  # a bin may be off by about this share, however significant that is
_RAISE_BELOW, _CLEAR_ABOVE = 5e-4, 0.01  # p-values
_FEWEST_TO_CLEAR, _MOST_TO_CLEAR = 3, 8  # windows
_FADING = 0.95
_IMPOSSIBLE = 4.5  # standard errors below zero, for a share


class MisfitState(Struct):
    windows_left: int = 0
    failures: float = 0.0  # recent ones count in full, old ones fade

    @property
    def is_flagged(self) -> bool:
        return self.windows_left > 0

    def update(self, p_value: float) -> None:
        """On at once, and off only after several windows in a row fit well: more, if it keeps coming back."""
        self.failures = _FADING * self.failures + (p_value < _RAISE_BELOW)
        if p_value < (_CLEAR_ABOVE if self.windows_left else _RAISE_BELOW):
            self.windows_left = min(
                _MOST_TO_CLEAR, max(_FEWEST_TO_CLEAR, round(_FEWEST_TO_CLEAR * self.failures))
            )
        elif self.windows_left:
            self.windows_left -= 1


class MisfitTest:
    def __init__(
        self, top: Ints, confidence: Floats, labels: Ints, unmixed: Floats, unmixing: UnmixingMap
    ) -> None:
        classes = len(unmixed)
        cuts = [_cuts(confidence[top == k]) for k in range(classes)]
        ranks = np.array([each.searchsorted(np.arange(_STEPS + 1)) for each in cuts])
        sizes = ranks[:, -1:] + 1
        if sizes.sum() <= _MOST_BINS:
            self.bin_of_step = (ranks + sizes.cumsum()[:, None] - sizes).ravel()
        else:
            self.bin_of_step = (ranks * _BINS_OF_A_CLASS // sizes).ravel()
        self.bins = int(self.bin_of_step.max()) + 1
        bins = self._bins(top, confidence)
        self.rows = np.bincount(labels, minlength=classes)
        joint = np.bincount(bins * classes + labels, minlength=self.bins * classes)
        self.profiles = joint.reshape(self.bins, classes) / self.rows
        # One imagined row in each bin of each class, for the bins that a class was not seen in.
        scatter = np.tile(np.eye(self.bins), (classes, 1, 1))
        for k, members in groups(labels):
            for rows in np.array_split(members, 1 + len(members) // _BLOCK):
                residuals = -self.profiles.dot(unmixed[:, rows])
                residuals[bins[rows], np.arange(len(rows))] += 1
                scatter[k] += residuals.dot(residuals.T)
        self.covariances = scatter.reshape(classes, -1) / self.rows[:, None]
        self.unmixing = unmixing

    def p_value(self, estimate: WindowEstimate) -> float:
        records, unmixed_mean, shares = estimate.records, estimate.unmixed_mean, estimate.debiased
        if records < FEWEST_RECORDS:
            return 1.0
        weights = shares * (1 / records + shares / self.rows)
        if min(unmixed_mean.tolist()) < 0 and self._impossible(unmixed_mean, weights):
            return 0.0
        counts = np.bincount(self._bins(estimate.top, estimate.confidence), minlength=self.bins)
        residual = counts / records - self.profiles.dot(unmixed_mean)
        covariance = weights.dot(self.covariances)
        # Some of the observed difference goes into the variance, which tames the tails of sparse bins.
        floor = _NEGLIGIBLE**2 + 1 / records**2
        covariance[:: self.bins + 1] += np.abs(residual) * (weights.sum() / 3) + floor
        _, solved, _ = dposv(covariance.reshape(self.bins, self.bins), residual)
        return float(chdtrc(self.bins - 1, residual.dot(solved)))

    def _bins(self, top: Ints, confidence: Floats) -> Ints:
        return self.bin_of_step.take(_steps(confidence) + top * (_STEPS + 1))

    def _impossible(self, unmixed_mean: Floats, weights: Floats) -> bool:
        """Whether only a negative share explains the window."""
        errors = np.sqrt(self.unmixing.within.dot(weights))
        return bool((unmixed_mean < -_IMPOSSIBLE * errors - 0.01).any())


def _steps(confidence: Floats) -> Ints:
    """The nearest thousandth, so that rounded scores fall in the same bins."""
    return (confidence * _STEPS + 0.499).astype(np.intp)


def _cuts(confidence: Floats) -> Ints:
    """The last step of each bin but the last: quantiles."""
    bins = min(_BINS_OF_A_CLASS, len(confidence) // _ROWS_IN_A_BIN)
    if bins < 2:
        return np.arange(0)
    return np.unique(np.minimum(_steps(np.quantile(confidence, np.arange(1, bins) / bins)), _STEPS - 1))
