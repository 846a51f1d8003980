"""Which records of a window to have labelled.

A label says most where the model is least sure: the variance of a weighted mean is least if each chance is
in proportion to its record's standard deviation, here sqrt(sum of p (1 - p) over classes). That is Neyman's
allocation. Part of the chances is spread evenly, so a model that is confidently wrong is found out too.

The window is cut, in the order of its records, into stretches of equal total chance, and one record is
drawn from each. So there are exactly N picks, they cover the window's time, and each chance is known.
"""

from hashlib import shake_128
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints, Texts
from driftwatch.engine.batch import NO_LABEL
from driftwatch.engine.labels.reading import ScoredWindow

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

    def answer(self, places: Ints | slice, labels: Ints) -> None:
        self.labels[places] = labels
        is_missing, self.unanswered = self.labels == NO_LABEL, 0.0
        if np.count_nonzero(is_missing):
            weights = 1 / self.chances
            self.unanswered = float(weights[is_missing].sum() / weights.sum())


def pick(count: int, scored: ScoredWindow, eligible: Ints | None = None) -> Picks:
    """The picks depend only on the window's number and its records, so no batching or restart moves them."""
    variances, records = scored.variances, len(scored.top)
    if eligible is not None:
        variances = variances[:, eligible]
    # A class counts by the inverse of its own error, or a rare one would get no picks.
    worth = np.sqrt((scored.reading.spread**-0.5).dot(variances))
    draws = _uniform(scored.window, min(count, len(worth)))
    rows, chances = _one_from_each_stretch(_chances(worth, count), draws)
    variance = variances.dot(1 / chances - 1) / records**2
    chances, rows = chances[rows], rows if eligible is None else eligible[rows]
    posteriors = scored.posteriors.take(rows, axis=1)
    return Picks(rows, chances, posteriors, scored.top[rows], variance, np.full(len(rows), NO_LABEL))


def _chances(worth: Floats, count: int) -> Floats:
    """They sum to `count`, and none is over 1."""
    if count >= len(worth):
        return np.ones(len(worth))
    chances = worth * ((1 - EVEN_PART) * count / worth.sum())
    chances += EVEN_PART * count / len(worth)
    while chances.max() > 1:
        certain = chances >= 1
        chances *= (count - np.count_nonzero(certain)) / chances[~certain].sum()
        chances[certain] = 1
    return chances


def _one_from_each_stretch(wanted: Floats, draws: Floats) -> tuple[Ints, Floats]:
    """The rows drawn, and every record's exact chance, which is near the one `wanted`."""
    ends, order = wanted.cumsum(), np.arange(len(draws) + 1)
    edges = (ends - wanted / 2).searchsorted(order)
    # Rounding must leave no stretch empty.
    edges = np.minimum(np.maximum.accumulate(edges - order), len(wanted) - len(draws)) + order
    first, after = edges[:-1], edges[1:]
    totals = np.add.reduceat(wanted, first)
    rows = np.maximum(ends.searchsorted(ends[after - 1] - draws * totals), first)
    return rows, wanted / totals.repeat(after - first)


def _uniform(window: int, count: int) -> Floats:
    """From a hash, since numpy's generators may change between its releases."""
    return np.frombuffer(shake_128(window.to_bytes(8)).digest(4 * count), "<u4") / 2**32
