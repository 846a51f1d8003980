"""A record's posteriors in 16 bits, so that a million records can wait for a team's own sample.

The sketch is the top class, and the probability of all the others on a log scale. Those others share it as
they share the baseline. The audit is unbiased with any stand-in for the posteriors, as long as the
window's mean is taken of the same stand-in; a coarse one only costs a little exactness.
"""

import numpy as np

from driftwatch.arrays import Floats, Ints

DOUBT_BITS = 6
_STEPS = 5  # to each halving, so the least doubt is 1 in 5,000
_DOUBTS = np.append(0, 0.5 ** (np.arange(2**DOUBT_BITS - 1) / _STEPS))  # by level; level 0 is certainty


def doubt_levels(posteriors: Floats, top: Ints) -> Ints:
    doubts = 1 - posteriors.take(top * len(top) + np.arange(len(top)))
    return (1.5 - _STEPS * np.log2(np.maximum(doubts, _DOUBTS[-1]))).astype(np.int64)


def sketched_posteriors(top: Ints, levels: Ints, baseline: Floats) -> Floats:
    """(classes, records)."""
    doubts, odds = _DOUBTS[levels], _positive(baseline)
    posteriors = np.outer(odds, doubts / (odds.sum() - odds[top]))
    posteriors[top, np.arange(len(top))] = 1 - doubts
    return posteriors


def sketched_figures(top: Ints, levels: Ints, baseline: Floats) -> Floats:
    """The shares and hits that `sketched_posteriors` claim for a window, without making them."""
    doubts, odds = _DOUBTS[levels], _positive(baseline)
    hits = np.bincount(top, 1 - doubts, len(odds))
    passed_on = np.bincount(top, doubts, len(odds)) / (odds.sum() - odds)
    return np.array([hits + odds * (passed_on.sum() - passed_on), hits]) / len(top)


def _positive(baseline: Floats) -> Floats:
    return baseline + 1e-6  # a segment's baseline may be all one class
