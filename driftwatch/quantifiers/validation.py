"""Refuse input from which no honest estimate can be made."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.fitted import class_means, ones
from driftwatch.quantifiers.probabilities import as_probabilities

_SUM_EXACT = 1e-6
_SAME = 1e-10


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


def check_reference(posteriors: Floats, labels: Ints, names: Sequence[object], every_pair: bool) -> None:
    """Every class needs rows, and the scores must depend on the class."""
    n_classes = posteriors.shape[1]
    if len(labels) != len(posteriors):
        raise ValueError(f"the reference has {len(posteriors)} rows but {len(labels)} labels")
    counts = np.bincount(labels, minlength=n_classes)
    if len(counts) > n_classes:
        raise ValueError(f"the labels name {len(counts)} classes but the posteriors have {n_classes} columns")
    if not counts.all():
        missing = ", ".join(repr(names[k]) for k in np.flatnonzero(counts == 0).tolist())
        raise ValueError(f"the reference has no rows of class {missing}")
    means = class_means(posteriors, labels, n_classes)
    if np.ptp(means, axis=1).max() < _SAME:
        raise ValueError("the scores do not tell the classes apart: every class scores the same on average")
    if every_pair and (pair := equal_columns(means)):
        first, second = (names[k] for k in pair)
        raise ValueError(f"the scores do not tell the classes {first!r} and {second!r} apart")


def equal_columns(matrix: Floats) -> tuple[int, int] | None:
    """The first two columns that are the same, if any are."""
    for first in range(len(matrix) - 1):
        # Comparing one row first keeps the search quadratic in the number of classes.
        for offset in np.flatnonzero(np.abs(matrix[first, first + 1 :] - matrix[first, first]) < _SAME):
            second = first + 1 + int(offset)
            if np.abs(matrix[:, first] - matrix[:, second]).max() < _SAME:
                return first, second
    return None
