"""The class shares that a model's probabilities assume, which its correction weights divide by.

A model that was trained on other shares than the reference's, as after downsampling, is off by a
factor for each class (Saerens, Latinne and Decaestecker, 2002). The factors are fitted by log-loss, so
that with them the reference's probabilities average its true shares.
"""

import numpy as np

from driftwatch.arrays import Floats, Ints

# On the log factors, as from a normal prior of spread 5. It decides only where the scores cannot:
# on a reference with no errors, or with predicted classes alone.
_PENALTY = 1 / 25
_MOST_STEPS = 100
_LONGEST_STEP = 2.0  # Newton overshoots where the probabilities are near 0 or 1


def assumed_shares(scores: Floats, labels: Ints) -> Floats:
    counts = np.bincount(labels, minlength=len(scores))
    log_factors = np.zeros(len(scores))
    is_unsure = scores.max(axis=0) < 1  # no factor moves the others
    scores, wanted = scores[:, is_unsure], np.bincount(labels[is_unsure], minlength=len(scores))
    for _ in range(_MOST_STEPS):
        corrected = scores * np.exp(log_factors)[:, None]
        corrected /= corrected.sum(axis=0)
        totals = corrected.sum(axis=1)
        curvature = np.diag(totals + _PENALTY) - corrected @ corrected.T
        step = np.linalg.solve(curvature, wanted - totals - _PENALTY * log_factors)
        if (length := np.abs(step).max()) < 1e-6:
            break
        log_factors += step * min(1, _LONGEST_STEP / length)
    shares = counts / np.exp(log_factors)
    return shares / shares.sum()
