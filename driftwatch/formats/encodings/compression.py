"""Compressed bytes, known by how they begin and never by a name or a header."""

import gzip
import zlib
from compression import zstd
from io import BufferedReader, BytesIO
from typing import cast

_GZIP = b"\x1f\x8b"
_ZSTANDARD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # the second is the frame that pzstd puts first
FIRST_BYTES = {start[:1] for start in (_GZIP, *_ZSTANDARD)}
DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)


def is_compressed(start: bytes) -> bool:
    return start.startswith((_GZIP, *_ZSTANDARD))


def decompressed(file: BufferedReader) -> BufferedReader:
    """The file itself, if it is not compressed. Otherwise a stream that is slow to seek backwards."""
    if not is_compressed(start := file.peek(4)):
        return file
    return cast(BufferedReader, gzip.open(file) if start.startswith(_GZIP) else zstd.open(file))


def is_decompressing(content: BufferedReader) -> bool:
    return isinstance(content, gzip.GzipFile | zstd.ZstdFile)


def inflated(data: bytes, most: int) -> bytes:
    """No more than the first `most` bytes of what `data` holds."""
    return decompressed(BufferedReader(BytesIO(data))).read(most)


def cause_of(damage: Exception) -> str:
    return f"the compressed data is cut short or damaged ({damage})"
