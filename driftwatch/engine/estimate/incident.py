"""How much of an abrupt move is an incident: the posterior mean under a mixture of Gaussian priors.

The move r, on the `Axes`, is ordinary noise of a known variance, plus one of: nothing; a surge of class
k, which is a N(μ, τ²) step along that class's direction; or any shift, N(0, τ²) on every axis. The chance
of each is carried to the next window, as in a hidden Markov model (Rabiner, 1989).

The constants are fitted by `python -m benchmarks.trust fit`.
"""

from math import exp, log

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.reference.axes import Axes, strength

SURGE = 0.5  # μ: a class of 20% gains 20 points
SIZE = 0.5  # τ
# The chances that a surge, or any shift, starts. They are far above how often incidents happen, since
# under-reading one costs a user more than over-reading a swing. A weak model gets less of them.
SURGE_STARTS, SHIFT_STARTS = 0.55, 0.05
LASTS = 0.75  # the chance that an incident goes on into the next window


class Incidents:
    def __init__(self, axes: Axes, baseline: Floats) -> None:
        towards = axes.from_classes.T - axes.from_classes.dot(baseline)
        self._directions = towards / np.linalg.norm(towards, axis=1, keepdims=True)  # (classes, axes)
        self._squares = self._directions**2
        surges = SURGE_STARTS / len(baseline) * strength(self._squares.dot(axes.sensitivity))
        self._starts = np.append(surges, SHIFT_STARTS * strength(axes.sensitivity).mean())
        self._none_starts = 1 - float(self._starts.sum())

    def read(self, move: Floats, precision: Floats, before: Floats) -> tuple[Floats, Floats]:
        """The incident's part of the move, and the chance of each surge and, last, of any shift."""
        prior_precision = SIZE**-2
        weighted = move * precision
        pulls = self._directions.dot(weighted) + SURGE * prior_precision
        precisions = self._squares.dot(precision) + prior_precision
        surges = pulls / precisions
        kept = prior_precision / (precision + prior_precision)
        shift = move - kept * move

        odds = np.empty(len(before))  # twice the log likelihood ratio against no incident
        odds[:-1] = pulls * surges - np.log(precisions) + (log(prior_precision) - SURGE**2 * prior_precision)
        odds[-1] = weighted.dot(shift) + sum(np.log(kept).tolist())
        free = 1 - LASTS * sum(before.tolist())
        top = max(0.0, *odds.tolist())
        chances = np.exp((odds - top) / 2) * (free * self._starts + LASTS * before)
        chances /= sum(chances.tolist()) + free * self._none_starts * exp(-top / 2)
        return (chances[:-1] * surges).dot(self._directions) + chances[-1] * shift, chances
