"""What the scores alone said of a window: the starting point that labels correct."""

from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.interval import Z
from driftwatch.engine.estimate.records import WindowRecords

# A window's *figures* are an array of two rows, with a column for each class.
SHARES = 0
HITS = 1  # the part of the window that is called that class, and is
LEAST_VARIANCE = 1e-6  # of a label: no record is as certain as a posterior of 0 or 1 says
_SMALLEST_SCALE = 0.002  # squared; so that a class which the scores never show can still be learnt


class Headline(NamedTuple):
    """What a report says of each class."""

    shares: list[float]
    lower: list[float]
    upper: list[float]
    hits: list[float]


class Terms(NamedTuple):
    """Arrays go by class. What is *claimed* is so if the calibrated posteriors are right."""

    estimated: Floats  # figures, as they are reported without labels
    claimed: Floats  # figures
    expected: Floats  # the shares that the window was compared with
    spread: Floats  # the mean of p (1 - p): the variance of a label, given its record's scores


class ClassTerms(NamedTuple):
    """Of one class. For the few values of one window, plain floats are faster than numpy."""

    share: float  # as it is reported without labels
    hits: float
    claimed_share: float
    claimed_hits: float
    doubt: float  # the variance that the interval without labels stands for
    by_chance: float  # the variance of the true share, given the records' scores
    scale: float  # the standard deviation of a label, whatever its scores
    moves: tuple[float, float]  # in units of `scale`: the claimed share less the baseline, and less `share`

    def leaning(self, lean: float) -> tuple[float, float]:
        """The share and the hits, moved this part of the way to what is claimed."""
        share, hits, claimed_share, claimed_hits = self[:4]
        return share + lean * (claimed_share - share), hits + lean * (claimed_hits - hits)


class Reading(Struct, dict=True):
    """What is kept of a window while it waits for labels. Most never get any, so it is one small array."""

    window: int
    records: int
    drifting: float  # as in `Estimate`
    # Its rows: the estimated figures, the claimed ones, the posteriors' mean square, the interval's two
    # ends, the expected shares and the baseline.
    table: Floats

    @cached_property
    def terms(self) -> Terms:
        rows = self.table.astype(float)
        claimed, squares, expected = rows[2:4], rows[4], rows[7]
        return Terms(rows[:2], claimed, expected, claimed[SHARES] - squares + LEAST_VARIANCE)

    def by_class(self) -> list[ClassTerms]:
        classes = []
        for column, spread in zip(self.table.T.tolist(), self.terms.spread.tolist()):
            share, hits, claimed, claimed_hits, _, lower, upper, _, baseline = column
            middle, error = (share + claimed) / 2, (upper - lower) / (2 * Z)
            scale = sqrt(middle - middle * middle + _SMALLEST_SCALE)
            moves = (claimed - baseline) / scale, (claimed - share) / scale
            doubts = error * error, spread / self.records
            classes.append(ClassTerms(share, hits, claimed, claimed_hits, *doubts, scale, moves))
        return classes


class ScoredWindow(Struct, dict=True):
    """A window as it closes. Nothing more is worked out unless there are labels, or may be."""

    window: int
    records: WindowRecords
    to_baseline: (
        Floats | None
    )  # by class, the baseline over the reference's shares; None if they are the same
    estimate: Headline  # by the scores alone
    drifting: float
    expected: Floats
    baseline: Floats
    methods: Floats  # the shares by each of scoring.METHODS

    @cached_property
    def top(self) -> Ints:
        return self.records.top

    @cached_property
    def posteriors(self) -> Floats:
        """(classes, records)."""
        calibrated = self.records.calibrated
        if self.to_baseline is None:
            return calibrated
        weighted = calibrated * self.to_baseline[:, None]
        weighted /= self.to_baseline.dot(calibrated)
        return weighted

    @cached_property
    def confidence(self) -> Floats:
        """Each record's posterior of its top class."""
        records = len(self.top)
        return self.posteriors.take(self.top * records + np.arange(records))

    @cached_property
    def reading(self) -> Reading:
        (shares, lower, upper, hits), posteriors, records = self.estimate, self.posteriors, len(self.top)
        claimed_hits = np.bincount(self.top, self.confidence, len(shares))
        sums = posteriors.sum(axis=1), claimed_hits, np.vecdot(posteriors, posteriors)
        table = np.array([shares, hits, *sums, lower, upper, self.expected, self.baseline], np.float32)
        table[2:5] /= records
        return Reading(self.window, records, self.drifting, table)
