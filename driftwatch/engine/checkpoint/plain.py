"""Saved parts as a migration sees them: dicts and lists, in which an array is its type, shape and bytes."""

from typing import Any

import numpy as np

from driftwatch.arrays import Floats, Ints

Plain = dict[str, Any]


def to_array(stored: list[Any]) -> Floats:
    kind, shape, data = stored
    return np.frombuffer(data, kind).reshape(shape)


def to_stored(array: Floats | Ints) -> list[Any]:
    return [array.dtype.str, array.shape, array.tobytes()]
