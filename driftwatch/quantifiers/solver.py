"""The mixture weights that best explain a sample: the solver behind EMQ, KDEy-ML and KDEy-HD.

``components[k, i]`` is class k's density at point i, and the mixture is ``shares @ components``.
Each objective is concave, and its gradient g is scaled so that ``shares @ g == 1``. The shares are
then optimal exactly when no entry of g exceeds 1, and ``shares * g`` is one step of EM.

The condition is Lindsay's (1983), "The geometry of mixture likelihoods". Newton steps under it follow
Wang (2007), "On fast computation of the non-parametric maximum likelihood estimate of a mixing
distribution".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.posteriors.probabilities import ones
from driftwatch.quantifiers.blas import one_blas_thread, pin_blas_to_one_thread
from driftwatch.quantifiers.components import components_of
from driftwatch.quantifiers.newton_steps import (
    LAST_ERROR,
    LEAST_KEPT,
    NEAR,
    DiagonalSteps,
    FullSteps,
    last_error,
)
from driftwatch.quantifiers.quadratic import nonnegative_quadratic, simplex_least_squares

__all__ = [
    "MAE",
    "Solution",
    "Stopping",
    "expectation_maximisation",
    "maximise_affinity",
    "maximise_likelihood",
    "nonnegative_quadratic",
    "one_blas_thread",
    "pin_blas_to_one_thread",
    "simplex_least_squares",
    "warm_start",
]

OPTIMALITY = 1e-7  # on max(g) - 1, which bounds how much the objective can still gain
_PRIOR_IN_WARM_START = 0.01
_SAFE_RATIO = 0.35  # a Newton step that leaves every point this much of its density is sure to gain
_EDGE = 1e-13


def MAE(first: Floats, second: Floats) -> float:
    """The mean absolute difference between two sets of shares."""
    return float(np.abs(np.subtract(first, second)).mean())


class Stopping(NamedTuple):
    """What is asked beyond optimality: that one more EM step moves less than ``tol`` by ``criteria``."""

    tol: float = 1e-4
    max_iter: int = 100
    criteria: Callable[[Floats, Floats], float] = MAE

    @property
    def is_usual(self) -> bool:
        """Whether a last step that is sure to land at the optimum need not be checked."""
        return self.criteria is MAE and self.tol > LAST_ERROR

    def satisfied(self, shares: Floats, gradient: Floats) -> bool:
        return self.is_usual or self.criteria(shares, shares * gradient) < self.tol


_DEFAULT_STOPPING = Stopping()


class Solution(NamedTuple):
    path: list[Floats]  # the start, then the shares after each iteration
    converged: bool

    @property
    def shares(self) -> Floats:
        return self.path[-1]

    @property
    def iterations(self) -> int:
        return len(self.path) - 1


def warm_start(previous: Floats | None, prior: Floats) -> Floats:
    """Where to start. Some prior is mixed in, because an EM step cannot bring back a share of zero."""
    return prior if previous is None else previous + _PRIOR_IN_WARM_START * (prior - previous)


class _Likelihood:
    """The mean of ``log(mixture)``."""

    power = 1  # where classes do not overlap, a share times its gradient to this power is the answer

    def slopes(self, mixture: Floats) -> Floats:
        return (1 / len(mixture)) / mixture

    def value(self, mixture: Floats) -> float:
        return float(np.log(mixture).sum())


class _Affinity:
    """The sum of ``weights * sqrt(mixture)``."""

    power = 2

    def __init__(self, weights: Floats) -> None:
        self.weights = weights

    def slopes(self, mixture: Floats) -> Floats:
        slopes = self.weights / np.sqrt(mixture)
        return slopes / slopes.dot(mixture)

    def value(self, mixture: Floats) -> float:
        return self.weights.dot(np.sqrt(mixture))


_Objective = _Likelihood | _Affinity
_LIKELIHOOD = _Likelihood()


def maximise_likelihood(components: Floats, start: Floats, stop: Stopping = _DEFAULT_STOPPING) -> Solution:
    """Maximise ``sum(log(shares @ components))`` by Newton's method, from positive shares."""
    if len(start) == 2:
        return _newton_on_a_line(components.astype(np.float64, copy=False), start, stop)
    return _newton(_LIKELIHOOD, components, start, stop)


def maximise_affinity(components: Floats, weights: Floats, start: Floats) -> Solution:
    """Maximise ``weights @ sqrt(shares @ components)``, which minimises a Hellinger distance."""
    return _newton(_Affinity(weights), components, start, _DEFAULT_STOPPING)


def expectation_maximisation(
    components: Floats, start: Floats, stop: Stopping = _DEFAULT_STOPPING
) -> Solution:
    """The same maximum as `maximise_likelihood`, by plain E and M steps."""
    path = [start]
    while True:
        shares = path[-1]
        gradient = components.dot(_LIKELIHOOD.slopes(shares.dot(components)))
        converged = bool(gradient.max() - 1 < OPTIMALITY and stop.satisfied(shares, gradient))
        if converged or len(path) > stop.max_iter:
            return Solution(path, converged)
        path.append(shares * gradient)


def _newton(objective: _Objective, values: Floats, start: Floats, stop: Stopping) -> Solution:
    """One EM step, then diagonal steps for as long as they pay, then full ones."""
    path, shares, last_gap = [start], start, np.inf
    components, is_usual = components_of(values), stop.is_usual
    diagonal, full = DiagonalSteps(components, len(start)), None
    mixture = components.mixture(shares)
    while True:
        slopes = objective.slopes(mixture)
        gradient = components.sums(slopes)
        gap = gradient.item(gradient.argmax()) - 1
        converged = gap < OPTIMALITY and stop.satisfied(shares, gradient)
        if converged or len(path) > stop.max_iter:
            return Solution(path, converged)
        growth = gradient if objective.power == 1 else gradient * gradient
        if len(path) == 1:
            target = shares * growth
        else:
            slopes /= mixture
            progress = gap / last_gap if last_gap > 0 else np.inf
            if not full and diagonal.pay(len(path), progress):
                target = diagonal.target(shares, gradient, gradient * growth, slopes)
            else:
                full = full or FullSteps(components, objective.power, len(mixture))
                target = full.target(shares, gradient, gradient * growth, slopes, progress)
        target /= sum(target.tolist())
        if is_usual and len(path) > 1 and (full or diagonal).is_last(shares, target, gap):
            return Solution([*path, target], True)
        proposed = components.mixture(target)
        if full:
            target, proposed = _damp(objective, shares, mixture, target, proposed)
        shares, mixture, last_gap = target, proposed, gap
        path.append(shares)


def _damp(
    objective: _Objective, shares: Floats, mixture: Floats, target: Floats, proposed: Floats
) -> tuple[Floats, Floats]:
    """Stop short of a target that would take most of the density from some point. Also gives the mixture."""
    ratios = proposed / mixture
    if ratios.item(ratios.argmin()) >= _SAFE_RATIO:
        return target, proposed
    before, step = objective.value(mixture), 1 - LEAST_KEPT
    while step > 1e-3 and objective.value(mixture + step * (proposed - mixture)) < before:
        step /= 2
    return shares + step * (target - shares), mixture + step * (proposed - mixture)


def _newton_on_a_line(components: Floats, start: Floats, stop: Stopping) -> Solution:
    """Two classes leave one unknown, the second share, so the step needs no matrices."""
    difference = components[1] - components[0]
    count = len(difference)
    each, allowed = ones(count), last_error(count) if stop.is_usual else 0
    path = [start]
    share = float(start[1])
    low, high = 0.0, 1.0
    while True:
        ratios = difference / path[-1].dot(components)
        slope, bend = float(ratios.dot(each)) / count, float(ratios.dot(ratios)) / count
        rest = 1 - share
        gap = max(rest * slope, -share * slope)
        converged = gap < OPTIMALITY and stop.satisfied(
            path[-1], np.array([1 - share * slope, 1 + rest * slope])
        )
        if converged or len(path) > stop.max_iter:
            break
        low, high = (share, high) if slope > 0 else (low, share)
        # Jump to the peak of up*log(s) + down*log(1-s), matched to the slope and bend here.
        up, down = share * share * (slope + rest * bend), rest * rest * (share * bend - slope)
        peak = 0 if up <= 0 else 1 if down <= 0 else up / (up + down)
        peak = _EDGE if peak < _EDGE else 1 - _EDGE if peak > 1 - _EDGE else peak
        converged = gap < NEAR and low < peak < high and (peak - share) ** 2 < allowed * share * rest
        share = peak if low < peak < high else (low + high) / 2
        path.append(np.array([1 - share, share]))
        if converged:  # as `FullSteps.is_last` has it
            break
    if not 2 * _EDGE < share < 1 - 2 * _EDGE:
        path[-1] = path[-1].round()
    return Solution(path, converged)
