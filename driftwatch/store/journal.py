"""The file that holds posts until a checkpoint holds their effect.

In SQLite each body would be written twice, page by page, only to be deleted: four times the work. Here it
is one write, mostly over the posts of the round before, which spares the file system finding room.

Each checkpoint saves a new seed for the checksums. So at its commit all that is here ceases to count, and
a journal never counts for a state that it does not go on from.
"""

import errno
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_intdigest

_HEAD = struct.Struct("<QQ")  # of an entry: its length and its checksum
SEED_BYTES = 8


class Journal:
    def __init__(self, path: Path, seed: bytes) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DSYNC, 0o600)
        self._seed = int.from_bytes(seed)
        self._end = sum(_HEAD.size + len(entry) for entry in self.entries())
        self.trim()

    def entries(self) -> Iterator[bytes]:
        """Up to the first that is of an earlier round, or was cut short and so never answered."""
        at, size = 0, os.fstat(self._file).st_size
        while (start := at + _HEAD.size) < size:
            length, checksum = _HEAD.unpack(os.pread(self._file, _HEAD.size, at))
            if (at := start + length) > size:
                return
            if xxh3_64_intdigest(entry := os.pread(self._file, length, start), self._seed) != checksum:
                return
            yield entry

    def append(self, entry: bytes) -> None:
        """It is on disk when this returns."""
        head = _HEAD.pack(len(entry), xxh3_64_intdigest(entry, self._seed))
        if os.pwritev(self._file, [head, entry], self._end) < len(head) + len(entry):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._end += len(head) + len(entry)

    def start_over(self, seed: bytes) -> None:
        self.trim()
        self._seed, self._end = int.from_bytes(seed), 0

    def trim(self) -> None:
        """Give back the room of what does not count."""
        with suppress(OSError):
            if os.fstat(self._file).st_size > self._end:
                os.ftruncate(self._file, self._end)

    def close(self) -> None:
        self.trim()
        os.close(self._file)
