"""What labelled windows teach: how to correct the estimate."""

from functools import cached_property

import numpy as np
from scipy.special import chdtri, stdtrit

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.drift import Estimate
from driftwatch.engine.estimate.interval import Z
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, WindowEstimate
from driftwatch.engine.labels.window import METHODS, LabelledWindow
from driftwatch.quantifiers.solver import simplex_least_squares

_FEWEST_TO_LEARN = 3
_STRANGE = 4.5  # standard deviations from the labelled windows
_BLENDED = 3  # the first of METHODS
_QUANTIFIER = METHODS.index("quantifier")


class Correction:
    """A blend of baseline, mean posterior and quantifier, fitted to recent labelled windows."""

    def __init__(self, windows: list[LabelledWindow]) -> None:
        self.windows = [each for each in windows if each.records >= FEWEST_RECORDS]

    @cached_property
    def _fit(self) -> tuple[Floats, Floats, Floats, Floats]:
        count = len(self.windows)
        readings = np.array([each.readings[:_BLENDED] for each in self.windows])
        counts = np.array([each.counts for each in self.windows])
        actual = counts / counts.sum(axis=1, keepdims=True)
        errors = readings - actual[:, None]
        weights, _ = simplex_least_squares(readings.transpose(0, 2, 1).reshape(-1, _BLENDED), actual.ravel())
        # In a quiet spell the baseline wins only because the quantifier is noisy, and that lesson would
        # blunt the next shift. So leave the quantifier only as far as its errors exceed its own noise.
        noise = sum(each.noise.sum() for each in self.windows) * chdtri(count, 0.05) / count
        trust = 1 - (noise / max((errors[:, _QUANTIFIER] ** 2).sum(), noise)) ** 2
        weights = trust * weights
        weights[_QUANTIFIER] += 1 - trust
        residuals = weights @ errors
        squares = (residuals**2).sum(axis=0)
        seen = readings[:, _QUANTIFIER]
        return weights, squares, seen.mean(axis=0), np.maximum(seen.var(axis=0), 1e-12)

    def apply(
        self, baseline: Floats, window: WindowEstimate, estimate: Estimate
    ) -> tuple[Floats, Floats, Floats]:
        """The shares, and their lower and upper bounds."""
        if len(self.windows) < _FEWEST_TO_LEARN:
            return estimate.shares, estimate.lower, estimate.upper
        weights, squares, usual, variance = self._fit
        blend = onto_simplex(weights @ np.array([baseline, window.mean_posterior, window.quantified]))
        # The fit uses up two windows. The interval without labels stands in for them.
        count, unlabelled = len(self.windows), ((estimate.upper - estimate.lower) / (2 * Z)) ** 2
        spread = (squares + 2 * unlabelled) / count * stdtrit(count, 0.975) ** 2
        half = np.sqrt(spread + Z * Z * (blend * (1 - blend) + 1 / window.records) / window.records)
        # The lesson holds only among windows like the labelled ones, and fades out beyond them.
        distance = np.sqrt(((window.quantified - usual) ** 2 / variance).max())
        familiar = min(1.0, max(0.0, _STRANGE - distance))
        learnt = np.array([blend, blend - half, blend + half])
        shares, lower, upper = familiar * learnt + (1 - familiar) * np.array(
            [estimate.shares, estimate.lower, estimate.upper]
        )
        return shares, lower, upper
