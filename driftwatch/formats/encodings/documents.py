"""JSON payloads to documents, so that one bad record costs one record."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from driftwatch import limits
from driftwatch.arrays import Ints
from driftwatch.formats.chunks import Fault, Reject, count_of

Decode = Callable[[Any], Any]
UNREADABLE = (ValueError, RecursionError, TypeError, msgspec.DecodeError)
_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
_in_a_row = msgspec.json.Decoder(msgspec.Raw).decode_lines  # which may each span several lines
# Python and TF Serving write NaN bare. The first branch skips strings, even one that is never closed.
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\\n]++|\\.)*+"?)|-?Infinity|-?NaN')
_FIRST_OF_LINES = re.compile(rb"\{[^\n]*\}\r?\n\{")
_TOO_MANY = Fault("too_large", f"more than the limit of {limits.RECORDS_IN_MESSAGE:,} records in one message")
_BOM = b"\xef\xbb\xbf"


@dataclass
class Documents:
    decoded: list[Any]
    origins: Ints  # the payload that each came from
    rejects: list[Reject]


def decode_all(payloads: Sequence[Any], decode: Decode, splits: int = 2) -> Documents:
    """Decode each payload, or failing that the elements or lines that it is made of, `splits` deep."""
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
            found, faults = _recover(payloads[index], error, decode, splits)
        decoded += found
        rejects += [(index, fault) for fault in faults]
        sizes[index] = len(found)
        surplus += len(found) - 1
    origins = np.arange(len(payloads))
    if sizes:
        counts = np.ones(len(payloads), np.intp)
        counts[list(sizes)] = list(sizes.values())
        origins = origins.repeat(counts)
    return Documents(decoded, origins, rejects)


def _recover(payload: Any, error: Exception, decode: Decode, splits: int) -> tuple[list[Any], list[Fault]]:
    if payload is None:
        return [], [Fault("tombstone", "the message has no value, or the Redis entry no field 'data'")]
    data = bytes(payload)
    if not data or data.isspace():
        return [], []
    if too_large := _past_a_limit(data):
        return [], [too_large]
    try:
        pieces = _documents(data) if splits else None
        is_json = True
    except UNREADABLE:
        pieces, is_json = None, False
    if pieces is None and (mended := _mended(data)) != data:
        pieces, splits = [mended], splits + 1
    elif not is_json and b"\n" in data.strip():
        pieces = data.split(b"\n")
    if pieces is None:
        return [], [_fault(error)]
    if len(pieces) > limits.RECORDS_IN_MESSAGE:
        return [], [_TOO_MANY]
    inner = decode_all(pieces, decode, splits - 1)
    return inner.decoded, [fault for _, fault in inner.rejects]


def _past_a_limit(data: bytes) -> Fault | None:
    if len(data) > limits.BODY_BYTES:
        limit = f"{limits.BODY_BYTES // limits.MIB} MiB"
        return Fault("too_large", f"larger than the limit of {limit} for one JSON text; use JSON Lines")
    most = limits.SCORES_IN_MEMORY // 4  # with more, it is not worth splitting to count them
    return _TOO_MANY if len(data) > most and max(count_of(b",", data), count_of(b"\n", data)) > most else None


def _documents(data: bytes) -> Sequence[Any] | None:
    """The lines of JSON Lines, the elements of an array, or several indented documents."""
    if _FIRST_OF_LINES.match(data):
        return data.split(b"\n")
    documents = _in_a_row(data)
    if len(documents) > 1:
        return documents
    return _elements(data) if data.lstrip().startswith(b"[") else None


def _mended(data: bytes) -> bytes:
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_A_NUMBER.sub(lambda match: match[1] or b"null", data)
    return data.lstrip(_BOM) if data.startswith(_BOM) else data


def _fault(error: Exception) -> Fault:
    if isinstance(error, RecursionError):
        return Fault("too_large", "the JSON is nested too deeply")
    if isinstance(error, msgspec.ValidationError):
        return Fault("missing_scores", f"not a record: {str(error).replace('`', '')}")
    return Fault("invalid_json", "not UTF-8 text" if isinstance(error, UnicodeError) else str(error))
