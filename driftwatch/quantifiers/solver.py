"""The mixture weights that best explain a sample: the solver behind EMQ, KDEy-ML and KDEy-HD.

``components[k, i]`` is class k's density at point i, and the mixture is ``shares @ components``.
Each objective is concave, and its gradient g is scaled so that ``shares @ g == 1``. The shares are
then optimal exactly when no entry of g exceeds 1, and ``shares * g`` is one step of EM.

The condition is Lindsay's (1983), "The geometry of mixture likelihoods". Newton steps under it follow
Wang (2007), "On fast computation of the non-parametric maximum likelihood estimate of a mixing
distribution".
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.quantifiers.components import components_of
from driftwatch.quantifiers.newton_steps import LEAST_KEPT, DiagonalSteps, FullSteps, first_target
from driftwatch.quantifiers.stopping import OPTIMALITY, Solution, Stopping
from driftwatch.quantifiers.two_classes import maximise_on_a_line, roots_of

_PRIOR_IN_WARM_START = 0.01
_SAFE_RATIO = 0.35  # a Newton step that leaves every point this much of its density is sure to gain
_RIDGE = 0.01  # of the Hessian that classes with no overlap would have
_DEFAULT_STOPPING = Stopping()


def warm_start[Shares: (Floats, float)](previous: Shares | None, prior: Shares) -> Shares:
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


def maximise_likelihood(
    components: Floats, start: Floats, stop: Stopping = _DEFAULT_STOPPING, inverse: Floats | None = None
) -> Solution:
    """Maximise ``sum(log(shares @ components))`` by Newton's method, from positive shares.

    `inverse` is the `inverse_hessian` at `start` of another sample of these classes. It only saves time.
    """
    if len(start) == 2:
        roots = roots_of(components.astype(np.float64, copy=False))
        return maximise_on_a_line(roots, start.item(1), stop, inverse)
    return _newton(_LIKELIHOOD, components, start, stop, inverse)


def inverse_hessian(components: Floats, shares: Floats) -> Floats:
    """The likelihood's, with enough of a ridge that classes which are alike cannot blow it up."""
    products, mixture = components_of(components), shares.dot(components)
    hessian = products.sums_of_products(_LIKELIHOOD.slopes(mixture) / mixture)
    return np.linalg.inv(hessian + np.diag(_RIDGE / shares))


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


def _newton(
    objective: _Objective, values: Floats, start: Floats, stop: Stopping, inverse: Floats | None = None
) -> Solution:
    """A first step, then diagonal steps for as long as they pay, then full ones."""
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
            target = first_target(shares * growth, gradient, inverse)
        else:
            progress = gap / last_gap if last_gap > 0 else np.inf
            if not full and diagonal.pay(len(path), gap, progress):
                target = diagonal.target(shares, gradient, gradient * growth, slopes, mixture, gap)
            else:
                full = full or FullSteps(components, objective.power, len(mixture))
                target = full.target(shares, gradient, gradient * growth, slopes / mixture, progress)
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
