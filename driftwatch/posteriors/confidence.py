"""A predicted class with the model's confidence in it, as PyCaret and language models give it."""

import numpy as np

from driftwatch.arrays import Floats, Ints

# Below this many rows, confidences may by chance look like one score cut at a threshold.
_ENOUGH_ROWS = 50


def with_confidence(predicted: Ints, confidence: Floats, n_classes: int) -> Floats:
    """Probabilities (classes, records). What is left of each confidence goes evenly to the other classes."""
    if n_classes > 2:  # the class that was named stays on top, however little is claimed for it
        confidence = np.where(confidence >= 0, np.maximum(confidence, 1.001 / n_classes), confidence)
    is_predicted = predicted == np.arange(n_classes)[:, None]
    return np.where(is_predicted, confidence, (1 - confidence) / (n_classes - 1))


def is_confidence(predicted: Ints, score: Floats) -> bool | None:
    """Whether the score beside one of two predicted classes is its confidence. None if the rows cannot say.

    One class's probability is low where the other class is predicted, and a threshold on it gives the
    predictions. A confidence is high for both.
    """
    sides = [side for side in (score[(predicted == k) & np.isfinite(score)] for k in (0, 1)) if len(side)]
    if any(np.median(side) < 0.5 for side in sides):
        return False
    if len(sides) < 2:
        return None
    if max(side.min() for side in sides) < min(side.max() for side in sides):
        return True
    return False if min(map(len, sides)) >= _ENOUGH_ROWS else None
