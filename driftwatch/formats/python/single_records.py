"""Records that `Monitor` is given one at a time, gathered until one of them could close a window.

Making arrays costs as much for one record as for hundreds. Only records that are plainly good are
gathered, so any other is still read, or refused, in the call that brought it.
"""

import struct
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.windowing.windower import Room
from driftwatch.formats.values.times import TimeReader
from driftwatch.posteriors.classes import ClassIndex
from driftwatch.posteriors.probabilities import record_check

_DOUBLE = np.dtype("<f8")
_pack_score = struct.Struct("<d").pack
_read_time = TimeReader(None).read_one


class Fields(NamedTuple):
    """`Monitor.update`'s keywords."""

    timestamps: Any = None
    labels: Any = None
    ids: Any = None
    segments: Any = None
    versions: Any = None


class SingleRecords:
    def __init__(self, classes: ClassIndex) -> None:
        self._index, self._shape = classes, (1, len(classes))
        self._pack_row = struct.Struct(f"<{len(classes)}d").pack
        self._are_probabilities = record_check(len(classes))
        self._room, self._left, self._is_one_score = Room(), 0, False
        self._scores = bytearray()  # doubles, row after row
        self._fields: dict[str, list[Any]] = {}

    def expect(self, posteriors: Any, fields: Fields | None, room: Room) -> None:
        """From now on, gather records that come in the same form as this one, which was read well."""
        self._room, self._left, self._is_one_score = room, room.records, type(_only(posteriors)) is float
        self._fields = {name: [] for name, given in zip(Fields._fields, fields or ()) if given is not None}

    def gather(self, posteriors: Any, fields: Fields | None) -> bool:
        """Whether this call's records were taken."""
        if self._left <= 0:
            return False
        if self._is_one_score:
            if type(score := _only(posteriors)) is not float or not 0 <= score <= 1:
                return False
            scores = _pack_score(score)
        elif not (scores := self._row_in(posteriors)) or not self._are_probabilities(scores):
            return False
        if (fields or self._fields) and not self._gather_fields(fields or Fields()):
            return False
        self._scores += scores
        self._left -= 1
        return True

    def take(self) -> tuple[Floats, Fields] | None:
        """All that is gathered, as one call's arguments. No more is gathered until `expect`."""
        scores, fields = self._scores, self._fields
        self._scores, self._fields, self._left = bytearray(), {}, 0
        if not scores:
            return None
        flat = np.frombuffer(scores, _DOUBLE)
        return flat if self._is_one_score else flat.reshape(-1, len(self._index)), Fields(**fields)

    def _row_in(self, given: Any) -> bytes:
        """Empty unless it is one row, with a number for each class."""
        if type(given) is np.ndarray and given.shape == self._shape and given.dtype == _DOUBLE:
            return given.tobytes()
        try:
            return self._pack_row(*row) if type(row := _only(given)) is list else b""
        except struct.error:
            return b""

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
            seconds = _read_time(seconds) if type(seconds) is str else seconds
            if type(seconds) is not float and type(seconds) is not int:
                return None
            return seconds if self._room.earliest <= seconds < self._room.latest else None
        if type(value) is not str and type(value) is not int:
            return None
        return value if name != "labels" or self._index.find(value) is not None else None


def _only(given: Any) -> Any:
    """The one element of a list or an array, in Python's own types. None if it is anything else."""
    if type(given) is np.ndarray:
        return given.tolist()[0] if given.ndim and len(given) == 1 and given.dtype.kind != "M" else None
    return given[0] if type(given) is list and len(given) == 1 else None
