"""The interval of one sample by itself, for the library's quantifiers."""

from typing import Literal

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import Batch
from driftwatch.engine.estimate.departure import DriftMemory
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings


class SampleIntervals:
    """What the first window of a `Monitor` on the same reference would report."""

    def __init__(
        self, posteriors: Floats, labels: Ints, classes: list[str], assume: Literal["any", "label-shift"]
    ) -> None:
        rows = Batch(_class_major(posteriors), labels=labels)
        are_predicted_classes = bool((rows.scores.max(axis=0) == 1).all())
        settings = Settings.model_validate(
            {"assume": assume, "quantifier": "acc" if are_predicted_classes else "emq"}
        )
        self._fitted = FittedReference(Reference.of(classes, rows, None, None), settings)

    def of(self, posteriors: Floats) -> tuple[Floats, Floats]:
        fitted = self._fitted
        window = fitted.estimator.read_each([_class_major(posteriors)])
        estimate = fitted.estimate(DriftMemory.fresh(len(fitted.baseline)), window, fitted.steady)
        return estimate.lower[0], estimate.upper[0]


def _class_major(posteriors: Floats) -> Floats:
    return np.ascontiguousarray(posteriors.T, np.float64)
