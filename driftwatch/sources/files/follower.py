"""The source that follows files through growth, rotation, replacement, absence and compaction.

Each round lists the files, says which have unread records, and reads those. What has been read is
kept by content (contents.py), a new file is held against that (recognition.py), and each content is
one partition for good.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from threading import Event

from driftwatch import limits
from driftwatch.formats.chunks import Wanted
from driftwatch.formats.encodings.content import is_appendable
from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.followed import FollowedFiles
from driftwatch.sources.files.recognition import Recognition
from driftwatch.sources.files.storage import SETTLED_SECONDS, Storage
from driftwatch.sources.files.tail import Tail
from driftwatch.sources.source import Emit, Position, Preview, Records, Source, Status

LATE_WRITE_SECONDS = 30.0  # in which a writer may still add to a file that was rotated away
_IDLE_SHARE, _BUSY_SHARE = 0.04, 0.2  # that listing may take: of a core, and of the time
_BUSY_POLL = 0.02
_LONGEST_POLL = 60.0
_MOST_IN_TURNS = 64
_FEW_FILES, _SMALL_FILE = 8, 65_536  # and bytes. These may all begin at once while there is room.
_MOST_UNPACKING = 8  # compressed files and tables that are read at once: each holds megabytes


class FileSource(Source):
    def __init__(self, storage: Storage, position: Position, wanted: Wanted) -> None:
        self.storage, self.wanted = storage, wanted
        self.contents = Contents(position)
        self.files = FollowedFiles(storage, self.contents)
        self.recognition = Recognition(self.files, wanted)
        self._paused: frozenset[int] = frozenset()
        self._unpacking: dict[Tail, None] = {}
        self._status: Status | None = None
        self._has_read = False  # since the last status
        self._was_pressed = False  # when this round began
        self._let_through: set[int] = set()  # in this round, though paused

    def pause(self, partitions: frozenset[int]) -> None:
        self._paused = partitions

    def unread_while_down(self) -> frozenset[int]:
        """A bucket that cannot be listed gathers objects, of which no partition is known yet."""
        return frozenset([0] if self.contents.cursors else [])

    def read(self, emit: Emit, stop: Event) -> None:
        self._status = None
        self.files.leave_to_rivals()
        try:
            while not stop.is_set():
                self._round(emit, stop)
        finally:
            self.files.close_all()

    def _round(self, emit: Emit, stop: Event) -> None:
        started, spent = time.monotonic(), time.thread_time()
        self.files.absence.forget_returned()
        named, errors = self.storage.listing()
        self.files.update(named)
        if named:
            self.files.absence.forget_quiet()
        waiting = self.files.waiting()
        for tail in waiting:
            tail.give_up_if_abandoned()
        if not named and not errors:
            errors = [f"no file matches {self.storage.name}{'' if self.contents.cursors else ' yet'}"]
        status = _status(errors + self.files.rivals.errors(named), waiting, self.files.absence.partitions)
        listing_seconds, listing_cpu = time.monotonic() - started, time.thread_time() - spent
        if self._has_read or status != self._status:
            emit(status)
        self._status, self._has_read, paused = status, False, self._paused
        self._was_pressed = self.is_pressed
        if self.in_turns:
            self._preview(waiting, emit, stop)
            waiting.sort(key=lambda tail: tail.starts_at)
            self._let_through = self._earliest_small(waiting)
        reading_seconds = max(self.storage.poll_seconds, listing_seconds / _BUSY_SHARE)
        is_cut_short = self._read_in_order(
            waiting, status.unread, time.monotonic() + reading_seconds, emit, stop
        )
        self._let_go(emit)
        if not errors and all(tail.cursor.is_recognised for tail in waiting if self._is_followed(tail)):
            self.files.losses.count(self.files.listed_at)
            self.contents.forget_oldest()
        self._emit(emit, Records(None))
        if not is_cut_short and not (status.behind and self._has_read):
            least = self.storage.poll_seconds / 10 if self._has_read else self.storage.poll_seconds
            self._rest(min(_LONGEST_POLL, max(least, listing_cpu / _IDLE_SHARE)), paused, stop)

    def _rest(self, seconds: float, paused: frozenset[int], stop: Event) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and (not paused or paused == self._paused):
            if stop.wait(min(left, _BUSY_POLL) if paused else left):
                return

    def _preview(self, waiting: list[Tail], emit: Emit, stop: Event) -> None:
        """No window closes until each file's place in time is known, so a chunk of each would pile up."""
        unknown = [tail for tail in waiting if not (tail.last_turn or tail.was_previewed)]
        if not self._was_pressed:  # a look at a small file costs as much as to read it
            unknown = [tail for tail in unknown if tail.cursor.unread_bytes > _SMALL_FILE]
        for tail in unknown if len(unknown) > _FEW_FILES else ():
            if stop.is_set():
                return
            with self._noting_errors(tail):
                if (chunk := tail.preview(self.wanted)) is not None:
                    emit(Preview(chunk, tail.partition, tail.place_in_time))

    def _earliest_small(self, waiting: list[Tail]) -> set[int]:
        """If the first may be read, so may a run of them, or each window would take a listing of its own."""
        unread = islice((tail for tail in waiting if not (tail.cursor.is_read or tail.error)), _MOST_IN_TURNS)
        run = list(takewhile(lambda tail: tail.was_previewed and tail.entry.size <= _SMALL_FILE, unread))
        return {tail.partition for tail in run} if run and run[0].partition not in self._paused else set()

    def _read_in_order(
        self, waiting: list[Tail], unread: frozenset[int], until: float, emit: Emit, stop: Event
    ) -> bool:
        """True if there is more to read at once."""
        queue, turns, is_more = self._readable(waiting), deque[Tail](), False
        width = _MOST_IN_TURNS if self.in_turns else 1
        while not stop.is_set():
            turns.extend(sorted(islice(queue, width - len(turns)), key=lambda tail: tail.last_turn))
            if not turns:
                return is_more
            tail = turns.popleft()
            if self._is_ready(tail, stop):
                if tail.partition not in unread:  # it turned out to be a known content: say so first
                    is_more = True
                elif self._take_turn(tail, emit):
                    turns.append(tail)
                elif self._paused and tail.cursor.is_read:  # they may wait to hear that it has ended
                    is_more = True
            if (time.monotonic() > until and self._has_read) or (self.is_pressed and not self._was_pressed):
                return True
        return False

    def _readable(self, waiting: list[Tail]) -> Iterator[Tail]:
        unpacking: list[Tail] = []
        for tail in waiting:
            if not self._has_work(tail):
                continue
            if tail.cursor.packed_size:
                unpacking = [each for each in unpacking if self._has_work(each)]
                if len(unpacking) >= _MOST_UNPACKING:
                    continue
                unpacking.append(tail)
            yield tail

    def _is_followed(self, tail: Tail) -> bool:
        """A file is let go in the middle of a round if another takes over its content."""
        return self.files.holder(tail.partition) is tail

    def _has_work(self, tail: Tail) -> bool:
        is_paused = tail.partition in self._paused if self.in_turns else self._paused  # none may overtake
        return (
            self._is_followed(tail)
            and not tail.cursor.is_read
            and (not is_paused or tail.partition in self._let_through)
        )

    def _is_ready(self, tail: Tail, stop: Event) -> bool:
        if not self._has_work(tail):
            return False
        with self._noting_errors(tail):
            if not (tail.entry.is_settled or is_appendable(tail.open())):
                return False
            is_known = tail.cursor.is_recognised or self.recognition.settle(tail, stop)
            return is_known and not tail.cursor.is_read
        return False

    def _take_turn(self, tail: Tail, emit: Emit) -> bool:
        """Read one chunk. True if the file may have more."""
        records = None
        with self._noting_errors(tail):
            records = tail.next_records(self.wanted)
        self._unpacking.pop(tail, None)
        if records is None:
            return False
        self._emit(emit, records)
        if tail.cursor.is_read or (self.in_turns and not tail.cursor.packed_size):
            tail.stop_reading()
        elif tail.cursor.packed_size:
            self._unpacking[tail] = None
            for idle in list(self._unpacking)[:-_MOST_UNPACKING]:
                del self._unpacking[idle]
                idle.stop_reading()
        return not tail.cursor.is_read

    @contextmanager
    def _noting_errors(self, tail: Tail) -> Iterator[None]:
        """One file that cannot be read must not hold up the others."""
        try:
            yield
        except FileNotFoundError:  # it has moved since it was listed
            tail.close()
        except OSError as error:
            tail.error = f"{tail.entry.path}: {error.strerror or error}"
            tail.close()
        else:
            tail.error = None
        finally:
            self.files.used(tail)

    def _let_go(self, emit: Emit) -> None:
        """Finish the files that were rotated away or deleted, once nothing more is written to them."""
        for tail in list(self.files.unnamed):
            assert tail.unnamed_since
            cursor, unnamed_for = tail.cursor, time.monotonic() - tail.unnamed_since
            patience = 2 * SETTLED_SECONDS if tail.is_deleted else LATE_WRITE_SECONDS
            if not (cursor.is_read or tail.error) or min(unnamed_for, tail.entry.quiet_seconds) < patience:
                continue
            if cursor.unfinished_bytes and self.storage.is_reachable(tail.entry.path):
                with self._noting_errors(tail):
                    while records := tail.next_records(self.wanted, finished=True):
                        self._emit(emit, records)
            self.files.release(tail)

    def _emit(self, emit: Emit, records: Records) -> None:
        records.moved, records.lost = self.contents.take_moves(), self.files.losses.take()
        self._has_read |= records.partition != 0
        if records.chunk or records.moved or records.lost:
            emit(records)


def _status(errors: list[str], waiting: list[Tail], absent: frozenset[int]) -> Status:
    errors = [*errors, *(error for tail in waiting if (error := tail.error or tail.cursor.error))]
    others = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    readable = [tail for tail in waiting if not (tail.cursor.is_read or tail.error)]
    return Status(
        f"{min(errors)}{others}".encode(errors="replace").decode() if errors else None,
        lag=sum(tail.cursor.unread_records for tail in waiting),
        behind=sum(tail.cursor.unread_bytes for tail in readable) > limits.CHUNK_BYTES,
        unread=absent.union(tail.partition for tail in readable if not tail.waits_for_other),
    )
