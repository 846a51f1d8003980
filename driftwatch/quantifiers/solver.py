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
from driftwatch.quantifiers.blas import one_blas_thread, pin_blas_to_one_thread
from driftwatch.quantifiers.components import components_of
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
# Diagonal steps are taken up to this iteration, and then while each cuts the gap to this part of it.
_DIAGONAL_STEPS = 5, 0.4
_FEW_CLASSES, _DIAGONAL_STEPS_OF_FEW = 4, (2, 0.1)  # where a full step costs little more
_BOLD_STEPS = 8
# Among many classes a Hessian is dear, and serves again while it cuts the gap to this part of it.
_MANY_CLASSES, _STILL_GOOD = 16, 0.2
# These are arrays because numpy converts a float anew on each use, which shows in small windows.
_LEAST_KEPT = np.array(0.02)  # of a share, by a step that would take it to zero
_LIKELY_ZERO, _TINY, _ONE = np.array(1e-5), np.array(1e-300), np.array(1.0)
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

    def satisfied(self, shares: Floats, gradient: Floats) -> bool:
        if self.criteria is MAE and self.tol > OPTIMALITY:  # optimality implies it
            return True
        return self.criteria(shares, shares * gradient) < self.tol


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
    """One EM step, then cheap steps on the Hessian's diagonal for as long as they pay, then full ones.

    Both kinds solve ``g ** -power == 1`` rather than ``g == 1``. That equation is nearly linear in
    the shares, so a share that is far too small recovers in one step instead of doubling for many.
    """
    path = [start]
    shares, last_gap, full_steps = start, np.inf, 0
    opening, worthwhile = _DIAGONAL_STEPS_OF_FEW if len(start) <= _FEW_CLASSES else _DIAGONAL_STEPS
    components, hessian = components_of(values), None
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
        elif not full_steps and (len(path) <= opening or gap < last_gap * worthwhile):
            slopes /= mixture
            target = (gradient * growth - gradient) / (components.sums_of_squares(slopes) + _TINY) + shares
            target = np.maximum(target, shares * _LEAST_KEPT)
        else:
            full_steps += 1
            # Only the textbook step is sure to gain, so it takes over if the bolder one has not finished.
            bold = full_steps <= _BOLD_STEPS
            linear = gradient * growth if bold else gradient + objective.power * (gradient - 1)
            if hessian is not None and bold and len(shares) > _MANY_CLASSES and gap < last_gap * _STILL_GOOD:
                linear += hessian.dot(shares) - gradient  # which cancel where the Hessian is new
            else:
                hessian = components.sums_of_products(slopes / mixture)
            support = (shares > _LIKELY_ZERO) | (gradient > _ONE)
            target, solved = nonnegative_quadratic(hessian, linear, support)
            target = target if solved else shares * growth
        target /= sum(target.tolist())
        proposed = components.mixture(target)
        if full_steps:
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
    before, step = objective.value(mixture), 1 - float(_LEAST_KEPT)
    while step > 1e-3 and objective.value(mixture + step * (proposed - mixture)) < before:
        step /= 2
    return shares + step * (target - shares), mixture + step * (proposed - mixture)


def _newton_on_a_line(components: Floats, start: Floats, stop: Stopping) -> Solution:
    """Two classes leave one unknown, the second share, so the step needs no matrices."""
    difference = components[1] - components[0]
    count = len(difference)
    path = [start]
    share = float(start[1])
    low, high = 0.0, 1.0
    while True:
        ratios = difference / path[-1].dot(components)
        slope, bend = float(np.add.reduce(ratios)) / count, float(ratios.dot(ratios)) / count
        rest = 1 - share
        gap = max(rest * slope, -share * slope)
        converged = gap < OPTIMALITY and stop.satisfied(
            path[-1], np.array([1 - share * slope, 1 + rest * slope])
        )
        if converged or len(path) > stop.max_iter:
            if not 2 * _EDGE < share < 1 - 2 * _EDGE:
                path[-1] = path[-1].round()
            return Solution(path, converged)
        low, high = (share, high) if slope > 0 else (low, share)
        # Jump to the peak of up*log(s) + down*log(1-s), matched to the slope and bend here.
        up, down = share * share * (slope + rest * bend), rest * rest * (share * bend - slope)
        share = _EDGE if up <= 0 else 1 - _EDGE if down <= 0 else up / (up + down)
        share = min(max(share, _EDGE), 1 - _EDGE)
        if not low < share < high:
            share = (low + high) / 2
        path.append(np.array([1 - share, share]))
