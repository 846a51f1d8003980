"""Small quadratic problems over non-negative weights.

    x = argmin over x >= 0 of  x'Hx / 2 - b'x

By block principal pivoting (Júdice and Pires, 1994), and where that cycles by Lawson and Hanson's (1974)
non-negative least squares.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dposv
lazy from scipy.optimize import nnls

from driftwatch.arrays import Bools, Floats

RIDGE = 1e-10  # relative to the diagonal; lets a singular problem be factored
_MAX_PIVOTS = 12


class QuadraticSolution(NamedTuple):
    weights: Floats
    converged: bool


def nonnegative_quadratic(hessian: Floats, linear: Floats, support: Bools | None = None) -> QuadraticSolution:
    """Minimise ``x'Hx/2 - linear'x`` over ``x >= 0``, for a positive semi-definite H.

    ``support`` guesses which weights are positive. It changes the time taken, not the answer.
    """
    size = len(linear)
    hessian = np.array(hessian, dtype=np.float64, order="C")
    diagonal = hessian.ravel()[:: size + 1]
    diagonal *= 1 + RIDGE
    free = linear > 0 if support is None else support
    # Block pivoting: solve on the guessed support, then swap every weight that is on the wrong side.
    for _ in range(_MAX_PIVOTS):
        chosen = free.nonzero()[0]
        if len(chosen) == size:
            _, weights, failed = dposv(hessian, linear)
            wrong = weights < 0
        else:
            weights, failed = np.zeros(size), False
            if len(chosen):
                block = hessian.take(chosen, 0).take(chosen, 1)
                _, weights[chosen], failed = dposv(block, linear[chosen])
            wrong = np.where(free, weights, hessian.dot(weights) - linear) < 0
        if failed:
            break
        if not np.count_nonzero(wrong):
            return QuadraticSolution(weights, True)
        free = free ^ wrong
    return _by_least_squares(hessian, linear)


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
