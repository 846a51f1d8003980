"""Hashes of a table's rows that outlast a rewrite by another tool."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest
lazy import pyarrow as pa

from driftwatch.arrays import Floats, Ints
from driftwatch.formats.encodings.parquet import is_list

Hashes = NDArray[np.uint64]


def of_table(table: pa.Table) -> Hashes:
    return _of_fields(table.column_names, [each.combine_chunks() for each in table.columns], len(table))


def of_scores_in(table: pa.Table) -> Hashes:
    """Of the scores alone: all that a table is sure to share with the text that it was made from."""
    return _of_scores_among((each.combine_chunks() for each in table.columns), len(table))


def of_scores(numbers: Floats, counts: Sequence[int]) -> Hashes:
    """The same, for rows that hold so many of these numbers each."""
    return _row_sums(_of_fractions(numbers), np.array(counts, np.intp))


def of_bytes(values: Sequence[bytes | None]) -> Hashes:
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
    if is_list(kind):
        lengths = array.value_lengths().fill_null(0).to_numpy()
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return _row_sums(_mixed(_mixed(_of_array(array.flatten())) + places.astype(np.uint64)), lengths)
    try:
        return of_bytes(array.cast(pa.large_string()).cast(pa.large_binary()).to_pylist())
    except pa.ArrowException:  # maps, and bytes that are no text
        return of_bytes([repr(value).encode() for value in array.to_pylist()])


def _of_scores_among(arrays: Iterable[pa.Array], rows: int) -> Hashes:
    hashes = np.zeros(rows, np.uint64)
    for array in arrays:
        if pa.types.is_floating(array.type):
            hashes += _of_fractions(array.to_numpy(zero_copy_only=False))
        elif pa.types.is_struct(array.type):
            hashes += _of_scores_among(array.flatten(), rows)
        elif is_list(array.type):
            elements, lengths = array.flatten(), array.value_lengths().fill_null(0).to_numpy()
            hashes += _row_sums(_of_scores_among([elements], len(elements)), lengths)
    return hashes


def _of_fractions(numbers: Floats) -> Hashes:
    """0 for any other number, so that it adds nothing."""
    narrow = numbers.clip(0, 1).astype(np.float32)
    return _mixed(np.where(narrow < 1, np.abs(narrow).view(np.uint32), 0).astype(np.uint64))


def _row_sums(elements: Hashes, lengths: Ints) -> Hashes:
    sums, ends = np.concatenate([np.zeros(1, np.uint64), np.cumsum(elements)]), np.cumsum(lengths)
    return sums[ends] - sums[ends - lengths]


def _mixed(values: Hashes) -> Hashes:
    """SplitMix64's last step, after which each bit depends on all the others."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
