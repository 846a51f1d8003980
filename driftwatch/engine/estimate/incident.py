"""How much of an abrupt move is an incident: the posterior mean under a mixture of Gaussian priors.

The move r, on the `Axes`, is ordinary noise of a known variance, plus one of: nothing; a surge of class
k, which is a N(μ, τ²) step along that class's direction; or any shift, N(0, τ²) on every axis. The chance
of each is carried to the next window, as in a hidden Markov model (Rabiner, 1989).

The constants are fitted by `python -m benchmarks.trust fit`.
"""

from math import exp, log, sumprod
from operator import mul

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
        self._seen = (self._directions**2).dot(axes.sensitivity).tolist()  # λ along each direction
        self._sensitivity = axes.sensitivity.tolist()
        surges = SURGE_STARTS / len(baseline) * strength(np.array(self._seen))
        self._starts = np.append(surges, SHIFT_STARTS * strength(axes.sensitivity).mean()).tolist()
        self._none_starts = 1 - sum(self._starts)

    def read(
        self, move: list[float], variance: float, before: list[float]
    ) -> tuple[list[float], list[float]]:
        """The incident's part of the move, and the chance of each surge and, last, of any shift.

        `variance` is the ordinary noise's, where λ is 1. Each window needs the one before, and for the few
        values of one window, plain floats are faster than numpy.
        """
        prior = SIZE**-2  # a precision
        weighted, shift, of_shift = [], [], 0.0
        for step, sensitivity in zip(move, self._sensitivity):
            precision = sensitivity / variance
            kept = prior / (precision + prior)
            weighted.append(step * precision)
            shift.append(step - kept * step)
            of_shift += log(kept)

        surges, odds = [], []  # twice the log likelihood ratio against no incident
        for along, seen in zip(self._directions.dot(weighted).tolist(), self._seen):
            pull, precision = along + SURGE * prior, seen / variance + prior
            surges.append(pull / precision)
            odds.append(pull * pull / precision + log(prior / precision) - SURGE * SURGE * prior)
        odds.append(sumprod(weighted, shift) + of_shift)

        free, top = 1 - LASTS * sum(before), max(0.0, *odds)
        priors = zip(odds, self._starts, before)
        chances = [exp((each - top) / 2) * (free * starts + LASTS * was) for each, starts, was in priors]
        total = sum(chances) + free * self._none_starts * exp(-top / 2)
        chances = [each / total for each in chances]
        by_surges = np.dot(list(map(mul, chances, surges)), self._directions).tolist()
        return [each + chances[-1] * own for each, own in zip(by_surges, shift)], chances
