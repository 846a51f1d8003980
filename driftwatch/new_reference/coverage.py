"""Whether labels cover a log's scores evenly.

Labels that come from reviews, or that blocked records never get, depend on the score. For each class and
each of some cuts through its scores, Fisher's exact test (1935) compares how often the records on either
side have a label. A difference counts if it is both certain and large.
"""

import numpy as np
from scipy.stats import hypergeom

from driftwatch.arrays import Floats
from driftwatch.verdicts.wording import named, percent

_CUTS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99])
_BY_CHANCE = 0.001  # how often even labels may be refused, over all cuts
_UNEVEN = 1.1  # a ratio under this moves no baseline by half its default tolerance


def unevenness(classes: list[str], labelled: Floats, unlabelled: Floats, weight: float) -> str | None:
    """The plainest case, in words. An unlabelled row counts `weight` times as much as a labelled one."""
    if not unlabelled.size:
        return None
    with_label, without = labelled.shape[1], unlabelled.shape[1]
    high_with, high_without = _above_each_cut(labelled), _above_each_cut(unlabelled)
    low_with, low_without = with_label - high_with, without - high_without
    draws = (with_label + without, high_with + high_without, with_label)
    chance = 2 * np.minimum(hypergeom.cdf(high_with, *draws), hypergeom.sf(high_with - 1, *draws))
    with np.errstate(divide="ignore", invalid="ignore"):
        high, low = (
            high_with / (high_with + weight * high_without),
            low_with / (low_with + weight * low_without),
        )
    is_large = np.maximum(high, low) > _UNEVEN * np.minimum(high, low)
    if not (is_uneven := is_large & (chance < _BY_CHANCE / chance.size)).any():
        return None
    # Of two sides that mirror each other, the one that is named holds the fewer records.
    contrast = np.abs(high - low) / (high + low) + 1e-9 * (high_with + high_without < low_with + low_without)
    surest = is_uneven & (chance <= max(chance[is_uneven].min(), 1e-12))
    k, cut = divmod(int(np.argmax(np.where(surest, contrast, -1))), chance.shape[1])
    return (
        f"{percent(high[k, cut])} of the records that score over {_CUTS[cut]:g} for {named(classes[k])} "
        f"have a label, and {percent(low[k, cut])} of the others"
    )


def _above_each_cut(scores: Floats) -> Floats:
    return np.array([len(row) - np.sort(row).searchsorted(_CUTS, "right") for row in scores])
