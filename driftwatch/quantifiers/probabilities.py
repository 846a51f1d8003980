"""The one check of scores, for a stream's records, `Monitor` and the quantifiers alike."""

import numpy as np

from driftwatch.arrays import Bools, Floats

_LEAST = -1e-6  # 1 - p can fall just below 0 in single precision


def as_probabilities(scores: Floats) -> tuple[Floats, Bools]:
    """Scores (classes, records) scaled to sum to 1, and for each record whether it held probabilities."""
    with np.errstate(all="ignore"):
        totals = scores.sum(axis=0)
        scaled = np.maximum(scores, 0) / totals
    # Each probability may be rounded to two places.
    tolerance = min(0.2, 0.011 + 0.005 * len(scores))
    return scaled, (np.abs(totals - 1) <= tolerance) & (scores.min(axis=0) >= _LEAST)
