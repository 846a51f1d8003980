"""Refuse a reference from which no honest estimate can be made."""

from collections.abc import Sequence

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.fitted import class_means

_SAME = 1e-10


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
