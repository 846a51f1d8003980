"""Compressed bytes, known by how they begin and never by a name."""

import gzip
import zlib
from io import BufferedReader
from typing import cast

DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)
_GZIP = b"\x1f\x8b"


def is_compressed(start: bytes) -> bool:
    return start.startswith(_GZIP)


def decompressed(file: BufferedReader) -> BufferedReader:
    return cast(BufferedReader, gzip.open(file)) if is_compressed(file.peek(4)) else file
