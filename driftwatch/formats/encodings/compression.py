"""Compressed bytes, known by how they begin and never by a name or a header."""

import gzip
import zlib
from io import BufferedReader, BytesIO, RawIOBase, UnsupportedOperation
from typing import Any, cast

from driftwatch import limits

_GZIP = b"\x1f\x8b"
_ZSTANDARD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # the second is the frame that pzstd puts first
FIRST_BYTES = {start[:1] for start in (_GZIP, *_ZSTANDARD)}


class _BadZstandard(Exception):
    pass


DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, _BadZstandard)


def is_compressed(start: bytes) -> bool:
    return start.startswith((_GZIP, *_ZSTANDARD))


def decompressed(file: BufferedReader) -> BufferedReader:
    """The file itself, if it is not compressed. Otherwise a stream that can seek only forwards."""
    start = file.peek(4)
    if start.startswith(_ZSTANDARD):
        return BufferedReader(_Zstandard(file))
    return cast(BufferedReader, gzip.open(file)) if start.startswith(_GZIP) else file


def is_decompressing(content: BufferedReader) -> bool:
    return isinstance(getattr(content, "raw", content), gzip.GzipFile | _Zstandard)


def inflated(data: bytes, most: int) -> bytes:
    """No more than the first `most` bytes of what `data` holds."""
    return decompressed(BufferedReader(BytesIO(data))).read(most)


def cause_of(damage: Exception) -> str:
    kind = "Zstandard" if isinstance(damage, _BadZstandard) else "gzip"
    return f"the {kind} data is cut short or damaged ({damage})"


class _Zstandard(RawIOBase):
    def __init__(self, file: BufferedReader) -> None:
        import pyarrow as pa

        self._stream, self._position = pa.CompressedInputStream(_KeptOpen(file), "zstd"), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            # In small steps, since Arrow gives nothing of a read that runs into damage.
            size = self._stream.readinto(memoryview(buffer)[:65_536])
        except OSError as error:
            raise _BadZstandard(error) from None
        self._position += size
        return size

    def seek(self, offset: int, whence: int = 0) -> int:
        target = offset + self._position * whence
        if whence > 1 or target < self._position:
            raise UnsupportedOperation("Zstandard is read only forwards")
        while self._position < target and self.read(min(target - self._position, limits.CHUNK_BYTES)):
            pass
        return self._position


class _KeptOpen(RawIOBase):
    """Arrow closes what it is given, and the file is its caller's."""

    def __init__(self, file: BufferedReader) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto1(buffer)
