"""The one check of scores, for a stream's records, `Monitor` and the quantifiers alike."""

from collections.abc import Callable
from functools import lru_cache
from struct import Struct
from typing import Any

import numpy as np

from driftwatch.arrays import Bools, Floats

ROUNDING = 0.005  # by which one probability may lie outside 0 to 1, as in half precision
_SUM_EXACT = 1e-6
_ONES = np.ones(10_000)  # for windows whose sizes vary, so that no cache would hold them


@lru_cache(maxsize=8)
def ones(count: int) -> Floats:
    """A product with these is several times faster than numpy's sum along an axis."""
    return _ONES[:count] if count <= len(_ONES) else np.ones(count)


def record_totals(scores: Floats) -> Floats:
    """Of scores (classes, records), added class by class. numpy adds a lone record's in another order."""
    return np.ascontiguousarray(scores).sum(axis=0) if scores.shape[1] > 1 else scores.cumsum(axis=0)[-1]


def as_probabilities(scores: Floats, exact: float = 0.0) -> tuple[Floats, Bools]:
    """Scores (classes, records) scaled to sum to 1, and for each record whether it held probabilities.

    A record whose sum is within `exact` of 1 stays as it is.
    """
    with np.errstate(all="ignore"):
        totals = record_totals(scores)
        least, off = scores.min(axis=0), np.abs(totals - 1)
        scaled = scores / (np.where(off <= exact, 1, totals) if exact else totals)
        if np.count_nonzero(below := least < 0):
            clipped = np.maximum(scores[:, below], 0)
            scaled[:, below] = clipped / record_totals(clipped)
    return scaled, (off <= _rounding(len(scores))) & (least >= -ROUNDING)


def record_check(classes: int) -> Callable[[bytes], bool]:
    """Whether one record's little-endian doubles are sure to pass that check, without making an array."""
    unpack, allowed = Struct(f"<{classes}d").unpack, 0.99 * _rounding(classes)
    # The top bit of each double's last byte is its sign.
    return lambda record: record[7::8].isascii() and abs(sum(unpack(record)) - 1.0) <= allowed


def _rounding(classes: int) -> float:
    """How far a sum may be from 1, since each probability may be rounded to two places."""
    return min(0.2, 0.011 + ROUNDING * classes)


def as_posteriors(values: Any, n_classes: int | None = None) -> Floats:
    """Rows of probabilities as float64. One score per row is the second of two classes."""
    try:
        posteriors = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"posteriors must be a table of numbers, without NaN: {error}") from None
    if posteriors.ndim == 1 and n_classes in (None, 2):
        posteriors = np.column_stack([1 - posteriors, posteriors])
    if posteriors.ndim != 2 or posteriors.shape[1] != (n_classes or max(posteriors.shape[1], 2)):
        columns = n_classes or "classes"
        raise ValueError(f"posteriors must have shape (rows, {columns}), not {posteriors.shape}")
    if not len(posteriors):
        raise ValueError("the posteriors are empty: there are no rows")
    # Every predict passes here, and on a small window argmin takes a third of the time of min.
    cells = posteriors.ravel("K")
    if cells.item(cells.argmin()) >= 0:  # false for NaN too
        sums = posteriors.dot(ones(posteriors.shape[1]))
        worst = max(sums.item(sums.argmax()) - 1, 1 - sums.item(sums.argmin()))
        if worst <= 0.99 * _SUM_EXACT:  # at the edge, the order of adding would decide
            return posteriors
    # An exact row stays as it is here too, so that no record depends on those that came with it.
    scaled, good = as_probabilities(np.ascontiguousarray(posteriors.T), _SUM_EXACT)
    if not good.all():
        raise ValueError(_first_fault(posteriors))
    return scaled.T


def _first_fault(posteriors: Floats) -> str:
    finite = np.isfinite(posteriors).all(axis=1)
    if not finite.all():
        return f"row {finite.argmin()} of the posteriors holds NaN or infinity"
    advice = "Pass probabilities, not logits; to pass features, give the quantifier an estimator"
    if posteriors.min() < 0:
        return f"row {posteriors.min(axis=1).argmin()} of the posteriors is outside 0 to 1. {advice}"
    row = np.abs(posteriors.sum(axis=1) - 1).argmax()
    return f"row {row} of the posteriors sums to {posteriors[row].sum():.4g}, not 1. {advice}"
