"""Parquet, read in batches of rows and only in the columns that are needed."""

import gzip
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader

from driftwatch import limits
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Columns, Wanted

MAGIC = b"PAR1"
_LARGEST_COPY = 4096 * limits.MIB


def read_parquet(content: BufferedReader, name: str, wanted: Wanted, skip: int = 0) -> Iterator[Columns]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with _seekable(content, name) as file:
            parquet = pq.ParquetFile(file, buffer_size=limits.CHUNK_BYTES, pre_buffer=False)
            names = parquet.schema_arrow.names
            columns = [column for column in names if wanted(column)] or names[:1]
            size, done = max(1000, min(32_768, 1_000_000 // len(parquet.schema))), 0
            for batch in parquet.iter_batches(size, columns=columns, use_threads=False):
                start = max(0, skip - done)
                if start < len(batch):
                    yield Columns(pa.Table.from_batches([batch.slice(start)]), names, name, done + start + 1)
                done += len(batch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name}: the Parquet data is cut short or damaged ({str(error).strip()})") from None


@contextmanager
def _seekable(content: BufferedReader, name: str) -> Iterator[BufferedIOBase]:
    """Parquet is read from its end, so a pipe or gzip goes through a temporary file."""
    if not isinstance(content, gzip.GzipFile) and content.seekable():
        yield content
        return
    with tempfile.TemporaryFile() as copy:
        while block := content.read(limits.CHUNK_BYTES):
            if copy.write(block) + copy.tell() > _LARGEST_COPY:
                raise InputError(f"{name}: piped or gzipped Parquet is limited to 4 GiB; pass the plain file")
        yield copy
