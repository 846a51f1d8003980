"""How often the model is right, without labels.

The calibrated posteriors claim a part of the window as rightly called. What that claim misses in each
class is known from the reference, so under label shift the shares put it right.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.cuts import Cuts


class Accuracy(NamedTuple):
    overall: Floats  # by window
    rates: Floats  # (2, windows, classes): precision and recall. NaN with not half a record to divide by


def claimed_hits(calibrated: Floats, top: Ints, cuts: Cuts) -> Floats:
    """By window and class, the part of the records that is called that class and, by the posteriors, is."""
    classes, records = calibrated.shape
    return cuts.histograms(top, classes, calibrated.take(top * records + np.arange(records)))


def unclaimed_hits(calibrated: Floats, top: Ints, labels: Ints) -> Floats:
    """[j, k]: among the reference's rows of class k, the true hits of class j less the claimed ones."""
    rows, by_class = np.argsort(labels, kind="stable"), Cuts(np.bincount(labels).tolist())
    hits = np.diag(by_class.histograms(top[rows], len(calibrated)).diagonal())
    return hits - claimed_hits(calibrated.take(rows, axis=1), top[rows], by_class).T


def implied_accuracy(hits: Floats, predicted: Floats, shares: Floats, records: Floats) -> Accuracy:
    """From `hits`: by window and class, the part of the window that is called that class and is."""
    possible, wholes = np.minimum(np.maximum(hits, 0), predicted), np.array([predicted, shares])
    rates = np.minimum(possible / np.where(wholes > 0.5 / records, wholes, np.nan), 1)
    return Accuracy(np.minimum(possible.sum(axis=1), 1), rates)
