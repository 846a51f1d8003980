"""CC and PCC straight from an array, since checking every score first would cost more than they do.

Each checks what its one pass shows. If that does not look like probabilities it gives None, and the
usual check then rescales the rows or names the fault.
"""

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.probabilities import ones
from driftwatch.quantifiers.blas import one_blas_thread

_EXACT = 1e-6
_MANY_ROWS, _MANY_CLASSES = 2000, 40


def mean_if_sound(scores: Floats) -> Floats | None:
    """NaN, logits and rows that do not sum to 1 all show in the columns' totals."""
    with one_blas_thread:
        totals = ones(len(scores)).dot(scores)
    total = np.add.reduce(totals)
    is_sound = abs(total - len(scores)) <= _EXACT * len(scores) and totals.item(totals.argmin()) >= 0
    return totals / total if is_sound else None


def count_if_sound(scores: Floats) -> Floats | None:
    """NaN and logits show in the top scores."""
    rows, classes = scores.shape
    cells = scores.ravel()
    places = _tops(scores) if rows < _MANY_ROWS or classes > _MANY_CLASSES else _tops_of_many(scores, cells)
    top = cells.take(places)
    if len(top) != rows or not 0 < top.item(top.argmin()) <= top.item(top.argmax()) <= 1:
        return None
    return np.bincount(places - places // classes * classes, minlength=classes) / rows


def _tops(scores: Floats) -> Ints:
    """Their places among all the cells."""
    return scores.argmax(axis=1) + np.arange(0, scores.size, scores.shape[1])


def _tops_of_many(scores: Floats, cells: Floats) -> Ints:
    """argmax is slow on short rows, and is needless where a score is over a half."""
    classes = scores.shape[1]
    over_half = np.logical_not(cells <= 0.5).nonzero()[0]  # or NaN
    has_none = np.ones(len(scores), bool)
    has_none[over_half // classes] = False
    rest = has_none.nonzero()[0]
    return np.concatenate([over_half, scores.take(rest, axis=0).argmax(axis=1) + rest * classes])
