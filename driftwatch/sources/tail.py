"""One followed file: how far it has been read, and whether it is still the same file."""

import os
import time
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk, Fault, Unreadable, Wanted
from driftwatch.formats.encodings.content import Content, excerpt, is_appendable

SETTLED = 2.0  # seconds without a write, after which a copy or a file that cannot grow is taken to be whole
_FINGERPRINT = 65_536


class Cursor(Struct, frozen=True, array_like=True):
    path: bytes  # where the file was first seen
    offset: int = 0  # as `Content` counts it
    line: int = 1
    known: int = 0  # how many of its first bytes the fingerprint covers
    fingerprint: int = 0
    seen: tuple[int, int] = (0, 0)  # size and time of change, when it was last read to its end

    def describes(self, file: BufferedReader) -> bool:
        """Whether a file begins as this one did."""
        return xxh3_64_intdigest(excerpt(file, 0, self.known)) == self.fingerprint if self.known else True


def version(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns


def quiet_for(stat: os.stat_result) -> float:
    return abs(time.time() - stat.st_mtime)


class Tail:
    def __init__(self, cursor: Cursor, path: Path) -> None:
        self.cursor, self.path = cursor, path
        self.file: BufferedReader | None = None  # held while the file is written, in case it is then deleted
        self.unmatched_since: float | None = None  # when it was rotated out of the pattern

    def open(self) -> BufferedReader:
        self.file = self.file or self.path.open("rb")
        return self.file

    def close(self) -> None:
        if self.file:
            self.file.close()
        self.file = None

    def was_rewritten(self, stat: os.stat_result) -> bool:
        file = self.open()
        if is_appendable(file):
            return stat.st_size < self.cursor.offset or not self.cursor.describes(file)
        return quiet_for(stat) >= SETTLED and not self.cursor.describes(file)

    def read(self, stat: os.stat_result, wanted: Wanted, finished: bool) -> Iterator[Chunk]:
        """What is new, up to about the size in `stat`. The cursor moves before each chunk is yielded."""
        file, settled = self.open(), quiet_for(stat) >= SETTLED
        appendable = is_appendable(file)
        if not (appendable or settled):
            return
        head = excerpt(file, 0, _FINGERPRINT)
        content = Content(file, str(self.path), wanted, self.cursor.offset, self.cursor.line)
        try:
            for chunk in content.chunks(finished=finished, settled=settled):
                if appendable and not self.cursor.describes(file):
                    return  # truncated and refilled while it was being read
                self._move(content.offset, content.line, head[: content.offset] if appendable else head)
                yield chunk
                if appendable and content.offset > stat.st_size:
                    return
            if not settled and content.offset < stat.st_size:
                return  # look at the unfinished end again
        except InputError as error:
            self.cursor = replace(self.cursor, seen=version(stat))
            yield Unreadable(str(self.path), Fault("invalid_row", f"the rest cannot be read: {error}"))
        self.cursor = replace(self.cursor, seen=version(stat))

    def _move(self, offset: int, line: int, start: bytes) -> None:
        self.cursor = replace(
            self.cursor, offset=offset, line=line, known=len(start), fingerprint=xxh3_64_intdigest(start)
        )
