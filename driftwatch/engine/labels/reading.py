"""What the scores alone said of a window: the starting point that labels correct."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.accuracy import claimed_hits
from driftwatch.engine.estimate.interval import Z

# A window's *figures* are an array of two rows, with a column for each class.
SHARES = 0
HITS = 1  # the part of the window that is called that class, and is
_LEAST_VARIANCE = 1e-6  # of a label: no record is as certain as a posterior of 0 or 1 says


class Headline(NamedTuple):
    """What a report says of each class."""

    shares: Floats
    lower: Floats
    upper: Floats
    hits: Floats


class Reading(Struct, gc=False):
    """What is kept of a window while it waits for labels."""

    window: int
    records: int
    estimated: Floats  # figures, as they are reported without labels
    claimed: Floats  # figures, if the calibrated posteriors are right
    doubt: Floats  # by class, the variance that the interval without labels stands for
    spread: Floats  # by class, the mean of p (1 - p): the variance of a label, given its record's scores
    expected: Floats  # the shares that the window was compared with


class ScoredWindow(Struct, dict=True):
    """A window as it closes. Nothing more is worked out unless there are labels, or may be."""

    window: int
    calibrated: Floats  # (classes, records), for the reference's shares
    to_baseline: Floats  # by class, the baseline over those shares
    top: Ints
    estimate: Headline
    expected: Floats

    @cached_property
    def posteriors(self) -> Floats:
        """(classes, records)."""
        weighted = self.calibrated * self.to_baseline[:, None]
        weighted /= self.to_baseline.dot(self.calibrated)
        return weighted

    @cached_property
    def variances(self) -> Floats:
        """(classes, records): the variance of whether each record is of each class."""
        variances = self.posteriors - self.posteriors * self.posteriors
        variances += _LEAST_VARIANCE
        return variances

    @cached_property
    def reading(self) -> Reading:
        estimate, records = self.estimate, len(self.top)
        return Reading(
            self.window,
            records,
            np.array([estimate.shares, estimate.hits]),
            np.array([self.posteriors.sum(axis=1) / records, claimed_hits(self.posteriors, self.top)]),
            np.square((estimate.upper - estimate.lower) / (2 * Z)),
            self.variances.sum(axis=1) / records,
            self.expected,
        )
