"""Records that `Monitor` is given one at a time, gathered in lists until one of them could close a window.

Making arrays costs as much for one record as for hundreds. Only records that are plainly good are
gathered, so any other is still read, or refused, in the call that brought it.
"""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.windowing.windower import Room
from driftwatch.formats.values.columns import plain_numbers
from driftwatch.posteriors.classes import ClassIndex
from driftwatch.posteriors.probabilities import record_check


class Fields(NamedTuple):
    """`Monitor.update`'s keywords."""

    timestamps: Any = None
    labels: Any = None
    ids: Any = None
    segments: Any = None
    versions: Any = None


class SingleRecords:
    def __init__(self, classes: ClassIndex) -> None:
        self._index, self._classes = classes, len(classes)
        self._are_probabilities = record_check(len(classes))
        self._room, self._left, self._is_one_score = Room(), 0, False
        self._scores: list[Any] = []  # flat
        self._fields: dict[str, list[Any]] = {}

    def expect(self, posteriors: Any, fields: Fields | None, room: Room) -> None:
        """From now on, gather records that come in the same form as this one, which was read well."""
        self._room, self._left, self._is_one_score = room, room.records, type(_only(posteriors)) is float
        self._fields = {name: [] for name, given in zip(Fields._fields, fields or ()) if given is not None}

    def gather(self, posteriors: Any, fields: Fields | None) -> bool:
        """Whether this call's records were taken."""
        if self._left <= 0:
            return False
        row = _only(posteriors)
        if self._is_one_score:
            if not (type(row) is float and 0 <= row <= 1):
                return False
            row = (row,)
        elif not self._are_probabilities(row):
            return False
        if (fields or self._fields) and not self._gather_fields(fields or Fields()):
            return False
        self._scores += row
        self._left -= 1
        return True

    def take(self) -> tuple[Floats, Fields] | None:
        """All that is gathered, as one call's arguments. No more is gathered until `expect`."""
        scores, fields = self._scores, self._fields
        self._scores, self._fields, self._left = [], {}, 0
        if not scores:
            return None
        if (flat := plain_numbers(scores)) is None:
            flat = np.array(scores, np.float64)
        return flat if self._is_one_score else flat.reshape(-1, self._classes), Fields(**fields)

    def _gather_fields(self, fields: Fields) -> bool:
        values = []
        for name, given in zip(Fields._fields, fields):
            if given is not None:
                if name not in self._fields or (value := self._value(name, _only(given))) is None:
                    return False
                values.append(value)
        if len(values) != len(self._fields):
            return False
        for column, value in zip(self._fields.values(), values):
            column.append(value)
        return True

    def _value(self, name: str, value: Any) -> Any:
        """None unless it is sure to be read well."""
        if name == "timestamps":
            seconds = value.timestamp() if type(value) is datetime and value.tzinfo else value
            is_number = type(seconds) is float or type(seconds) is int
            return seconds if is_number and self._room.earliest <= seconds < self._room.latest else None
        if type(value) is not str and type(value) is not int:
            return None
        return value if name != "labels" or self._index.find(value) is not None else None


def _only(given: Any) -> Any:
    """The one element of a list or an array, in Python's own types. None if it is anything else."""
    if type(given) is np.ndarray:
        return given.tolist()[0] if given.ndim and len(given) == 1 and given.dtype.kind != "M" else None
    return given[0] if type(given) is list and len(given) == 1 else None
