"""A file's records by number and by hash, so that a source can know copies without knowing formats.

Records are numbered as they stand: every line of text has a number, even a header or an empty one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from driftwatch.formats.chunks import Chunk, Columns, Lines, Wanted, count_of
from driftwatch.formats.encodings.text_kinds import text_kind

if TYPE_CHECKING:
    import pyarrow as pa

Hashes = NDArray[np.uint64]
NO_RECORD = xxh3_64_intdigest(b"")  # the hash of a header or an empty line


def record_count(chunk: Chunk) -> int:
    if isinstance(chunk, Lines):
        return count_of(b"\n", chunk.data) + (not chunk.data.endswith(b"\n"))
    return len(chunk.table) if isinstance(chunk, Columns) else 0


def record_hashes(chunk: Chunk, wanted: Wanted, first: int, last: int) -> Hashes:
    """Of the records from `first` up to `last`. Those at either end of a chunk cost next to nothing."""
    if isinstance(chunk, Columns):
        table = chunk.table.slice(first, last - first)
        return _of_fields(table.column_names, [each.combine_chunks() for each in table.columns], len(table))
    return _of_bytes(_lines(chunk, wanted, first, last) if isinstance(chunk, Lines) else [])


def only(chunk: Chunk, kept: NDArray[np.bool_]) -> Chunk | None:
    if kept.all():
        return chunk
    if not kept.any():
        return None
    if isinstance(chunk, Columns):
        return replace(chunk, table=chunk.table.filter(kept), first_row=chunk.first_row + int(kept.argmax()))
    assert isinstance(chunk, Lines)
    pairs = zip(chunk.data.split(b"\n"), kept, strict=False)  # empty lines keep the others' numbers
    return replace(chunk, data=b"".join(line + b"\n" if keep else b"\n" for line, keep in pairs))


def _lines(chunk: Lines, wanted: Wanted, first: int, last: int) -> list[bytes]:
    from_end = record_count(chunk) - first if first else None
    if from_end is not None and from_end < last:
        lines = chunk.data.rsplit(b"\n", from_end + chunk.data.endswith(b"\n"))[1 : 1 + last - first]
    else:
        lines = chunk.data.split(b"\n", last)[first:last]
    if lines and chunk.first_line + first == 1 and text_kind(chunk.head, wanted) == "table":
        lines[0] = b""
    return [line.rstrip(b"\r") for line in lines] if b"\r" in chunk.data else lines


def _of_bytes(values: Sequence[bytes | None]) -> Hashes:
    return np.fromiter((xxh3_64_intdigest(value or b"") for value in values), np.uint64, len(values))


def _of_fields(names: Sequence[str], arrays: Sequence[pa.Array], rows: int) -> Hashes:
    """The same in any order of columns, and with a column of nulls as without it."""
    hashes = np.zeros(rows, np.uint64)
    for name, array in zip(names, arrays, strict=True):
        field = _mixed(_of_array(array) ^ np.uint64(xxh3_64_intdigest(name.encode())))
        hashes += np.where(array.is_valid().to_numpy(zero_copy_only=False), field, np.uint64(0))
    return hashes


def _of_array(array: pa.Array) -> Hashes:
    """The same whatever width of number or unit of time the tool that rewrote the file prefers."""
    import pyarrow as pa

    kind = array.type
    if pa.types.is_dictionary(kind):
        return _of_array(array.dictionary_decode())
    if pa.types.is_timestamp(kind):
        return _of_array(array.cast(pa.timestamp("ms", kind.tz), safe=False).cast(pa.int64()))
    if pa.types.is_integer(kind):
        return array.fill_null(0).to_numpy().astype(np.int64).view(np.uint64)
    if pa.types.is_floating(kind):
        return array.to_numpy(zero_copy_only=False).astype(np.float32).view(np.uint32).astype(np.uint64)
    if pa.types.is_struct(kind):
        return _of_fields([field.name for field in kind], array.flatten(), len(array))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        ends = np.cumsum(lengths)
        places = np.arange(lengths.sum()) - np.repeat(ends - lengths, lengths)
        elements = _mixed(_mixed(_of_array(array.flatten())) + places.astype(np.uint64))
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(elements)])
        return sums[ends] - sums[ends - lengths]
    try:
        return _of_bytes(array.cast(pa.large_string()).cast(pa.large_binary()).to_pylist())
    except pa.ArrowException:  # maps, and bytes that are no text
        return _of_bytes([repr(value).encode() for value in array.to_pylist()])


def _mixed(values: Hashes) -> Hashes:
    """SplitMix64's last step, after which each bit depends on all the others."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
