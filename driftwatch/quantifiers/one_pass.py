"""CC and PCC straight from an array, since checking every score first would cost more than they do.

Each checks what its one pass shows. If that does not look like probabilities it gives None, and the
usual check then rescales the rows or names the fault.
"""

from functools import lru_cache

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.probabilities import ones
from driftwatch.quantifiers.fitted import class_totals

_EXACT = 1e-6
_MANY_ROWS, _MANY_CLASSES = 1500, 14  # argmax is slow on many short rows
_VALUES_IN_CACHE = 40_000


def mean_if_sound(scores: Floats) -> Floats | None:
    """NaN, logits and rows that do not sum to 1 all show in the columns' totals."""
    rows, totals = len(scores), class_totals(scores)
    total = float(totals.dot(ones(len(totals))))
    is_sound = abs(total - rows) <= _EXACT * rows and totals.item(totals.argmin()) >= 0
    return totals / total if is_sound else None


def count_if_sound(scores: Floats) -> Floats | None:
    """NaN and logits show in the top scores."""
    rows, classes = scores.shape
    count = _count_by_row if rows < _MANY_ROWS or classes > _MANY_CLASSES else _count_by_class
    counts, top = count(scores)
    return counts / rows if 0 < top.item(top.argmin()) <= top.item(top.argmax()) <= 1 else None


def _count_by_row(scores: Floats) -> tuple[Ints, Floats]:
    """How many rows have each class on top, and each row's top score."""
    # Whole numbers compare faster. As those, a negative score or NaN comes out on top, where it shows.
    classes = scores.view(np.uint64).argmax(axis=1)
    counts = np.bincount(classes, minlength=scores.shape[1])
    classes += _row_starts(*scores.shape)
    return counts, scores.take(classes, mode="wrap")  # which spares a check of the places


@lru_cache(maxsize=8)
def _row_starts(rows: int, classes: int) -> Ints:
    return np.arange(0, rows * classes, classes)


def _count_by_class(scores: Floats) -> tuple[Ints, Floats]:
    """The same, by comparing whole columns in single precision. Rows that tie there are counted by row."""
    is_top, top = np.empty(scores.shape[::-1], bool), np.empty(len(scores), np.float32)
    size = 1 + _VALUES_IN_CACHE // scores.shape[1]
    with np.errstate(over="ignore"):
        for first in range(0, len(scores), size):
            rows = slice(first, first + size)
            columns = scores[rows].T.astype(np.float32, order="C")
            np.equal(columns, np.maximum.reduce(columns, out=top[rows]), out=is_top[:, rows])
    counts = np.array(list(map(np.count_nonzero, is_top)))
    if np.count_nonzero(is_top) > len(scores):
        tied = (np.add.reduce(is_top.view(np.uint8), dtype=np.uint8) > 1).nonzero()[0]
        counts += np.bincount(scores[tied].argmax(axis=1), minlength=len(counts))
        counts -= np.add.reduce(is_top[:, tied], axis=1)
    return counts, top
