"""A file's bytes as chunks of whole records, whatever its encoding. This is all that a source calls."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from driftwatch import limits
from driftwatch.errors import CutShort, InputError
from driftwatch.formats.chunks import Chunk, Columns, Lines, Wanted
from driftwatch.formats.encodings import avro, parquet
from driftwatch.formats.encodings.compression import DAMAGE, cause_of, decompressed, is_compressed
from driftwatch.formats.encodings.lines import HEAD_BYTES, LineReader

# Encodings that bring their own schema, by their first bytes. Each is read on from a number of records.
_RECORD_READERS: dict[bytes, Callable[[BufferedReader, str, Wanted, int], Iterator[Columns | Lines]]] = {
    parquet.MAGIC: parquet.read_parquet,
    avro.MAGIC: avro.read_avro,
}
_REFUSED = {
    rb"PK\x03\x04": "an Excel workbook or a zip archive; save it as CSV",
    rb"\xff\xfe|\xfe\xff": "not UTF-8 text; save it as UTF-8",
    rb"ORC[^ -~]|ARROW1": "ORC and Arrow files are not read; save it as Parquet",
    rb"BZh\d1AY|\xfd7zXZ|\x04\x22\x4d\x18": "bzip2, xz and LZ4 are not read; use gzip or Zstandard",
}


def open_file(path: Path) -> BufferedReader:
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False) if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_chunks(file: BufferedReader, name: str, wanted: Wanted, *, live: bool = False) -> Iterator[Chunk]:
    """All of a file or pipe. If `live`, lines are passed on as they come, however few."""
    try:
        content = decompressed(file)
        _refuse_other_kinds(start := content.peek(8), name)
        if read_records := _RECORD_READERS.get(start[:4]):
            yield from read_records(content, name, wanted, 0)
        else:
            yield from LineReader(content, name, wanted).chunks(finished=True, live=live)
    except DAMAGE as error:
        raise _unreadable(name, error) from None


class Content:
    """A file on disk, read on from an earlier place. That place is `offset`, `line` and `header`.

    It moves before each chunk is yielded. The offset counts bytes of text after decompression, or the
    records of an encoding that brings its own schema.
    """

    def __init__(
        self, file: BufferedReader, name: str, wanted: Wanted, offset: int, line: int, header: bytes = b""
    ) -> None:
        self.file, self.name, self.wanted = file, name, wanted
        self.offset, self.line, self.header = offset, line, header
        self.earlier_header = b""  # of the file that this one follows, for a table that has none of its own

    def chunks(self, *, finished: bool, settled: bool) -> Iterator[Chunk]:
        """Unless the file is `finished`, an incomplete last record is left for later.

        A file has `settled` if it was not written to just now. Raises InputError at damage.
        """
        finished = finished or not is_appendable(self.file)
        try:
            start = _after_hole(self.file)
            head, self.offset = excerpt(self.file, start, HEAD_BYTES), max(self.offset, start)
            with _rewound(self.file) as file:
                content = decompressed(file)
                _refuse_other_kinds(head, self.name)
                if read_records := _RECORD_READERS.get(head[:4]):
                    for rows in read_records(content, self.name, self.wanted, self.offset):
                        self.offset += len(rows.table) if isinstance(rows, Columns) else rows.newlines
                        yield rows
                    return
                content.seek(self.offset)
                reader = LineReader(content, self.name, self.wanted)
                reader.offset, reader.line = self.offset, self.line
                reader.head, reader.header = head[: self.offset - start], self.header
                reader.earlier_header = self.earlier_header
                for chunk in reader.chunks(finished=finished, settled=settled):
                    self.offset, self.line, self.header = reader.offset, reader.line, reader.header
                    yield chunk
        except DAMAGE as error:
            raise _unreadable(self.name, error) from None


def is_appendable(file: BufferedReader) -> bool:
    """Whether a file may be read while it grows, with offsets that count its own bytes."""
    start = os.pread(file.fileno(), 4, 0)
    return not is_compressed(start) and start not in _RECORD_READERS


def is_table(file: BufferedReader) -> bool:
    """Whether it brings its own schema."""
    return excerpt(file, 0, 4) in _RECORD_READERS


def excerpt(file: BufferedReader, start: int, size: int) -> bytes:
    """Bytes of a file's content, decompressed, as they are now: never from a stale buffer."""
    if is_compressed(os.pread(file.fileno(), 4, 0)):
        position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
        with suppress(*DAMAGE), _rewound(file) as again:
            try:
                content = decompressed(again)
                content.seek(start)
                return content.read(size)
            finally:
                os.lseek(file.fileno(), position, os.SEEK_SET)
    return os.pread(file.fileno(), size, start)


def _after_hole(file: BufferedReader) -> int:
    """Where content begins. A log that is truncated under its writer has NUL bytes up to its old length."""
    if excerpt(file, 0, 1) != b"\0":
        return 0
    with _rewound(file) as again:
        if is_appendable(file):
            with suppress(OSError):  # a hole that takes no room on disk need not be read
                again.seek(0, os.SEEK_DATA)
        content = decompressed(again) if again.tell() == 0 else again
        while (block := content.read(limits.CHUNK_BYTES)) and not (block := block.lstrip(b"\0")):
            pass
        return content.tell() - len(block)


def _rewound(file: BufferedReader) -> BufferedReader:
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    return open(file.fileno(), "rb", closefd=False)


def _unreadable(name: str, damage: Exception) -> InputError:
    return (CutShort if isinstance(damage, EOFError) else InputError)(f"{name}: {cause_of(damage)}")


def _refuse_other_kinds(start: bytes, name: str) -> None:
    for pattern, cause in _REFUSED.items():
        if re.match(pattern, start):
            raise InputError(f"{name}: {cause}")
