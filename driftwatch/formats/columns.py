"""One field of many records, converted to the type that it should have.

A column is a list of JSON values or an Arrow array. Each function has a fast way for a clean column,
and looks at single values only when that fails.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import msgspec
import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.spelling import spelling

if TYPE_CHECKING:
    import pyarrow as pa

Column: TypeAlias = Union[list[Any], "pa.Array"]  # pyarrow is imported only for tables


def values(column: Column) -> list[Any]:
    try:
        return column if isinstance(column, list) else column.to_pylist()
    except (OverflowError, ValueError):
        return [value_at(column, row) for row in range(len(column))]


def value_at(column: Column, row: int) -> Any:
    try:
        return column[row] if isinstance(column, list) else column[row].as_py()
    except (OverflowError, ValueError):  # such as a date past the year 9999
        return "<unreadable>"


def filled_from(first: list[Any] | None, second: list[Any]) -> list[Any]:
    """The first column, with the second's values where it has none."""
    return second if first is None else [b if a is None else a for a, b in zip(first, second, strict=True)]


def is_text(column: pa.Array) -> bool:
    return str(column.type) in ("string", "large_string", "string_view")


def numbers(column: Column) -> Floats:
    """NaN where there is no number. Text counts, even with a decimal comma."""
    if isinstance(column, list):
        try:
            return packed(msgspec.convert(column, list[float]), len(column))
        except msgspec.ValidationError:
            return np.array([number(value) for value in column], np.float64)
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        if is_text(column) and "," in (value_at(column, 0) or ""):
            column = pc.replace_substring(column, ",", ".")
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return np.array([_typed_number(value) for value in values(column)], np.float64)


def packed(floats: Iterable[float], count: int) -> Floats:
    """Twice as fast as numpy's own ways. The array is read-only."""
    return np.frombuffer(struct.pack(f"{count}d", *floats))


def number(value: object) -> float:
    if isinstance(value, float) or (type(value) is int and abs(value) < 1e300):
        return float(value)
    return _typed_number(value) if type(value) is str else math.nan


def _typed_number(value: object) -> float:
    text = str(value).strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan


class _Codes(dict[object, int]):
    def __missing__(self, value: object) -> int:
        self[value] = code = len(self)
        return code


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """The distinct values, and for each row the number of its value."""
    if not isinstance(column, list):
        if not column.type.num_fields and str(column.type) not in ("null", "halffloat"):
            encoded = column.dictionary_encode(null_encoding="encode")
            return values(encoded.dictionary), encoded.indices.to_numpy()
        column = values(column)
    codes = _Codes()
    try:
        rows = np.fromiter(map(codes.__getitem__, column), np.intp, len(column))
    except TypeError:
        return distinct(
            [f"<{type(each).__name__}>" if isinstance(each, list | dict) else each for each in column]
        )
    return list(codes), rows


def segment_name(value: object) -> str:
    return "" if value is None or value != value else spelling(value)
