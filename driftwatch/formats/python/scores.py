"""The scores that a `Monitor` is given: read by name, checked, and cut down as its reference's are."""

from typing import Any

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import harden
from driftwatch.errors import InputError
from driftwatch.formats.sanity.first_records import FirstRecords
from driftwatch.posteriors.confidence import with_confidence
from driftwatch.posteriors.frames import FrameReader
from driftwatch.posteriors.sanity import Misreading, misreading


class PythonScores:
    """All scores come out as (classes, records), in an array of their own."""

    def __init__(self, reference: Any, classes: list[str], *, order_is_given: bool) -> None:
        self._classes, self._reader = classes, FrameReader(classes, order_is_given=order_is_given)
        self.reference = np.array(self._reader.reference(reference).T, order="C")
        self._form = self._reader.form
        self._first_records: FirstRecords | None = None

    @property
    def are_predicted_classes(self) -> bool:
        return self._form == "prediction"

    def start_checking(self, labels: Ints) -> None:
        """Check the reference against its labels, and from now on the first records against it."""
        if found := misreading(self.reference, labels, self._classes):
            raise self._refusal(found)
        self._first_records = FirstRecords(self.reference, labels, self._classes)

    def read(self, given: Any) -> Floats:
        scores = np.array(self._reader.read(given).T, order="C")
        return scores if self._reader.form == self._form else self._like_the_reference(scores)

    def sure_to_pass(self, records: int) -> int:
        """How many of that many next records `check` cannot refuse."""
        return min(records, self._first_records.room) if self._first_records else records

    def check(self, scores: Floats, labels: Ints | None) -> None:
        if self._first_records is None:
            return
        if found := self._first_records.check(scores, labels, self._reader.predicted):
            raise self._refusal(found)
        if self._first_records.passed:
            self._first_records = None

    def _like_the_reference(self, scores: Floats) -> Floats:
        if self._form == "prediction":
            return harden(scores)
        if self._reader.form == "prediction":
            raise InputError("these are predicted classes; give the reference as predicted classes too")
        if len(scores) > 2 and self._form == "confidence":
            return with_confidence(scores.argmax(axis=0), scores.max(axis=0), len(scores))
        if len(scores) > 2 and self._reader.form == "confidence":
            raise InputError(
                "these are top classes alone; give the reference as prediction and confidence too"
            )
        return scores

    def _refusal(self, found: Misreading) -> InputError:
        return InputError(
            f"{self._reader.refusal(found)}. If they are right as they are, pass sanity_check=False"
        )
