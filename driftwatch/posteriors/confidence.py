"""A predicted class with the model's confidence in it, as PyCaret and language models give it."""

import numpy as np

from driftwatch.arrays import Floats, Ints

PYCARET_NAMES = {"prediction": "prediction_label", "confidence": "prediction_score"}
# Below this many rows, confidences may by chance look like one score cut at a threshold.
_ENOUGH_ROWS = 50
_ROWS_KEPT = 1000


def with_confidence(predicted: Ints, confidence: Floats, n_classes: int) -> Floats:
    """Probabilities (classes, records). What is left of each confidence goes evenly to the other classes."""
    if n_classes > 2:  # the class that was named stays on top, however little is claimed for it
        confidence = np.where(confidence >= 0, np.maximum(confidence, 1.001 / n_classes), confidence)
    is_predicted = predicted == np.arange(n_classes)[:, None]
    return np.where(is_predicted, confidence, (1 - confidence) / (n_classes - 1))


class ScoreMeaning:
    """Finds out whether the score beside one of two predicted classes is its confidence, as rows come."""

    def __init__(self, if_in_doubt: bool = True) -> None:
        self.settled: bool | None = None
        self._if_in_doubt = if_in_doubt
        self._predicted: Ints = np.empty(0, np.intp)
        self._score: Floats = np.empty(0)

    def is_confidence(self, predicted: Ints, score: Floats) -> bool:
        """A negative number stands for no predicted class."""
        if self.settled is not None:
            return self.settled
        known = (predicted >= 0) & np.isfinite(score)
        predicted, score = np.append(self._predicted, predicted[known]), np.append(self._score, score[known])
        verdict = _is_confidence(predicted, score) if len(score) else False
        self._predicted, self._score = predicted[-_ROWS_KEPT:], score[-_ROWS_KEPT:]
        if len(score) < _ENOUGH_ROWS:
            return self._if_in_doubt if verdict is None else verdict
        self.settled = verdict
        # High scores for one class alone are its confidence, which for the positive class is no change.
        return (self._if_in_doubt or not np.ptp(predicted)) if verdict is None else verdict


def _is_confidence(predicted: Ints, score: Floats) -> bool | None:
    """None if the rows cannot say.

    One class's probability is low where the other class is predicted, and a threshold on it gives the
    predictions. A confidence is high for both.
    """
    sides = [side for side in (score[predicted == k] for k in (0, 1)) if len(side)]
    if any(np.quantile(side, 0.25) < 0.5 for side in sides):
        return False
    if len(sides) < 2:
        return None
    if max(side.min() for side in sides) < min(side.max() for side in sides):
        return True
    return False if min(map(len, sides)) >= _ENOUGH_ROWS else None
