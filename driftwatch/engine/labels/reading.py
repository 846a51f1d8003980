"""What the scores alone said of a window: the starting point that labels correct."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.interval import Z

# A window's *figures* are an array of two rows, with a column for each class.
SHARES = 0
HITS = 1  # the part of the window that is called that class, and is
LEAST_VARIANCE = 1e-6  # of a label: no record is as certain as a posterior of 0 or 1 says
_SMALLEST_SCALE = 0.002  # squared; so that a class which the scores never show can still be learnt

# The rows of `Reading.table`. What is *claimed* is so if the calibrated posteriors are right.
_ESTIMATED, _ESTIMATED_HITS, _CLAIMED, _CLAIMED_HITS, _SQUARES, _LOWER, _UPPER, _EXPECTED, _BASELINE = np.eye(
    9
)
_TO_TERMS = np.array(
    [
        *(_ESTIMATED, _ESTIMATED_HITS, _CLAIMED, _CLAIMED_HITS),
        *(_CLAIMED - _BASELINE, _CLAIMED - _ESTIMATED, _CLAIMED_HITS - _ESTIMATED_HITS),
        *(_EXPECTED, (_ESTIMATED + _CLAIMED) / 2, (_UPPER - _LOWER) / (2 * Z), _CLAIMED - _SQUARES),
    ]
)


class Headline(NamedTuple):
    """What a report says of each class."""

    shares: Floats
    lower: Floats
    upper: Floats
    hits: Floats


class Terms(NamedTuple):
    """Arrays go by class."""

    estimated: Floats  # figures, as they are reported without labels
    claimed: Floats  # figures
    gap: Floats  # figures: claimed less estimated
    expected: Floats  # the shares that the window was compared with
    doubt: Floats  # the variance that the interval without labels stands for
    spread: Floats  # the mean of p (1 - p): the variance of a label, given its record's scores
    scale: Floats  # the standard deviation of a label, whatever its scores
    moves: Floats  # two rows, in units of `scale`: claimed shares less the baseline, and less the estimate


class Reading(Struct, dict=True):
    """What is kept of a window while it waits for labels. Most never get any, so it is one small array."""

    window: int
    records: int
    drifting: float  # as in `Estimate`
    table: Floats

    @cached_property
    def terms(self) -> Terms:
        rows = _TO_TERMS.dot(self.table)
        share, error = rows[8], rows[9]
        scale, spread = np.sqrt(share - share * share + _SMALLEST_SCALE), rows[10] + LEAST_VARIANCE
        return Terms(rows[:2], rows[2:4], rows[5:7], rows[7], error * error, spread, scale, rows[4:6] / scale)


class ScoredWindow(Struct, dict=True):
    """A window as it closes. Nothing more is worked out unless there are labels, or may be."""

    window: int
    calibrated: Floats  # (classes, records), for the reference's shares
    to_baseline: Floats | None  # by class, the baseline over those shares; None if they are the same
    top: Ints
    estimate: Headline
    drifting: float
    expected: Floats
    baseline: Floats

    @cached_property
    def posteriors(self) -> Floats:
        """(classes, records)."""
        if self.to_baseline is None:
            return self.calibrated
        weighted = self.calibrated * self.to_baseline[:, None]
        weighted /= self.to_baseline.dot(self.calibrated)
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
