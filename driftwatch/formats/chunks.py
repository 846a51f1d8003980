"""What a source delivers, and what can be wrong with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from msgspec import Struct
lazy import pyarrow as pa

from driftwatch.arrays import Floats, Ints

Reason = Literal[
    "invalid_json",
    "invalid_row",
    "invalid_scores",
    "invalid_timestamp",
    "ambiguous_date",
    "missing_scores",
    "not_probabilities",
    "misread",
    "no_timestamp",
    "too_large",
    "tombstone",
    "invalid_label",
    "other_model",
    "no_model",
    "future_timestamp",
    "classes_changed",
    "internal_error",
]
REASONS = tuple(each for each in get_args(Reason) if each != "invalid_label")  # for which a record is dropped


class Fault(NamedTuple):
    reason: Reason  # the label in metrics
    cause: str  # for people


Wanted = Callable[[str], bool]  # which columns to read, where an encoding lets some be left out
Faults = dict[int, Fault]  # by row
Reject = tuple[int, Fault]  # with the number of its message, line or row in the chunk
Schema = Any  # as fastavro has parsed it, None for JSON, or the Fault of every message that names it
Schemas = Mapping[bytes, Schema]  # by the frame that names each


@dataclass
class Messages:
    """Each payload is one JSON record, an array of them, or JSON Lines."""

    payloads: Sequence[bytes | None]
    place: Callable[[int], str]
    # Called only when needed, since they cost something for each message.
    headers: Callable[[int], Mapping[str, str]] | None = None  # with lower-case names
    times: Callable[[], Floats] | None = None
    partitions: Ints | None = None
    offsets: Ints | None = None
    schemas: Schemas = field(default_factory=dict)


class Enclosed(Struct, gc=False):
    """What an envelope held, such as a log's line or a CloudEvent, and what the envelope says of it."""

    origin: int  # the envelope's place in its chunk
    payload: bytes
    time: str | None = None
    headers: Mapping[str, str] | None = None


@dataclass
class Lines:
    """Whole lines of a text file: JSON Lines, or a delimited table."""

    data: bytes
    head: bytes  # the file's first lines, which say what kind it is
    name: str
    first_line: int  # from 1
    unit: str = "line"
    begins_with_head: bool = True  # the file does, unless `head` is a table's header from elsewhere

    @classmethod
    def of_json(cls, documents: Sequence[bytes], name: str, first: int, unit: str) -> Lines:
        """Documents that were not lines in their file."""
        data = b"\n".join([*documents, b""])
        return cls(data, b"{}\n" + data[:4096], name, first, unit)

    @cached_property
    def newlines(self) -> int:
        return count_of(b"\n", self.data)

    @property
    def count(self) -> int:
        return self.newlines + (not self.data.endswith(b"\n"))

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {self.first_line + line}"


def count_of(byte: bytes, data: bytes, end: int | None = None) -> int:
    """Several times faster than bytes.count."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8)[:end] == ord(byte)))


def holds(data: bytes, word: bytes) -> bool:
    """A single byte is found many times faster than a word, and most data lacks one of a word's."""
    return all(map(data.__contains__, word)) and word in data


@dataclass
class Columns:
    """Rows of a file that brings its own schema, such as Parquet."""

    table: pa.Table  # only the columns that are needed
    all_names: list[str]
    name: str
    first_row: int  # from 1

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.first_row + row}"


@dataclass
class Unreadable:
    """Something that the source itself had to skip."""

    where: str
    fault: Fault

    def place(self, _: int) -> str:
        return self.where


Chunk = Messages | Lines | Columns | Unreadable
