"""Parquet, read in batches of rows and only in the columns that are needed."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase, BufferedReader

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from driftwatch import limits
from driftwatch.errors import CutShort, InputError
from driftwatch.formats.chunks import Columns, Wanted
from driftwatch.formats.encodings.compression import is_decompressing

MAGIC = b"PAR1"
_LEAST_BYTES = 12  # the mark at each end, and the footer's length
_LARGEST_COPY = 4096 * limits.MIB


def read_parquet(content: BufferedReader, name: str, wanted: Wanted, skip: int = 0) -> Iterator[Columns]:
    try:
        with _seekable(content, name) as file:
            if not _has_footer(file):
                raise CutShort(f"{name}: the Parquet data is cut short: it has no footer")
            metadata = pq.read_metadata(file)
            parquet = pq.ParquetFile(
                file,
                metadata=metadata,
                read_dictionary=_of_few_names(metadata, wanted),
                buffer_size=limits.CHUNK_BYTES,
                pre_buffer=False,
            )
            names = parquet.schema_arrow.names
            columns = [column for column in names if wanted(column)] or names[:1]
            columns += _may_name_classes(parquet, columns)
            size, done = max(1000, min(32_768, 1_000_000 // len(parquet.schema))), 0
            for batch in parquet.iter_batches(size, columns=columns, use_threads=False):
                start = max(0, skip - done)
                if start < len(batch):
                    table = pa.Table.from_batches([batch.slice(start)])
                    yield Columns(_in_plain_types(table), names, name, done + start + 1)
                done += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name}: the Parquet data is damaged ({str(error).strip()})") from None


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _of_few_names(metadata: pq.FileMetaData, wanted: Wanted) -> list[str]:
    """Text columns that take under a byte a row, as versions do. They are left as the file codes them."""
    if not metadata.num_row_groups:
        return []
    group, columns = metadata.row_group(0), enumerate(metadata.schema)
    return [
        column.path
        for at, column in columns
        if column.path == column.name and column.logical_type.type == "STRING" and wanted(column.name)
        if group.column(at).total_uncompressed_size < group.num_rows
    ]


def _may_name_classes(parquet: pq.ParquetFile, columns: list[str]) -> list[str]:
    """Other lists as long as one that is read. The sanity check must see if they give its order."""
    lists = {field.name: field.type.value_type for field in parquet.schema_arrow if is_list(field.type)}
    read = [name for name in lists if name in columns]
    others = [name for name, kind in lists.items() if name not in columns and not pa.types.is_floating(kind)]
    first = (
        next(parquet.iter_batches(1, columns=read + others, use_threads=False), None)
        if read and others
        else None
    )
    if first is None:
        return []
    length = {name: len(cell or ()) for name, cell in first.to_pylist()[0].items()}
    return [name for name in others if length[name] in map(length.get, read)]


def _has_footer(file: BufferedIOBase) -> bool:
    if (size := file.seek(0, os.SEEK_END)) < _LEAST_BYTES:
        return False
    file.seek(size - len(MAGIC))
    return file.read() == MAGIC


def _in_plain_types(table: pa.Table) -> pa.Table:
    for at, field in enumerate(table.schema):
        if re.search("_view|binary|tensor", str(field.type)):
            try:
                column = table.column(at).cast(_plain(pa.string(), field).type)
            except pa.ArrowInvalid:  # they are no text
                column = table.column(at).cast(_plain(pa.binary(), field).type)
            table = table.set_column(at, field.name, column)
    return table


def _plain(for_bytes: pa.DataType, field: pa.Field) -> pa.Field:
    """Polars writes text as views, which many of Arrow's functions do not take, and Impala as bytes."""
    kind = field.type.storage_type if isinstance(field.type, pa.FixedShapeTensorType) else field.type
    plain = partial(_plain, for_bytes)
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(plain, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(plain(kind.key_field), plain(kind.item_field)))
    if is_list(kind):
        return field.with_type(pa.large_list(plain(kind.value_field)))
    if kind in (pa.binary_view(), pa.binary(), pa.large_binary()):
        return field.with_type(for_bytes)
    return field.with_type(pa.string() if kind == pa.string_view() else kind)


@contextmanager
def _seekable(content: BufferedReader, name: str) -> Iterator[BufferedIOBase]:
    """Parquet is read from its end, so a pipe or a compressed file goes through a temporary file."""
    if not is_decompressing(content) and content.seekable():
        yield content
        return
    with tempfile.TemporaryFile() as copy:
        while block := content.read(limits.CHUNK_BYTES):
            if copy.write(block) + copy.tell() > _LARGEST_COPY:
                raise InputError(
                    f"{name}: piped or compressed Parquet is limited to 4 GiB; pass the plain file"
                )
        yield copy
