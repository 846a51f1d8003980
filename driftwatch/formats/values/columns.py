"""One field of many records, converted to the type that it should have.

A column is a list of JSON values or an Arrow array. Each function has a fast way for a clean column,
and looks at single values only when that fails.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from itertools import compress, count
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from driftwatch.arrays import Floats, Ints
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.posteriors.classes import NO_LABEL
from driftwatch.posteriors.spelling import spelling

type Column = list[Any] | "pa.Array"  # pyarrow is imported only for tables
FEW_VALUES = 24  # up to so many, it is quicker to look at each than to start a way that is fast for many
_ONE_FLOAT = msgspec.msgpack.encode(0.0)
_FLOAT_BYTES = len(_ONE_FLOAT)


def values(column: Column) -> list[Any]:
    try:
        return column if isinstance(column, list) else column.to_pylist()
    except OverflowError, ValueError:
        return [value_at(column, row) for row in range(len(column))]


def value_at(column: Column, row: int) -> Any:
    try:
        return column[row] if isinstance(column, list) else column[row].as_py()
    except OverflowError, ValueError:  # such as a date past the year 9999
        return "<unreadable>"


def filled_from(first: list[Any] | None, second: list[Any]) -> list[Any]:
    """The first column, with the second's values where it has none."""
    return second if first is None else [b if a is None else a for a, b in zip(first, second, strict=True)]


def is_text(column: pa.Array) -> bool:
    return str(column.type) in ("string", "large_string", "string_view")


def text_array(texts: list[str]) -> pa.Array:
    """Texts of one length, as timestamps are, need no look at each. Nor pandas, which `pa.array` imports."""
    width = len(texts[0])
    pattern = msgspec.msgpack.encode(" " * width)
    if (rows := _packed_alike(texts, pattern, range(len(pattern) - width))) is not None:
        ends = pa.py_buffer(np.arange(len(texts) + 1, dtype=np.int64) * width)
        joined = np.ndarray(len(texts), f"V{width}", rows, len(pattern) - width, (len(pattern),)).tobytes()
        return pa.LargeStringArray.from_buffers(len(texts), ends, pa.py_buffer(joined))
    return pa.array(texts, pa.string())


def as_numpy(array: pa.Array) -> NDArray[Any]:
    """Of numbers, with NaN for null. `to_numpy` imports pandas, if it is installed: 0.4 s and 45 MB."""
    return array.to_numpy(zero_copy_only=False) if array.null_count else np.from_dlpack(array)


def numbers(column: Column) -> Floats:
    """NaN where there is no number. Text counts, even with a decimal comma."""
    if isinstance(column, list):
        clean = plain_numbers(column) if len(column) > FEW_VALUES else None
        return np.array([number(value) for value in column], np.float64) if clean is None else clean
    try:
        if is_text(column) and "," in (value_at(column, 0) or ""):
            column = pc.replace_substring(column, ",", ".")
        return as_numpy(column.cast(pa.float64(), safe=False))
    except pa.ArrowException:
        return np.array([_typed_number(value) for value in values(column)], np.float64)


def plain_numbers(column: list[Any], width: int | None = None) -> Floats | None:
    """None unless it is all numbers or, as (width, rows), all lists of `width` numbers."""
    if (found := _through_msgpack(column, width)) is None:
        with suppress(msgspec.ValidationError):  # a whole number among them is written as one
            return _through_msgpack(
                msgspec.convert(column, list[list[float]] if width else list[float]), width
            )
    return found


def _through_msgpack(column: list[Any], width: int | None) -> Floats | None:
    """MessagePack writes a float as a mark and eight bytes, several times faster than numpy reads one."""
    first = _header_bytes(width) if width else 0
    pattern = msgspec.msgpack.encode([0.0] * width) if width else _ONE_FLOAT
    marks = (*range(first), *range(first, len(pattern), _FLOAT_BYTES))
    if (rows := _packed_alike(column, pattern, marks)) is None:
        return None
    shape, strides = (width or 1, len(column)), (_FLOAT_BYTES, len(pattern))
    floats = np.ndarray(shape, ">f8", rows, min(first + 1, len(rows)), strides).astype(np.float64, "C")
    return floats if width else floats[0]


def _packed_alike(column: list[Any], pattern: bytes, marks: Iterable[int]) -> memoryview | None:
    """The values in MessagePack, if each is as long as `pattern` and has its bytes at these places."""
    try:
        packed = msgspec.msgpack.encode(column)
    except TypeError, ValueError, OverflowError, RecursionError:
        return None
    start = _header_bytes(len(column))
    if len(packed) != start + len(pattern) * len(column):
        return None
    if any(packed[start + at :: len(pattern)] != pattern[at : at + 1] * len(column) for at in marks):
        return None
    return memoryview(packed)[start:]


def _header_bytes(length: int) -> int:
    return 1 if length < 16 else 3 if length < 65_536 else 5


def number(value: object) -> float:
    if isinstance(value, (float, Decimal)) or (type(value) is int and abs(value) < 1e300):
        return float(value)
    return _typed_number(value) if type(value) is str else math.nan


def _typed_number(value: object) -> float:
    text = str(value).strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """The distinct values, and for each row the number of its value."""
    if isinstance(column, list):
        return _distinct_in_list(column)
    if pa.types.is_dictionary(column.type):
        is_plain = not column.null_count and len(column.dictionary) <= len(column)
        return _in_use(column) if is_plain else distinct(column.dictionary_decode())
    if column.type.num_fields or str(column.type) in ("null", "halffloat"):
        return _distinct_in_list(values(column))
    encoded = column.dictionary_encode(null_encoding="encode")
    return values(encoded.dictionary), as_numpy(encoded.indices)


def _in_use(column: pa.DictionaryArray) -> tuple[list[Any], Ints]:
    """A dictionary may hold values that no row has."""
    codes = as_numpy(column.indices).astype(np.intp)
    is_used = np.bincount(codes, minlength=len(column.dictionary)) > 0
    names = list(compress(values(column.dictionary), is_used.tolist()))
    return names, codes if len(names) == len(is_used) else (is_used.cumsum() - 1)[codes]


def _distinct_in_list(column: list[Any]) -> tuple[list[Any], Ints]:
    codes: defaultdict[object, int] = defaultdict(count().__next__)
    try:
        found = itemgetter(*column)(codes) if len(column) > 1 else [codes[each] for each in column]
    except TypeError:
        return distinct(
            [f"<{type(each).__name__}>" if isinstance(each, list | dict) else each for each in column]
        )
    # numpy reads bytes far faster than it reads a list.
    return list(codes), np.array(bytearray(found) if len(codes) <= 256 else found, np.intp)


def segment_name(value: object) -> str:
    return "" if value is None or value != value else spelling(value)


def distinct_names(column: Column) -> tuple[list[str], Ints]:
    """As `distinct`, for the names of segments, versions or models."""
    found, codes = distinct(column)
    return list(map(segment_name, found)), codes


def class_numbers(
    column: Column, find: Callable[[object], int | None], why: Callable[[object], Fault]
) -> tuple[Ints, Faults]:
    """The number of each row's class or NO_LABEL, and the faults of those that `find` does not know."""
    names, codes = distinct(column)
    found = list(map(find, names))
    unknown = {code: why(names[code]) for code, each in enumerate(found) if each is None}
    classes = np.array([NO_LABEL if each is None else each for each in found], np.int16)
    return classes[codes], faults_by_row(unknown, codes)


def faults_by_row(of_values: Faults, codes: Ints) -> Faults:
    """From the faults of distinct values."""
    rows = codes.tolist() if of_values else ()
    return {row: of_values[code] for row, code in enumerate(rows) if code in of_values}
