"""The likelihood's maximum for two classes. One unknown, the second share s, needs no matrices.

A point's density is a straight line in s, so the likelihood's slope is the mean of ``1 / (s - root)``.
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.posteriors.probabilities import ones
from driftwatch.quantifiers.stopping import OPTIMALITY, Solution, Stopping, is_last_newton_step

_EDGE = 1e-13
_ONE, _TINY = np.array(1.0), np.array(1e-150)


def roots_of(components: Floats) -> Floats:
    """The s at which each point's density would be 0. It is far off where both classes have the same."""
    first = components[0]
    roots = first - components[1]
    roots += _TINY
    return np.divide(first, roots, roots)


def maximise_on_a_line(roots: Floats, share: float, stop: Stopping) -> Solution:
    """Newton's method from this second share, within a bracket that it halves if a step would leave it."""
    count, is_usual = len(roots), stop.is_usual
    each, path = ones(count), [np.array((1 - share, share))]
    low, high = 0.0, 1.0
    while True:
        ratios = share - roots
        np.divide(_ONE, ratios, ratios)
        slope, bend = float(ratios.dot(each)) / count, float(ratios.dot(ratios)) / count
        rest = 1 - share
        gap = rest * slope if slope > 0 else -share * slope
        converged = gap < OPTIMALITY and stop.satisfied(
            path[-1], np.array((1 - share * slope, 1 + rest * slope))
        )
        if converged or len(path) > stop.max_iter:
            break
        low, high = (share, high) if slope > 0 else (low, share)
        # Jump to the peak of up*log(s) + down*log(1-s), matched to the slope and bend here.
        up, down = share * share * (slope + rest * bend), rest * rest * (share * bend - slope)
        peak = 0 if up <= 0 else 1 if down <= 0 else up / (up + down)
        peak = _EDGE if peak < _EDGE else 1 - _EDGE if peak > 1 - _EDGE else peak
        if low < peak < high:
            converged = is_usual and is_last_newton_step(gap, (peak - share) ** 2 / (share * rest), count)
            share = peak
        else:
            share = (low + high) / 2
        path.append(np.array((1 - share, share)))
        if converged:
            break
    if not 2 * _EDGE < share < 1 - 2 * _EDGE:
        path[-1] = path[-1].round()
    return Solution(path, converged)
