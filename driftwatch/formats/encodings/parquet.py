"""Parquet, read in batches of rows and only in the columns that are needed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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
            parquet = pq.ParquetFile(file, buffer_size=limits.CHUNK_BYTES, pre_buffer=False)
            names = parquet.schema_arrow.names
            columns = [column for column in names if wanted(column)] or names[:1]
            size, done = max(1000, min(32_768, 1_000_000 // len(parquet.schema))), 0
            for batch in parquet.iter_batches(size, columns=columns, use_threads=False):
                start = max(0, skip - done)
                if start < len(batch):
                    table = pa.Table.from_batches([batch.slice(start)])
                    if "_view" in str(table.schema.types):
                        table = table.cast(pa.schema(map(_without_views, table.schema)))
                    yield Columns(table, names, name, done + start + 1)
                done += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name}: the Parquet data is damaged ({str(error).strip()})") from None


def _has_footer(file: BufferedIOBase) -> bool:
    if (size := file.seek(0, os.SEEK_END)) < _LEAST_BYTES:
        return False
    file.seek(size - len(MAGIC))
    return file.read() == MAGIC


def _without_views(field: pa.Field) -> pa.Field:
    """Polars writes text as string_view, which many of Arrow's functions do not take."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(_without_views(kind.key_field), _without_views(kind.item_field)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return field.with_type(pa.large_list(_without_views(kind.value_field)))
    return field.with_type({pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind))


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
