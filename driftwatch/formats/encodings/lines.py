"""Text, cut into chunks of whole records."""

import re
from collections.abc import Iterator
from functools import lru_cache
from io import BufferedIOBase
from typing import Literal

from driftwatch import limits
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk, Fault, Lines, Unreadable, count_of
from driftwatch.formats.encodings.compression import DAMAGE

HEAD_BYTES = 256 * 1024  # holds a header of 1,000 classes, and the lines before it
_ENDLESS_LINE = 512 * limits.MIB
_LINES_IN_A_CELL = 100
_HOLE = re.compile(rb"\n\0+")  # NUL bytes between records, as truncation or a crash leaves them
_TOO_LONG = Fault("too_large", f"the line is longer than the limit of {limits.LINE_BYTES // limits.MIB} MiB")


@lru_cache(8)
def text_encoding(head: bytes) -> Literal["json", "delimited"]:
    """What a text file holds. Its first lines may be garbage, or a table's title."""
    starts = [line.lstrip(b"\xef\xbb\xbf \t")[:2] for line in head.split(b"\n", 30)[:30]]
    starts = [start for start in starts if start.strip()]
    records = sum(start.startswith((b"{", b"[{", b"[[")) for start in starts)
    is_json = records > 0 and (starts[0].startswith(b"{") or 4 * records >= len(starts))
    return "json" if is_json else "delimited"


class LineReader:
    """Cuts text after whole records. `offset` and `line` say how far the chunks so far reach."""

    def __init__(
        self, content: BufferedIOBase, name: str, offset: int = 0, line: int = 1, head: bytes = b""
    ) -> None:
        self.content, self.name = content, name
        self.offset, self.line, self.head = offset, line, head

    def chunks(self, *, finished: bool, live: bool = False, settled: bool = False) -> Iterator[Chunk]:
        """Unless the file is `finished`, a last line without its newline is left for later.

        So is a row whose quoted cell is still open, unless the file has `settled`.
        """
        pending, skipped = b"", 0
        for block in self._blocks(live):
            pending += block
            if not skipped and pending.startswith(b"\0"):
                after_hole = pending.lstrip(b"\0")
                self.offset, pending = self.offset + len(pending) - len(after_hole), after_hole
            if skipped or (
                len(pending) > limits.LINE_BYTES and pending.find(b"\n", 0, limits.LINE_BYTES) < 0
            ):
                long_line, ended, pending = pending.partition(b"\n")
                skipped += len(long_line) + len(ended)
                if skipped > _ENDLESS_LINE:
                    raise InputError(f"{self.name}, line {self.line}: {_TOO_LONG.cause}")
                if not ended:
                    continue
                yield self._skip(skipped)
                skipped = 0
            if end := self._end_of_records(pending, patient=not settled or len(block) >= limits.CHUNK_BYTES):
                yield self._lines(pending[:end])
                pending = pending[end:]
        if finished and (pending or skipped):
            yield self._skip(skipped) if skipped else self._lines(pending)

    def _blocks(self, live: bool) -> Iterator[bytes]:
        pieces, size = [], 0
        try:
            while piece := self.content.read1(limits.CHUNK_BYTES):
                pieces.append(piece)
                size += len(piece)
                if live or size >= limits.CHUNK_BYTES:
                    yield b"".join(pieces)
                    pieces, size = [], 0
        except DAMAGE:
            yield b"".join(pieces)  # what came before the damage is good
            raise
        if pieces:
            yield b"".join(pieces)

    def _end_of_records(self, data: bytes, patient: bool) -> int:
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        if (
            patient
            and text_encoding(self.head or data[:HEAD_BYTES]) == "delimited"
            and count_of(b'"', data, end) % 2
        ):
            start = end
            for _ in range(_LINES_IN_A_CELL):
                start = data.rfind(b"\n", 0, max(0, start - 1)) + 1
                if data.count(b'"', start, end) % 2:
                    return start
        return end

    def _lines(self, data: bytes) -> Lines:
        self.offset += len(data)
        if b"\0" in data:
            data = _HOLE.sub(b"\n", data).lstrip(b"\0")
        if len(self.head) < HEAD_BYTES:
            self.head += data[: HEAD_BYTES - len(self.head)]
        lines = Lines(data, self.head, self.name, self.line)
        self.line += count_of(b"\n", data) or count_of(b"\r", data)
        return lines

    def _skip(self, size: int) -> Unreadable:
        self.offset, self.line = self.offset + size, self.line + 1
        return Unreadable(f"{self.name}, line {self.line - 1}", _TOO_LONG)
