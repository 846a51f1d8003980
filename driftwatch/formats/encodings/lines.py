"""Text, cut into chunks of whole records."""

import re
from collections.abc import Iterator
from io import BufferedIOBase

from driftwatch import limits
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk, Fault, Lines, Unreadable, Wanted, count_of
from driftwatch.formats.encodings import logs
from driftwatch.formats.encodings.compression import DAMAGE
from driftwatch.formats.encodings.documents import TOO_LARGE, is_whole_json
from driftwatch.formats.encodings.text_kinds import TextKind, text_kind
lazy from driftwatch.formats.encodings.delimited import find_header, find_new_header, goes_on_from

HEAD_BYTES = 256 * 1024  # holds a header of 1,000 classes, and the lines before it
_ENDLESS_LINE = 512 * limits.MIB
_LINES_IN_A_CELL = 100
_HOLE = re.compile(rb"\n\0+")  # NUL bytes between records, as truncation or a crash leaves them
_BETWEEN_DOCUMENTS = re.compile(rb"([]}])\s*\n(?=[{[])")
_TOO_LONG = Fault("too_large", f"the line is longer than the limit of {limits.LINE_BYTES // limits.MIB} MiB")


class LineReader:
    """Cuts text after whole records. `offset`, `line` and `header` say how far the chunks so far reach."""

    def __init__(self, content: BufferedIOBase, name: str, wanted: Wanted) -> None:
        self.content, self.name, self.wanted = content, name, wanted
        self.offset, self.line = 0, 1
        self.head = b""  # the file's first lines
        self.header = b""  # a later line that named a table's columns anew
        self.earlier_header = b""  # of the file that this one follows

    def chunks(self, *, finished: bool, live: bool = False, settled: bool = False) -> Iterator[Chunk]:
        """Unless the file is `finished`, a last line without its newline is left for later.

        So is a row whose quoted cell is still open. Once the file has `settled`, that row is given up on,
        and a last line that is whole JSON is taken.
        """
        pending, skipped, hole = b"", 0, 0
        for block in self._blocks(live):
            pending += block
            if not skipped and pending.startswith(b"\0"):
                after_hole = pending.lstrip(b"\0")
                self.offset, pending = self.offset + len(pending) - len(after_hole), after_hole
                if (hole := 0 if pending else hole + len(block)) > _ENDLESS_LINE:
                    raise self._endless()
            if skipped or (
                len(pending) > limits.LINE_BYTES and pending.find(b"\n", 0, limits.LINE_BYTES) < 0
            ):
                long_line, ended, pending = pending.partition(b"\n")
                skipped += len(long_line) + len(ended)
                if skipped > _ENDLESS_LINE:
                    raise self._endless()
                if not ended:
                    continue
                yield self._skip(skipped)
                skipped = 0
            if end := self._end_of_records(pending, patient=not settled or len(block) >= limits.CHUNK_BYTES):
                yield from self._chunks_of(pending[:end])
                pending = pending[end:]
            if (
                len(pending) > limits.BODY_BYTES + limits.CHUNK_BYTES
                and self._kind(pending) == "indented json"
            ):
                raise InputError(f"{self.name}: {TOO_LARGE.cause}")
        if skipped and (finished or settled):
            yield self._skip(skipped)
        elif pending and (
            finished or (settled and is_whole_json(pending) and self._kind(pending) != "table")
        ):
            yield from self._chunks_of(pending)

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

    def _kind(self, unread: bytes) -> TextKind:
        if self.header:
            return "table"
        return text_kind(self._head_with(unread), self.wanted)

    def _head_with(self, unread: bytes) -> bytes:
        return self.head + unread[: HEAD_BYTES - len(self.head)] if len(self.head) < HEAD_BYTES else self.head

    def _end_of_records(self, data: bytes, patient: bool) -> int:
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        match self._kind(data) if end else None:
            case "indented json":
                end = max((found.end() for found in _BETWEEN_DOCUMENTS.finditer(data)), default=0)
                return len(data) if is_whole_json(data[end:]) else end
            case "log":
                whole = logs.end_of_whole_lines(data, end)
                return whole if end - whole < limits.LINE_BYTES else end
            case "table" if patient and count_of(b'"', data, end) % 2:
                start = end
                for _ in range(_LINES_IN_A_CELL):
                    start = data.rfind(b"\n", 0, max(0, start - 1)) + 1
                    if data.count(b'"', start, end) % 2:
                        return start
        return end

    def _chunks_of(self, data: bytes) -> Iterator[Lines]:
        kind = self._kind(data)
        if kind == "indented json":
            yield self._documents(data)
            return
        if kind == "table" and self.earlier_header and self.line == 1:
            self._adopt_earlier_header(data)
        while kind == "table" and (found := self._new_header(data)):
            start, end = found
            if start:
                yield self._lines(data[:start])
            self.header, self.offset = data[start:end], self.offset + end - start - 1
            data = b"\n" + data[end:]  # in the header's place, so that lines keep their numbers
        yield self._lines(data)

    def _adopt_earlier_header(self, data: bytes) -> None:
        """A writer does not repeat its header when its log is rotated under it."""
        if goes_on_from(self.earlier_header, self._head_with(data), self.wanted):
            self.header = self.earlier_header

    def _new_header(self, data: bytes) -> tuple[int, int] | None:
        header = find_header(self.header or self._head_with(data), self.wanted)
        return find_new_header(data, header, self.wanted) if header else None

    def _documents(self, data: bytes) -> Lines:
        """Each on a line of its own. `line` then counts documents."""
        self.offset, self.head = self.offset + len(data), self._head_with(data)
        texts = _BETWEEN_DOCUMENTS.sub(b"\\1\0", data).replace(b"\n", b" ").split(b"\0")
        texts = texts if texts[-1].strip() else texts[:-1]
        self.line += len(texts)
        return Lines.of_json(texts, self.name, self.line - len(texts), "document")

    def _lines(self, data: bytes) -> Lines:
        self.offset += len(data)
        if b"\0" in data:
            data = _HOLE.sub(b"\n", data).lstrip(b"\0")
        self.head = self._head_with(data)
        lines = Lines(data, self.header or self.head, self.name, self.line, begins_with_head=not self.header)
        self.line += lines.newlines or count_of(b"\r", data)
        return lines

    def _skip(self, size: int) -> Unreadable:
        self.offset, self.line = self.offset + size, self.line + 1
        return Unreadable(f"{self.name}, line {self.line - 1}", _TOO_LONG)

    def _endless(self) -> InputError:
        return InputError(f"{self.name}, line {self.line}: {_TOO_LONG.cause}")
