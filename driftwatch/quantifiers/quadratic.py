"""Small quadratic problems over non-negative weights.

    x = argmin over x >= 0 of  x'Hx / 2 - b'x

By block principal pivoting (Júdice and Pires, 1994), and where that cycles by Lawson and Hanson's (1974)
non-negative least squares.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dposv, dpotrs
lazy from scipy.optimize import nnls

from driftwatch.arrays import Bools, Floats, Ints

RIDGE = 1e-10  # relative to the diagonal; lets a singular problem be factored
_MAX_PIVOTS = 12
_LOWER = 1  # the triangle in which LAPACK factors the faster
_ZERO = np.array(0.0)


class QuadraticSolution(NamedTuple):
    weights: Floats
    converged: bool


class Quadratic:
    """A positive semi-definite H, which it takes over. Its factor serves again while the support holds."""

    def __init__(self, hessian: Floats) -> None:
        self.hessian = hessian
        hessian.ravel()[:: len(hessian) + 1] *= 1 + RIDGE
        self._support: Bools | None = None
        self._factor: Floats | None = None

    def minimise(self, linear: Floats, support: Bools | None = None) -> QuadraticSolution:
        """``support`` guesses which weights are positive. It changes the time taken, not the answer."""
        if support is not None or self._support is None:
            self._support, self._factor = linear > 0 if support is None else support, None
        # Block pivoting: solve on the guessed support, then swap every weight that is on the wrong side.
        for _ in range(_MAX_PIVOTS):
            if (found := self._solve(chosen := self._support.nonzero()[0], linear)) is None:
                break
            if len(chosen) == len(linear):
                weights, wrong = found, found < _ZERO
            else:
                weights = np.zeros(len(linear))
                weights[chosen] = found
                wrong = np.where(self._support, weights, self.hessian.dot(weights) - linear) < _ZERO
            if not np.count_nonzero(wrong):
                return QuadraticSolution(weights, True)
            self._support, self._factor = self._support ^ wrong, None
        self._factor = None
        return _by_least_squares(self.hessian, linear)

    def _solve(self, chosen: Ints, linear: Floats) -> Floats | None:
        """The chosen weights, with the others at zero. None if H cannot be factored among them."""
        is_all = len(chosen) == len(linear)
        linear = linear if is_all else linear[chosen]
        if not len(chosen):
            return linear
        if self._factor is None:
            block = self.hessian if is_all else self.hessian.take(chosen, 0).take(chosen, 1)
            self._factor, weights, failed = dposv(block.T, linear, _LOWER)
        else:
            weights, failed = dpotrs(self._factor, linear, _LOWER)
        return None if failed else weights


def nonnegative_quadratic(hessian: Floats, linear: Floats, support: Bools | None = None) -> QuadraticSolution:
    """Minimise ``x'Hx/2 - linear'x`` over ``x >= 0``."""
    return Quadratic(np.array(hessian, dtype=np.float64, order="C")).minimise(linear, support)


def _by_least_squares(hessian: Floats, linear: Floats) -> QuadraticSolution:
    """Slower than pivoting, but it cannot cycle on a nearly singular problem."""
    size = len(linear)
    scale = np.sqrt(np.maximum(hessian.diagonal(), 1e-200))
    try:
        root = cholesky(hessian / np.outer(scale, scale) + RIDGE * np.eye(size))
        # A weight that only costs is zero; left in, its huge scaled cost would drown the others.
        useful = (linear > 0) | (hessian < 0).any(axis=1)
        target = solve_triangular(root, np.where(useful, linear / scale, 0), trans="T")
        weights = np.zeros(size)
        if useful.any():
            weights[useful] = nnls(root[:, useful], target, maxiter=30 * size)[0] / scale[useful]
    except np.linalg.LinAlgError, RuntimeError:
        return QuadraticSolution(np.zeros(size), False)
    return QuadraticSolution(weights, True)


def simplex_least_squares(matrix: Floats, target: Floats, support: Bools | None = None) -> QuadraticSolution:
    """Minimise ``|matrix @ x - target|`` over weights that are non-negative and sum to 1."""
    # On the simplex the residual is B x. Over x >= 0, |Bx|^2 + (sum(x) - 1)^2 is least on the same ray.
    residuals = matrix - target[:, None]
    gram = residuals.T.dot(residuals)
    gram /= gram.trace() / len(gram) or 1.0
    gram += 1.0
    weights, converged = nonnegative_quadratic(gram, np.ones(len(gram)), support)
    return QuadraticSolution(weights / weights.sum() if converged else weights, converged)
