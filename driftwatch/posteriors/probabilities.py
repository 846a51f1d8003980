"""The one check of scores, for a stream's records, `Monitor` and the quantifiers alike."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from driftwatch.arrays import Bools, Floats

ROUNDING = 0.005  # by which one probability may lie outside 0 to 1, as in half precision
_SUM_EXACT = 1e-6


@lru_cache(maxsize=8)
def ones(count: int) -> Floats:
    """A product with these is several times faster than numpy's sum along an axis."""
    return np.ones(count)


def as_probabilities(scores: Floats) -> tuple[Floats, Bools]:
    """Scores (classes, records) scaled to sum to 1, and for each record whether it held probabilities."""
    with np.errstate(all="ignore"):
        totals = scores.sum(axis=0)
        least, scaled = scores.min(axis=0), scores / totals
        if (below := least < 0).any():
            clipped = np.maximum(scores[:, below], 0)
            scaled[:, below] = clipped / clipped.sum(axis=0)
    return scaled, _is_sound(totals, least, _rounding(len(scores)))


def record_check(classes: int) -> Callable[[Any], bool]:
    """The same check, of one record in a list, without the cost of an array."""
    rounding = _rounding(classes)

    def are_probabilities(record: Any) -> bool:
        try:
            is_row = type(record) is list and len(record) == classes
            return is_row and _is_sound(sum(record), min(record), rounding)
        except TypeError, ValueError:
            return False

    return are_probabilities


def _is_sound(total: Any, least: Any, rounding: float) -> Any:
    return (abs(total - 1) <= rounding) & (least >= -ROUNDING)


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
        if worst <= _SUM_EXACT:
            return posteriors
    scaled, good = as_probabilities(posteriors.T)
    if not good.all():
        raise ValueError(_first_fault(posteriors))
    # An exact row stays as it is, so that no record depends on those that came with it.
    is_exact = (np.abs(posteriors.sum(axis=1) - 1) <= _SUM_EXACT) & (posteriors.min(axis=1) >= 0)
    return np.where(is_exact[:, None], posteriors, scaled.T)


def _first_fault(posteriors: Floats) -> str:
    finite = np.isfinite(posteriors).all(axis=1)
    if not finite.all():
        return f"row {finite.argmin()} of the posteriors holds NaN or infinity"
    advice = "Pass probabilities, not logits; to pass features, give the quantifier an estimator"
    if posteriors.min() < 0:
        return f"row {posteriors.min(axis=1).argmin()} of the posteriors is outside 0 to 1. {advice}"
    row = np.abs(posteriors.sum(axis=1) - 1).argmax()
    return f"row {row} of the posteriors sums to {posteriors[row].sum():.4g}, not 1. {advice}"
