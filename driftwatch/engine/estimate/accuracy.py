"""How often the model is right, without labels.

The calibrated posteriors claim a part of the window as rightly called. What that claim misses in each
class is known from the reference, so under label shift the shares put it right.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.cuts import Cuts


class Accuracy(NamedTuple):
    overall: float
    precision: list[float | None]  # by class; None with not half a record to divide by
    recall: list[float | None]


def claimed_hits(calibrated: Floats, top: Ints, cuts: Cuts) -> Floats:
    """By window and class, the part of the records that is called that class and, by the posteriors, is."""
    classes, records = calibrated.shape
    return cuts.histograms(top, classes, calibrated.take(top * records + np.arange(records)))


def unclaimed_hits(calibrated: Floats, top: Ints, labels: Ints) -> Floats:
    """[j, k]: among the reference's rows of class k, the true hits of class j less the claimed ones."""
    rows, by_class = np.argsort(labels, kind="stable"), Cuts(np.bincount(labels).tolist())
    hits = np.diag(by_class.histograms(top[rows], len(calibrated)).diagonal())
    return hits - claimed_hits(calibrated.take(rows, axis=1), top[rows], by_class).T


def implied_accuracy(
    hits: list[float], predicted: Iterable[float], shares: list[float], records: float
) -> Accuracy:
    """Of one window, from `hits`: by class, the part of the window that is called that class and is."""
    overall, precision, recall, least = 0.0, [], [], 0.5 / records
    for claimed, called, share in zip(hits, predicted, shares):
        overall += (possible := 0.0 if claimed < 0 else called if claimed > called else claimed)
        precision.append(possible / called if called > least else None)
        recall.append(min(possible / share, 1.0) if share > least else None)
    return Accuracy(min(overall, 1.0), precision, recall)
