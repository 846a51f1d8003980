"""Which records of a window to have labelled.

A label says most where the model is least sure: the variance of a weighted mean is least if each chance is
in proportion to its record's standard deviation, here sqrt(sum of p (1 - p) over classes). That is Neyman's
allocation. Part of the chances is spread evenly, so a model that is confidently wrong is found out too.

The chances are laid end to end in the order of the records, and picks fall at steps of 1 from a random
start (systematic sampling). So there are exactly N, they cover the window's time, and each chance is known.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from xxhash import xxh32_intdigest

from driftwatch.arrays import Floats, Ints, Texts
from driftwatch.engine.batch import NO_LABEL
from driftwatch.engine.labels.reading import LEAST_VARIANCE, ScoredWindow

EVEN_PART = 0.4  # so no label weighs more than 2.5 of a uniform sample's


class WantedLabels(NamedTuple):
    """The picks of one window that still want a label."""

    window: int
    id_texts: Texts
    times: Floats | None


class Picks(Struct, gc=False):
    rows: Ints
    chances: Floats
    posteriors: Floats  # (classes, picks)
    top: Ints
    variance: Floats  # by class, of the weighted mean of their labels, if the posteriors are right
    labels: Ints  # NO_LABEL until it has come
    unanswered: float = 1.0  # the part of the window that the picks with no label stand for
    id_texts: Texts | None = None
    times: Floats | None = None

    def answer(self, places: Ints, labels: Ints) -> None:
        self.labels[places] = labels
        is_missing, self.unanswered = self.labels == NO_LABEL, 0.0
        if np.count_nonzero(is_missing):
            weights = 1 / self.chances
            self.unanswered = float(weights[is_missing].sum() / weights.sum())


def pick(count: int, scored: ScoredWindow, eligible: Ints | None = None) -> Picks:
    """The picks depend only on the window's number and its records, so no batching or restart moves them."""
    posteriors = scored.posteriors if eligible is None else scored.posteriors[:, eligible]
    variances = label_variances(posteriors)
    chances = chances_of_picks(count, variances, scored.reading.terms.spread)
    ends, count = chances.cumsum(), min(count, len(chances))
    rows = ends.searchsorted((np.arange(count) + _uniform(scored.window)) * (ends[-1] / count))
    variance = variances.dot(1 / chances - 1) / len(scored.top) ** 2
    chances, posteriors = chances[rows], posteriors.take(rows, axis=1)
    rows = rows if eligible is None else eligible[rows].astype(np.int64)
    return Picks(rows, chances, posteriors, scored.top[rows], variance, np.full(count, NO_LABEL))


def label_variances(posteriors: Floats) -> Floats:
    """(classes, records): the variance of whether each record is of each class."""
    variances = (1 - posteriors) * posteriors
    variances += LEAST_VARIANCE
    return variances


def chances_of_picks(count: float, variances: Floats, spread: Floats) -> Floats:
    """They sum to `count`, and none is over 1. `spread` is the mean of the `label_variances`."""
    if count >= (records := variances.shape[1]):
        return np.ones(records)
    # A class counts by the inverse of its own error, or a rare one would get no picks.
    chances = np.sqrt((spread**-0.5).dot(variances))
    chances *= (1 - EVEN_PART) * count / chances.sum()
    chances += EVEN_PART * count / records
    while chances.max() > 1:
        certain = chances >= 1
        chances *= (count - np.count_nonzero(certain)) / chances[~certain].sum()
        chances[certain] = 1
    return chances


def _uniform(window: int) -> float:
    """From a hash, since numpy's generators may change between its releases."""
    return (xxh32_intdigest(window.to_bytes(8)) + 0.5) / 2**32
