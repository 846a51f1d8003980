"""The directions in which the shares can move, each with how well the scores show such a move.

Let M[:, k] be the mean posterior of class k, and B = diag(baseline). For calibrated posteriors
B^(-1/2) M B^(1/2) is symmetric. Its eigenvectors, but for the baseline's own, are the axes. Along each:

- a label shift of size a moves the mean posterior by λ a, where the eigenvalue λ is in (0, 1);
- sampling n records moves the true shares with variance 1 / n, and the unmixed mean with 1 / (n λ).

So the axes can be treated one by one, and a variance on them reads as "one over so many records".
"""

import numpy as np

from driftwatch.arrays import Floats

# A direction that the scores show less than this is noise, and dividing by it would only amplify that.
_LEAST_SENSITIVITY = 0.001
# Under this λ (with two even classes, an AUC of about 0.8) a model is weak: a small move of its scores
# reads as a large one of the shares, so it must show more before that is believed.
WEAK = 0.3


class Axes:
    def __init__(self, mean_posteriors: Floats, shares: Floats) -> None:
        roots = np.sqrt(shares / shares.sum())
        scaled = mean_posteriors * roots / roots[:, None]
        own = np.outer(roots, roots)
        others = np.eye(len(roots)) - own
        # The baseline's own direction gets the eigenvalue 2, which sorts it last.
        values, vectors = np.linalg.eigh(others @ (scaled + scaled.T) @ others / 2 + 2 * own)
        self.sensitivity: Floats = values[:-1].clip(_LEAST_SENSITIVITY, 1 - 1e-6)  # λ
        self.from_classes: Floats = vectors[:, :-1].T / roots  # (axes, classes)
        self.to_classes: Floats = vectors[:, :-1] * roots[:, None]  # (classes, axes)


def strength(sensitivity: Floats) -> Floats:
    """1, or less where the model is weak."""
    return np.minimum(1, sensitivity / WEAK) ** 2
