"""Records that `Monitor` is given one at a time, gathered in lists until one of them could close a window.

Making arrays costs as much for one record as for hundreds. Only records that are plainly good are
gathered, so any other is still read, or refused, in the call that brought it.
"""

from datetime import datetime
from typing import Any

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.windowing.windower import Room
from driftwatch.formats.classes import ClassIndex
from driftwatch.posteriors.probabilities import are_probabilities

Fields = dict[str, Any]  # by `Monitor.update`'s keyword; None where it was not given


class SingleRecords:
    def __init__(self, classes: ClassIndex) -> None:
        self._index, self._classes = classes, len(classes)
        self._room, self._is_one_score = Room(), False
        self._scores: list[Any] = []
        self._fields: dict[str, list[Any]] = {}

    def expect(self, posteriors: Any, fields: Fields, room: Room) -> None:
        """From now on, gather records that come in the same form as this one, which was read well."""
        row = _only(posteriors)
        self._is_one_score = type(row) is float
        self._fields = {name: [] for name, given in fields.items() if given is not None}
        self._room = room if self._is_plain(row) else Room()

    def gather(self, posteriors: Any, fields: Fields) -> bool:
        """Whether this call's records were taken."""
        if len(self._scores) >= self._room.records or not self._is_plain(row := _only(posteriors)):
            return False
        values = []
        for name, given in fields.items():
            if given is not None:
                if name not in self._fields or (value := self._value(name, _only(given))) is None:
                    return False
                values.append(value)
        if len(values) != len(self._fields):
            return False
        if values:
            for column, value in zip(self._fields.values(), values, strict=True):
                column.append(value)
        self._scores.append(row if self._is_one_score else tuple(row))  # the caller may reuse its list
        return True

    def take(self) -> tuple[Floats, Fields] | None:
        """All that is gathered, as one call's arguments. No more is gathered until `expect`."""
        taken = (np.array(self._scores, np.float64), self._fields) if self._scores else None
        self._scores, self._fields, self._room = [], {}, Room()
        return taken

    def _is_plain(self, row: Any) -> bool:
        if self._is_one_score:
            return type(row) is float and 0 <= row <= 1
        return type(row) is list and len(row) == self._classes and are_probabilities(row)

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
