"""When a solver may stop, and what it then gives. A gap is ``max(g) - 1``, for the gradient g of `solver`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.quantifiers.fitted import warn_unconverged

OPTIMALITY = 1e-7  # on the gap, which bounds how much the objective can still gain
LAST_ERROR = 2e-6  # the most that a last step may leave in a share; most leave a tenth of it
_NEAR = 1e-2  # the gap from which a Newton step's error is known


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


def is_last_newton_step(gap: float, error: float, points: int) -> bool:
    """`error` is about what the step leaves: its length, times the relative change since its Hessian.

    A large sample allows less, or the step could take most of the density from some point.
    """
    return gap < _NEAR and error < LAST_ERROR and error * points < 0.1


class Solution(NamedTuple):
    path: Sequence[Floats | tuple[float, float]]  # the start, then the shares after each iteration
    converged: bool

    @property
    def shares(self) -> Floats:
        return np.asarray(self.path[-1])

    @property
    def iterations(self) -> int:
        return len(self.path) - 1

    def checked(self, method: str) -> Self:
        if not self.converged:
            warn_unconverged(method, self.iterations)
        return self
