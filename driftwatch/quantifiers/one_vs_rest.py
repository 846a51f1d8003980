"""Turn a method for two classes into one for many (Forman, 2008).

shares_k = s_k / sum(s),  where s_k is the estimate for class k against the rest
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.quantifiers.fitted import top_class_shares


def positive_classes(n_classes: int) -> range:
    """The classes that get a problem of their own. Two classes need only one."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def positive_scores(posteriors: Floats) -> Floats:
    """A new array with one row of scores for each problem."""
    return np.array(posteriors.T[positive_classes(posteriors.shape[1]).start :], np.float64, order="C")


def combine(positive_shares: Floats, posteriors: Floats) -> Floats:
    """Shares that sum to 1. If every problem found its class absent, the top classes are counted."""
    if len(positive_shares) == 1:
        return np.array([1 - positive_shares[0], positive_shares[0]])
    total = positive_shares.sum()
    return positive_shares / total if total > 0 else top_class_shares(posteriors)
