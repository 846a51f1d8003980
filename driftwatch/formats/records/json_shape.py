"""JSON objects, decoded in just the keys that some fields need.

This is the hot path of every JSON source. Arrow's JSON reader, given a fixed schema, takes two to three
times as long as msgspec does here.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import cache
from typing import Any, Literal

import msgspec
import numpy as np

from driftwatch import limits
from driftwatch.arrays import Floats
from driftwatch.formats.encodings.documents import UNREADABLE, Documents, JsonLines, decode_all
from driftwatch.formats.fields import CLASS_NAMES, OF_FEW_NAMES, FieldMap, steps
from driftwatch.formats.values.cells import dig
from driftwatch.formats.values.columns import filled_from, plain_numbers

_MOST_NAMES = 32  # since each new one costs a second reading of its chunk


class JsonShape:
    def __init__(self, names: dict[str, list[str]]) -> None:
        # A dotted name may be a nested path, or a key with a dot in it.
        self._paths = {
            field: list(dict.fromkeys(path for name in options for path in (steps(name), (name,))))
            for field, options in names.items()
        }
        keys = dict.fromkeys(path[0] for paths in self._paths.values() for path in paths)
        self._numbers = {key: number for number, key in enumerate(keys)}
        if any(character in '"\\' or character < " " for key in keys for character in key):
            self._numbers = {}  # msgspec cannot name these, so records stay plain objects
        # By key, the names seen so far, until there are too many. Decoding one then makes no new string.
        self._names: dict[str, set[str]] = {
            path[0]: set() for field in OF_FEW_NAMES for path in self._paths.get(field, ()) if len(path) == 1
        }
        self._any = _Decoders(self._numbers, absent=frozenset())
        self._usual = self._decoders_without(self._numbers.keys())
        self.decode_one = self._any.decode_one

    @classmethod
    def of(cls, fields: FieldMap, wanted: Iterable[str]) -> JsonShape:
        return cls({field: fields.names(field) for field in wanted})

    def documents(self, payloads: Sequence[Any]) -> Documents:
        if not isinstance(payloads, JsonLines):
            with suppress(*UNREADABLE):  # unless each is one record
                records = self._decoded(lambda decoders: list(map(decoders.decode_one, payloads)))
                return Documents(records, np.arange(len(records)), [])
        return decode_all(payloads, self.decode_one, self._decode_many)

    def _decode_many(self, text: bytes) -> list[Any]:
        """JSON Lines or an array. Raises unless all of it is objects."""
        return self._decoded(lambda decoders: decoders.decode_many(text))

    def _decoded(self, decode: Callable[[_Decoders], list[Any]]) -> list[Any]:
        with suppress(msgspec.ValidationError):
            return decode(self._usual)
        records = decode(self._any)
        absent = {key for key in self._usual.absent if self._values(records, key) is None}
        self._learn_names(records)
        self._usual = self._decoders_without(absent)
        return records

    def _learn_names(self, records: list[Any]) -> None:
        for key, names in list(self._names.items()):
            given = [each for each in self._values(records, key) or () if each is not None]
            if are_names := all(type(each) is str and len(each) <= limits.NAME_LENGTH for each in given):
                names.update(given)
            if not are_names or len(names) > _MOST_NAMES:
                del self._names[key]

    def _decoders_without(self, absent: Set[str]) -> _Decoders:
        """Each key takes time, even if absent. The many for class names matter only beside `proba`."""
        keys = {field: {path[0] for path in paths} for field, paths in self._paths.items()}
        names = keys.pop(CLASS_NAMES, set())
        has_list = not keys.get("proba", set()) <= absent
        ignored = set() if has_list else names.difference(*keys.values())
        return _Decoders(self._numbers, absent, ignored, self._names)

    def absent_from(self, records: list[Any]) -> Set[str]:
        """Keys that are known to be in none of them."""
        return self._usual.absent if set(map(type, records)) == {self._usual.record} else frozenset()

    def column(self, records: list[Any], field: str, absent: Set[str] = frozenset()) -> list[Any] | None:
        found: list[Any] | None = None
        for key, *inner in self._paths.get(field, ()):
            if key not in absent and (column := self._values(records, key)) is not None:
                found = filled_from(found, [dig(value, inner) for value in column] if inner else column)
        return found

    def plain_numbers(self, records: list[Any], fields: list[str], absent: Set[str]) -> Floats | None:
        """(fields, records). None unless each field can be only under one key, and is a number in all."""
        paths = [[path for path in self._paths.get(field, ()) if path[0] not in absent] for field in fields]
        if not self._numbers or any(len(own) != 1 or len(own[0]) != 1 for own in paths):
            return None
        return plain_numbers(_getter(*[self._numbers[key] for [(key,)] in paths])(records), len(fields))

    def _values(self, records: list[Any], key: str) -> list[Any] | None:
        column = (
            _getter(self._numbers[key])(records) if self._numbers else [each.get(key) for each in records]
        )
        return None if not column or (column[0] is None and column.count(None) == len(column)) else column


class _Decoders:
    """They refuse a record with a value for an `absent` key, or one that is not among its key's `names`.

    Most keys are absent, and need no search then.
    """

    def __init__(
        self,
        numbers: dict[str, int],
        absent: Set[str],
        ignored: Set[str] = frozenset(),
        names: Mapping[str, Set[str]] = frozendict(),
    ) -> None:
        self.absent = absent | ignored
        read = {f"key{at}": key for key, at in numbers.items() if key not in ignored}
        kinds: dict[str, Any] = {key: Literal[*own, None] for key, own in names.items()} | dict.fromkeys(
            absent
        )
        fields: list[Any] = [(name, kinds.get(key, Any), None) for name, key in read.items()]
        unread = {f"key{at}": None for key, at in numbers.items() if key in ignored}
        self.record: Any = (
            msgspec.defstruct("record", fields, rename=read, namespace=unread, gc=False) if numbers else dict
        )
        decoder = msgspec.json.Decoder(self.record)
        self.decode_one, self._lines = decoder.decode, decoder.decode_lines
        self._array = msgspec.json.Decoder(list[self.record]).decode  # type: ignore[name-defined]

    def decode_many(self, text: bytes) -> list[Any]:
        return self._array(text) if text.startswith(b"[") else self._lines(text)


@cache
def _getter(*numbers: int) -> Callable[[list[Any]], list[Any]]:
    """Each record's value under one key, or a tuple for several.

    With the attributes spelt out, the interpreter gets them in under half the time of attrgetter.
    """
    values = ", ".join(f"each.key{number:d}" for number in numbers)
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda records: [({values}) for each in records]")
    return getter
