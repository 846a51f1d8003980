"""The likelihood's maximum for two classes. One unknown, the second share s, needs no matrices.

A point's density is a straight line in s, so the likelihood's slope is the mean of ``1 / (s - root)``.
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.posteriors.probabilities import ones
from driftwatch.quantifiers.stopping import OPTIMALITY, Solution, Stopping, is_last_newton_step

_EDGE, _ROUNDING = 1e-13, 1e-9
_FIRST_REACH = 0.98  # of the way to an edge, by a step whose Hessian is another sample's
_ONE, _TINY = np.array(1.0), np.array(1e-150)


def roots_of(components: Floats) -> Floats:
    """The s at which each point's density would be 0. It is far off where both classes have the same."""
    first = components[0]
    roots = first - components[1]
    roots += _TINY
    return np.divide(first, roots, roots)


def maximise_on_a_line(
    roots: Floats, share: float, stop: Stopping, inverse: Floats | None = None
) -> Solution:
    """As `maximise_likelihood`, from this second share. A step that would leave the bracket halves it."""
    count, is_usual = len(roots), stop.is_usual
    each, path = ones(count), [(1 - share, share)]
    low, high = 0.0, 1.0
    while True:
        slopes = share - roots
        np.divide(_ONE, slopes, slopes)
        slope, rest = float(slopes.dot(each)) / count, 1 - share
        gap = rest * slope if slope > 0 else -share * slope
        converged = gap < OPTIMALITY and (
            is_usual or stop.satisfied(np.array(path[-1]), np.array((1 - share * slope, 1 + rest * slope)))
        )
        if converged or len(path) > stop.max_iter:
            break
        low, high = (share, high) if slope > 0 else (low, share)
        if inverse is not None and len(path) == 1:
            step = slope * (inverse.item(1, 1) * rest - inverse.item(1, 0) * share)
            step = max(-_FIRST_REACH * share, min(step, _FIRST_REACH * rest))
        else:
            bend = float(slopes.dot(slopes)) / count
            step = slope / bend
            converged = is_usual and is_last_newton_step(gap, step * step / (share * rest), count)
            if not converged:
                step = _long_step(slope, bend, float(slopes.dot(slopes * slopes)) / count)
        peak = share + step
        share = _EDGE if peak < _EDGE else 1 - _EDGE if peak > 1 - _EDGE else peak
        if not low < share < high:
            share, converged = (low + high) / 2, False
        path.append((1 - share, share))
        if converged:
            break
    if not 2 * _EDGE < share < 1 - 2 * _EDGE:
        path[-1] = (1.0, 0.0) if share < 0.5 else (0.0, 1.0)
    return Solution(path, converged)


def _long_step(mean: float, mean_square: float, mean_cube: float) -> float:
    """To the peak that there would be with only two kinds of point, whose slopes had these moments.

    Unlike Newton's step, it is about right from afar, for weak scores as for sure ones.
    """
    variance, opposed = mean_square - mean * mean, mean_square * mean_square - mean * mean_cube
    if opposed > 0 and variance > _ROUNDING * mean_square:
        return mean * variance / opposed
    return 1.0 if mean > 0 else -1.0  # both kinds favour one class
