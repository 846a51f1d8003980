"""A record's posteriors in 16 bits, so that a million records can wait for a team's own sample.

The sketch is the top class, and its *doubt*: the probability of all the others, on a log scale. Those others
share it as they share the baseline. The audit is unbiased with any stand-in for the posteriors, as long as
the window's mean is taken of the same stand-in; a coarse one only costs a little exactness.
"""

import numpy as np

from driftwatch.arrays import Floats, Ints

DOUBT_BITS = 6
_LEAST_DOUBT = 2.0**-14
# A double's exponent and first two bits are its logarithm, in four steps to each halving.
_SHIFT, _CERTAIN = 50, 4 * 1023 + 1
_MIDDLE_BITS = [(_CERTAIN - level) << _SHIFT | 1 << _SHIFT - 1 for level in range(2**DOUBT_BITS)]
_MIDDLES = np.array(_MIDDLE_BITS).view(np.float64)
_DOUBTS = np.append(0, np.minimum(_MIDDLES[1:], 1))  # by level; level 0 is certainty


def doubt_levels(confidence: Floats) -> Ints:
    return _CERTAIN - (((1 + _LEAST_DOUBT) - confidence).view(np.int64) >> _SHIFT)


def sketch_totals(top: Ints, levels: Ints, classes: int) -> Floats:
    """For each top class, its records and their doubt."""
    totals = np.bincount(top, minlength=classes), np.bincount(top, _DOUBTS.take(levels), classes)
    return np.array(totals, np.float32)


def sketched_posteriors(top: Ints, levels: Ints, baseline: Floats) -> Floats:
    """(classes, records)."""
    doubts, odds = _DOUBTS[levels], _positive(baseline)
    posteriors = np.outer(odds, doubts / (odds.sum() - odds[top]))
    posteriors[top, np.arange(len(top))] = 1 - doubts
    return posteriors


def sketched_figures(totals: Floats, baseline: Floats) -> Floats:
    """The shares and hits that `sketched_posteriors` claim for a window with these `sketch_totals`."""
    (called, doubted), odds = totals.astype(np.float64), _positive(baseline)
    hits, passed_on = called - doubted, doubted / (odds.sum() - odds)
    return np.array([hits + odds * (passed_on.sum() - passed_on), hits]) / called.sum()


def _positive(baseline: Floats) -> Floats:
    return baseline + 1e-6  # a segment's baseline may be all one class
