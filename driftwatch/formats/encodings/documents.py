"""JSON payloads to documents, so that one bad record costs one record."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from driftwatch import limits
from driftwatch.arrays import Ints
from driftwatch.formats.chunks import Fault, Lines, Reject, count_of

Decode = Callable[[Any], Any]
plain_record = msgspec.json.Decoder(dict[str, Any]).decode
UNREADABLE = (ValueError, RecursionError, TypeError, msgspec.DecodeError)
# These leave the values as text.
any_json = msgspec.json.Decoder(msgspec.Raw).decode
elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_in_a_row = msgspec.json.Decoder(msgspec.Raw).decode_lines  # which may each span several lines
# Python and TF Serving write NaN bare. The first branch skips strings, even one that is never closed.
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\\n]++|\\.)*+"?)|-?Infinity|-?NaN')
_FIRST_OF_LINES = re.compile(rb"\{[^\n]*\}\r?\n\{")
_TOO_MANY = Fault("too_large", f"more than the limit of {limits.RECORDS_IN_MESSAGE:,} records in one message")
TOO_LARGE = Fault(
    "too_large",
    f"larger than the limit of {limits.BODY_BYTES // limits.MIB} MiB for one JSON text; use JSON Lines",
)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_NOT_TEXT = Fault("invalid_json", "it is binary, not JSON. Protobuf is not read, and Avro needs its schema")
_PYTHON_DICT = Fault("invalid_json", "it is a Python dict, not JSON; write it with json.dumps")
_OPENS = re.compile(rb"\s*[{\[]")
_CELLS = re.compile(rb"[^{\[,;\t]*+[,;\t][^{\[]*+$")
_TABLE_ROW = Fault("invalid_json", "it looks like a row of CSV, which is read only from a file with a header")
_FEW_BYTES = 2 * limits.RECORDS_IN_MESSAGE  # too few to hold too many records


@dataclass
class Documents:
    decoded: list[Any]
    origins: Ints  # the payload that each came from
    rejects: list[Reject]

    def placed(self, origins: Ints) -> Documents:
        """With each payload's place in its chunk, for its number."""
        rejects = [(int(origins[at]), fault) for at, fault in self.rejects]
        return Documents(self.decoded, origins[self.origins], rejects)


class JsonLines(Sequence[bytes]):
    """The lines of a text. It is split only if it cannot be decoded in one call."""

    def __init__(self, lines: Lines) -> None:
        self.data, self._count = lines.data, lines.count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: Any) -> Any:
        return self._lines[at]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._lines)

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.data.split(b"\n")[: self._count]


def decode_all(
    payloads: Sequence[Any], decode: Decode, decode_many: Decode | None = None, splits: int = 2
) -> Documents:
    """Decode each payload, or failing that the elements or lines that it is made of, `splits` deep.

    `decode_many` is a faster way for a text of many documents, which raises unless all of them are good.
    """
    if decode_many and isinstance(payloads, JsonLines) and not payloads.data.startswith(b"["):
        with suppress(*UNREADABLE):
            if len(found := decode_many(payloads.data)) == len(payloads):
                return Documents(found, np.arange(len(found)), [])
    decoded: list[Any] = []
    rejects: list[Reject] = []
    sizes: dict[int, int] = {}  # of the payloads that did not give exactly one document
    remaining, surplus = iter(payloads), 0
    while True:
        try:
            decoded.extend(map(decode, remaining))  # which keeps what it had read before an error
            break
        except UNREADABLE as error:
            index = len(decoded) - surplus
            found, faults = _recover(payloads[index], error, decode, decode_many, splits)
        decoded += found
        rejects += [(index, fault) for fault in faults]
        sizes[index] = len(found)
        surplus += len(found) - 1
        if splits < 2 and len(decoded) + len(rejects) > limits.RECORDS_IN_MESSAGE:
            return Documents([], np.arange(0), [(0, _TOO_MANY)])  # these are the pieces of one message
    origins = np.arange(len(payloads))
    if sizes:
        counts = np.ones(len(payloads), np.intp)
        counts[list(sizes)] = list(sizes.values())
        origins = origins.repeat(counts)
    return Documents(decoded, origins, rejects)


def _recover(
    payload: Any, error: Exception, decode: Decode, decode_many: Decode | None, splits: int
) -> tuple[list[Any], list[Fault]]:
    if payload is None:
        return [], [Fault("tombstone", "the message has no value, or the Redis entry no field 'data'")]
    data = bytes(payload)
    if not data or data.isspace():
        return [], []
    if too_large := _past_a_limit(data):
        return [], [too_large]
    if (
        decode_many
        and splits
        and (len(data) < _FEW_BYTES or count_of(b"{", data) <= limits.RECORDS_IN_MESSAGE)
    ):
        with suppress(*UNREADABLE):
            return decode_many(data), []
    try:
        pieces = _documents(data) if splits else None
        is_json = True
    except UNREADABLE as malformed:
        pieces, is_json = None, False
        if isinstance(error, msgspec.ValidationError):  # `decode` stopped early, at a value that is no record
            error = malformed
    if pieces is None and (mended := _mended(data)) != data:
        pieces, splits = [mended], splits + 1
    elif not is_json and not _OPENS.match(data) and _is_binary(data):
        return [], [_NOT_TEXT]
    elif not is_json and b"\n" in data.strip():
        pieces = data.split(b"\n")
    if pieces is None:
        return [], [_fault(error, data)]
    if len(pieces) > limits.RECORDS_IN_MESSAGE:
        pieces = [each for each in pieces if each not in (b"", b"\r")]
    if len(pieces) > limits.RECORDS_IN_MESSAGE:
        return [], [_TOO_MANY]
    inner = decode_all(pieces, decode, None, splits - 1)
    faults = [fault for _, fault in inner.rejects]
    is_too_many = _TOO_MANY in faults or len(inner.decoded) + len(faults) > limits.RECORDS_IN_MESSAGE
    return ([], [_TOO_MANY]) if is_too_many else (inner.decoded, faults)


def is_whole_json(text: bytes) -> bool:
    """Whether it is objects or arrays, of which the last has been written to its end."""
    try:
        return text[-100:].rstrip().endswith((b"}", b"]")) and bool(_in_a_row(_mended(text)))
    except UNREADABLE:
        return False


def _is_binary(data: bytes) -> bool:
    """Not merely a bad line before good ones."""
    return bool(_BINARY.search(data, 0, 256)) and b'\n{"' not in data


def _past_a_limit(data: bytes) -> Fault | None:
    if len(data) > limits.BODY_BYTES:
        return TOO_LARGE
    most = limits.SCORES_IN_MEMORY // 4  # with more, it is not worth splitting to count them
    return _TOO_MANY if len(data) > most and max(count_of(b",", data), count_of(b"\n", data)) > most else None


def _documents(data: bytes) -> Sequence[Any] | None:
    """The lines of JSON Lines, the elements of an array, or several indented documents."""
    if _FIRST_OF_LINES.match(data):
        return data.split(b"\n")
    if not _OPENS.match(data):
        any_json(data)  # numbers in a row are a table's cells
        return None
    documents = _in_a_row(data)
    if len(documents) > 1:
        return documents
    return elements(data) if data.lstrip().startswith(b"[") else None


def _mended(data: bytes) -> bytes:
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_A_NUMBER.sub(lambda match: match[1] or b"null", data)
    return data.lstrip(BOM_UTF8) if data.startswith(BOM_UTF8) else data


def _fault(error: Exception, data: bytes) -> Fault:
    if data.startswith(b"{'"):
        return _PYTHON_DICT
    if isinstance(error, RecursionError):
        return Fault("too_large", "the JSON is nested too deeply")
    if isinstance(error, msgspec.ValidationError):
        return Fault("missing_scores", f"not a record: {str(error).replace('`', '')}")
    if not _OPENS.match(data) and _CELLS.match(data):
        return _TABLE_ROW
    return Fault("invalid_json", "not UTF-8 text" if isinstance(error, UnicodeError) else str(error))
