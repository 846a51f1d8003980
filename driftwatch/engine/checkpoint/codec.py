"""The engine's state as bytes: MessagePack, with arrays as raw little-endian numbers. No pickle."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar, get_origin

import numpy as np
from msgspec import msgpack

T = TypeVar("T")
Saved = Mapping[str, bytes]  # packed parts, by name


class Part(NamedTuple):
    """State comes in named parts, so that a store can write only those that changed."""

    state: object
    revision: int = 0  # a part is unchanged while it is the same object at the same revision


@lru_cache(64)
def _name_of(dtype: np.dtype[Any]) -> str:
    """numpy spells it anew each time, which takes longer than to pack a small array."""
    return dtype.str


def _from_array(array: np.ndarray[Any, Any]) -> tuple[str, tuple[int, ...], memoryview]:
    return _name_of(array.dtype), array.shape, array.ravel().data


def _to_array(kind: type, saved: Any) -> np.ndarray[Any, Any]:
    assert (get_origin(kind) or kind) is np.ndarray
    dtype, shape, data = saved
    return np.frombuffer(data, dtype).reshape(shape).copy()


def pack(state: object) -> bytes:
    return msgpack.encode(state, enc_hook=_from_array)


def unpack[T](data: bytes, kind: type[T]) -> T:
    return msgpack.decode(data, type=kind, dec_hook=_to_array)


def unpack_all[T](saved: Saved, prefix: str, kind: type[T]) -> Iterator[tuple[str, T]]:
    """The parts whose names start with `prefix`, each with the rest of its name."""
    for name, data in saved.items():
        if name.startswith(prefix):
            yield name.removeprefix(prefix), unpack(data, kind)
