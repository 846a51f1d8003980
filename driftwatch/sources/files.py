"""Files that match a path or glob, followed through growth, rotation, truncation and compression."""

import os
import time
from contextlib import suppress
from glob import glob
from pathlib import Path
from stat import S_ISREG
from threading import Event

import msgspec
from msgspec.structs import astuple, replace

from driftwatch.formats.chunks import Wanted
from driftwatch.limits import CHUNK_BYTES
from driftwatch.sources.source import Emit, Position, Records, Source, Status, partition_number
from driftwatch.sources.tail import SETTLED, Cursor, Tail, quiet_for, version

Listing = dict[str, tuple[Path, os.stat_result]]  # by device and inode
_POLL = 0.2
_LATE_WRITES = 30.0  # seconds in which a writer may still add to a file that was rotated away
_MOST_HELD_OPEN = 128
_MOST_GONE = 1000
_GONE = "gone "  # marks the cursor of a file that is no more, in case a copy of it turns up


def _listing(paths: list[Path]) -> Listing:
    found: Listing = {}
    for path in paths:
        with suppress(FileNotFoundError):
            if S_ISREG((stat := path.stat()).st_mode):
                found[f"{stat.st_dev}:{stat.st_ino}"] = (path, stat)
    return found


def _is_named_as_copy(path: Path, cursor: Cursor) -> bool:
    """app.log may be copied to app.log.1 or app-2027.log.gz, or be written anew under its own name."""
    original = Path(os.fsdecode(cursor.path))
    stem = original.name.partition(".")[0] if path.suffix == ".gz" else original.name
    rest = path.name.removeprefix(stem)
    return path.parent == original.parent and rest != path.name and rest[:1] in ".-_"


def _is_copy(path: Path, cursor: Cursor) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return cursor.known > 0 and cursor.describes(file)
    return False


class FileSource(Source):
    def __init__(self, pattern: str, position: Position, wanted: Wanted) -> None:
        self.pattern, self.wanted = pattern, wanted
        cursors = msgspec.convert(position, dict[str, Cursor])
        self.gone = {key: cursor for key, cursor in cursors.items() if key.startswith(_GONE)}
        self.tails = {
            key: Tail(cursor, Path(os.fsdecode(cursor.path)))
            for key, cursor in cursors.items()
            if key not in self.gone
        }
        self.moved: Position = {}  # since the last records that were emitted
        self.status: Status | None = None

    def read(self, emit: Emit, stop: Event) -> None:
        self.status = None
        try:
            while not stop.is_set():
                started = time.thread_time()
                busy = self._round(emit, stop)
                # With thousands of files, look less often rather than keep a core busy.
                stop.wait(0.02 if busy else min(10, max(_POLL, 100 * (time.thread_time() - started))))
        finally:
            for tail in self.tails.values():
                tail.close()

    def _round(self, emit: Emit, stop: Event) -> bool:
        names = [self.pattern] if Path(self.pattern).exists() else glob(self.pattern, recursive=True)  # noqa: PTH207
        matching = _listing(list(map(Path, names)))
        error = None if matching else f"no file matches {self.pattern} yet"
        stats = self._reconcile(matching)
        # Files that were rotated away first, then the oldest first.
        order = sorted(stats, key=lambda key: (key in matching, stats[key].st_mtime_ns, self.tails[key].path))
        unread = [key for key in order if version(stats[key]) != self.tails[key].cursor.seen]
        busy = False
        for key in list(unread):
            tail = self.tails[key]
            self._tell(emit, error, unread, stats, always=False)
            try:
                for chunk in tail.read(stats[key], self.wanted, finished=False):
                    self._emit(emit, key, Records(chunk, partition=partition_number(key)))
                    self._tell(emit, error, unread, stats, always=False)
                    busy = True
                    if stop.is_set():
                        return True
            except OSError as failure:  # one unreadable file must not hold up the others
                error = f"{tail.path}: {failure.strerror}"
            if version(stats[key]) == tail.cursor.seen:
                self.moved[key] = astuple(tail.cursor)
            if len(unread) > _MOST_HELD_OPEN:
                tail.close()
            unread.remove(key)
        self._let_go(emit, stats)
        self._tell(emit, error, unread, stats, always=busy)
        return busy

    def _reconcile(self, matching: Listing) -> dict[str, os.stat_result]:
        """Match what is on disk with what has been read. Returns the state of each followed file."""
        stats = {}
        departed = []
        for key, tail in list(self.tails.items()):
            stat = self._locate(key, tail, matching)
            with suppress(OSError):
                if stat is None or (version(stat) != tail.cursor.seen and tail.was_rewritten(stat)):
                    departed.append(tail.cursor)
                    self._bury(key)
                    continue
            if stat is not None:
                stats[key] = stat
        # A copy made just before a truncation may hold lines that were not yet read.
        for cursor in departed:
            folder = Path(os.fsdecode(cursor.path)).parent
            copies = _listing([path for path in folder.glob("*") if _is_named_as_copy(path, cursor)])
            for key, (path, stat) in copies.items():
                if key not in self.tails and key not in matching and _is_copy(path, cursor):
                    self._follow(key, path, stat, cursor)
                    stats[key] = stat
                    break
        known = [("", tail.cursor) for tail in self.tails.values()] + list(self.gone.items())
        for key, (path, stat) in matching.items():
            if key not in self.tails and self._admit(key, path, stat, known):
                stats[key] = stat
        return stats

    def _locate(self, key: str, tail: Tail, matching: Listing) -> os.stat_result | None:
        if key in matching:
            tail.path, stat = matching[key]
            tail.unmatched_since = None
            return stat
        tail.unmatched_since = tail.unmatched_since or time.monotonic()
        if tail.file:
            return os.fstat(tail.file.fileno())
        found = _listing([tail.path]).get(key) or _listing(list(tail.path.parent.glob("*"))).get(key)
        if found:
            tail.path = found[0]
        return found[1] if found else None

    def _admit(self, key: str, path: Path, stat: os.stat_result, known: list[tuple[str, Cursor]]) -> bool:
        """Follow a new file: from its start, or if it is a copy from where its original was left."""
        for gone_key, cursor in known:
            if not cursor.known or not _is_named_as_copy(path, cursor):
                continue
            if os.fsencode(path) == cursor.path:
                # The same name is the same content only if it replaced the old file just now, whole.
                if (
                    gone_key
                    and not gone_key.startswith(f"{_GONE}{key} ")
                    and self._replaces(path, stat, cursor)
                ):
                    self._follow(key, path, stat, cursor)
                    return True
            elif quiet_for(stat) < SETTLED:
                return False  # perhaps a copy that is still being written
            elif _is_copy(path, cursor):
                if gone_key:
                    self._follow(key, path, stat, cursor)
                return bool(gone_key)  # while its original is followed, a copy waits
        self._follow(key, path, stat, Cursor(os.fsencode(path)))
        return True

    def _replaces(self, path: Path, stat: os.stat_result, cursor: Cursor) -> bool:
        return stat.st_size >= cursor.offset and _is_copy(path, cursor)

    def _follow(self, key: str, path: Path, stat: os.stat_result, cursor: Cursor) -> None:
        if path.suffix != ".gz" and stat.st_size < cursor.offset:  # a copy made before the last lines came
            cursor = replace(cursor, offset=stat.st_size)
        self.tails[key] = Tail(replace(cursor, seen=(0, 0)), path)
        self.moved[key] = astuple(self.tails[key].cursor)

    def _bury(self, key: str) -> None:
        tail = self.tails.pop(key)
        tail.close()
        self.moved[key] = None
        if tail.cursor.known:
            name = f"{_GONE}{key} {tail.cursor.fingerprint}"
            self.gone[name], self.moved[name] = tail.cursor, astuple(tail.cursor)
        for oldest in list(self.gone)[:-_MOST_GONE]:
            del self.gone[oldest]
            self.moved[oldest] = None

    def _let_go(self, emit: Emit, stats: dict[str, os.stat_result]) -> None:
        """Finish files that are gone for good, and close those that are no longer written."""
        held = 0
        for key, stat in stats.items():
            tail = self.tails[key]
            since = tail.unmatched_since
            if since and (
                stat.st_nlink == 0 or min(time.monotonic() - since, quiet_for(stat)) > _LATE_WRITES
            ):
                with suppress(OSError):
                    for chunk in tail.read(stat, self.wanted, finished=True):
                        self._emit(emit, key, Records(chunk, partition=partition_number(key)))
                self._bury(key)
            elif tail.file and (held := held + 1) > _MOST_HELD_OPEN:
                tail.close()
        if self.moved:
            self._emit(emit, None, Records(None))

    def _emit(self, emit: Emit, key: str | None, records: Records) -> None:
        records.moved, self.moved = self.moved, {}
        if key is not None:
            records.moved[key] = astuple(self.tails[key].cursor)
        emit(records)

    def _tell(
        self, emit: Emit, error: str | None, unread: list[str], stats: dict[str, os.stat_result], always: bool
    ) -> None:
        cursors = [self.tails[key].cursor for key in unread]
        waiting = sum(
            max(0, stats[key].st_size - each.offset) for key, each in zip(unread, cursors, strict=True)
        )
        line_length = next((each.offset / (each.line - 1) for each in cursors if each.line > 1), 100)
        status = Status(
            error,
            lag=int(waiting / line_length),
            behind=waiting > CHUNK_BYTES,
            partitions=len(stats),
            unread=frozenset(map(partition_number, unread)),
        )
        if always or status != self.status:
            emit(status)
        self.status = status
