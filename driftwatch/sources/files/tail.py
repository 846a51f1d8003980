"""One followed file, read a chunk at a time."""

import os
import time
from collections.abc import Generator
from contextlib import suppress
from io import BufferedReader
from math import inf

import numpy as np

from driftwatch.errors import CutShort, InputError
from driftwatch.formats.chunks import Chunk, Fault, Unreadable, Wanted
from driftwatch.formats.encodings.content import Content, is_appendable
from driftwatch.formats.hashes.records import only
from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.cursor import Cursor
from driftwatch.sources.files.storage import Entry, Storage
from driftwatch.sources.source import Records

# Without a write, after which a file that lacks its end is taken for damaged. A writer that begins a file
# each hour may hold all of it back until then.
_ABANDONED_SECONDS = 2 * 3600


class Tail:
    def __init__(self, storage: Storage, contents: Contents, partition: int, entry: Entry) -> None:
        self.storage, self.contents = storage, contents
        self.partition, self.entry = partition, entry
        self.file: BufferedReader | None = None
        self.unnamed_since: float | None = None  # when it was rotated out of the pattern
        self.error: str | None = None  # of the last attempt to open or read it
        self.waiting_since: float | None = None  # to be recognised
        self.waits_for_other = False  # file to be read, which it may be a copy of
        self.next_try = 0.0
        self.last_turn = 0.0
        self.was_previewed = False
        self.starts_at = -inf  # in event time, if it was previewed
        self._chunks: Generator[Records] | None = None

    @property
    def cursor(self) -> Cursor:
        return self.contents.cursors[self.partition]

    @property
    def is_deleted(self) -> bool:
        """Only an open file can tell."""
        with suppress(OSError):  # as on a mount that is lost
            return self.file is not None and os.fstat(self.file.fileno()).st_nlink == 0
        return False

    def open(self) -> BufferedReader:
        self.file = self.file or self.storage.open(self.cursor.identity, self.entry.path)
        return self.file

    def close(self) -> None:
        self.stop_reading()
        if self.file:
            self.file.close()
        self.file = None

    def stop_reading(self) -> None:
        """Frees the buffers. To go on with a compressed file then costs a pass over what was read."""
        if self._chunks:
            self._chunks.close()
        self._chunks = None

    def was_rewritten(self) -> bool:
        return not self.cursor.describes(self.open())

    def content_after(self, cursor: Cursor, wanted: Wanted) -> Content:
        content = Content(self.open(), self.entry.path, wanted, cursor.offset, cursor.line, cursor.header)
        if not cursor.offset:
            content.earlier_header = self.contents.header_before(self.cursor)
        return content

    def give_up_if_abandoned(self) -> None:
        if self.cursor.awaits_end and self.entry.quiet_seconds >= _ABANDONED_SECONDS:
            self.contents.change(self.partition, awaits_end=False, is_read=False)

    def preview(self, wanted: Wanted) -> Chunk | None:
        """The next chunk. The cursor stays where it is."""
        self.was_previewed = True
        chunks = self.content_after(self.cursor, wanted).chunks(finished=False, settled=False)
        with suppress(InputError):  # it is met again, and reported, when the file is read
            return next(chunks, None)
        return None

    def place_in_time(self, earliest: float) -> None:
        self.starts_at = earliest

    def next_records(self, wanted: Wanted, finished: bool = False) -> Records | None:
        """None once it has been read as far as it was listed. The cursor has moved past what is returned."""
        self._chunks = self._chunks or self._read(wanted, finished or self.storage.files_are_finished)
        self.last_turn = time.monotonic()
        if (records := next(self._chunks, None)) is None:
            self._chunks = None
        return records

    def _read(self, wanted: Wanted, finished: bool) -> Generator[Records]:
        file, entry = self.open(), self.entry
        can_grow, settled = is_appendable(file), entry.is_settled
        content = self.content_after(self.cursor, wanted)
        try:
            for chunk in content.chunks(finished=finished, settled=settled):
                before = self.cursor
                after = before.after(chunk, content)
                if after is None or (can_grow and not before.describes(file)):
                    return  # truncated, and perhaps refilled, since it was listed
                self.contents.put(self.partition, after)
                if has_caught_up := can_grow and after.offset >= self.entry.size:
                    self.mark_read()
                yield Records(_without_copies(chunk, before, after), partition=self.partition)
                if has_caught_up:
                    return
        except InputError as error:
            if isinstance(error, CutShort) and not finished and entry.quiet_seconds < _ABANDONED_SECONDS:
                if entry == self.entry:
                    self.mark_read(max(1, entry.size - self.cursor.packed_size), awaits_end=True)
                return
            is_news = not self.cursor.error
            self.mark_read(self.cursor.unread_bytes, str(error).encode(errors="replace").decode())
            if is_news:
                fault = Fault("invalid_row", f"the rest cannot be read: {self.cursor.error}")
                yield Records(Unreadable(entry.path, fault), partition=self.partition)
            return
        unfinished = max(0, entry.size - content.offset) if can_grow else 0
        if entry == self.entry and (settled or not unfinished):  # or its end is looked at again
            self.mark_read(unfinished)

    def mark_read(self, unfinished_bytes: int = 0, error: str = "", awaits_end: bool = False) -> None:
        self.contents.change(
            self.partition,
            is_read=True,
            unfinished_bytes=unfinished_bytes,
            error=error,
            awaits_end=awaits_end,
        )


def _without_copies(chunk: Chunk, before: Cursor, after: Cursor) -> Chunk | None:
    if not before.copies:
        return chunk
    kept = np.ones(after.records - before.records, bool)
    for first, last in before.copies:
        kept[max(0, first - before.records) : max(0, last - before.records)] = False
    return only(chunk, kept)
