"""How often the model is right, without labels.

The calibrated posteriors claim a part of the window as rightly called. What that claim misses in each
class is known from the reference, so under label shift the shares put it right.
"""

from typing import TypedDict

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups


class Accuracy(TypedDict):
    accuracy: float
    precision: dict[str, float | None]
    recall: dict[str, float | None]


def claimed_hits(calibrated: Floats, top: Ints) -> Floats:
    """By class, the part of the records that is called that class and, by the posteriors, is."""
    classes, records = calibrated.shape
    own = calibrated.take(top * records + np.arange(records))
    return np.bincount(top, own, classes) / records


def unclaimed_hits(calibrated: Floats, top: Ints, labels: Ints) -> Floats:
    """[j, k]: among the reference's rows of class k, the true hits of class j less the claimed ones."""
    by_class = [rows for _, rows in groups(labels)]
    claimed = np.column_stack([claimed_hits(calibrated[:, rows], top[rows]) for rows in by_class])
    return np.diag([np.mean(top[rows] == k) for k, rows in enumerate(by_class)]) - claimed


def implied_accuracy(
    classes: list[str], hits: Floats, predicted: Floats, shares: Floats, records: int
) -> Accuracy:
    """From `hits`: by class, the part of the window that is called that class and is."""
    possible = np.minimum(np.maximum(hits, 0), predicted).tolist()
    half_a_record = 0.5 / records

    def as_part_of(wholes: Floats) -> dict[str, float | None]:
        parts = zip(classes, possible, wholes.tolist(), strict=True)
        return {name: min(1.0, hit / whole) if whole > half_a_record else None for name, hit, whole in parts}

    return {
        "accuracy": min(1.0, sum(possible)),
        "precision": as_part_of(predicted),
        "recall": as_part_of(shares),
    }
