"""The SQLite file that holds positions, open windows, evidence and reports, with its journal of posts."""

import fcntl
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Raw, Struct, json, msgpack
from xxhash import xxh3_64_digest

from driftwatch.engine.checkpoint.migrations import FORMAT_VERSION, migrate
from driftwatch.engine.report import Report
from driftwatch.engine.step import Revision
from driftwatch.errors import InputError
from driftwatch.store.disk_room import DiskRoom, is_disk_full
from driftwatch.store.history import History, HistoryLimits
from driftwatch.store.journal import SEED_BYTES, Journal
from driftwatch.store.schema import connect, pragma

FILE_NAME = "state.sqlite"
_JOURNAL, _SEED = "journal", "seed"  # an owner, and its part
_MOST_RECEIPTS = 1_000_000
_LONGEST_STEP = 4096  # reports or pages, in one transaction
_DISK_IS_FULL = "the disk is full. Free some of it, or lower history or history_megabytes"


type Parts = Iterable[tuple[tuple[str, str], bytes | None]]  # by owner and name; None removes one


class StoreError(Exception):
    """Nothing of the write was saved. The message names the cause."""


class Changes(NamedTuple):
    """All that one checkpoint writes."""

    parts: Parts
    reports: Sequence[Report]  # kept as JSON, whose fields the store does not know
    revisions: Sequence[tuple[str, Revision]]  # each with its model


class _Journalled(Struct, array_like=True):
    posts: Raw
    receipts: dict[bytes, bytes]


def position_owner(source: str) -> str:
    """Each entry of a position is a part, since of 20,000 files only a few move."""
    return f"position {source}"


class Store:
    """Used by the daemon's thread only. Other threads call `read_reports`."""

    def __init__(self, folder: Path, limits: HistoryLimits) -> None:
        self.path = folder / FILE_NAME
        with ExitStack() as undo:
            try:
                self._open(undo, limits)
            except BlockingIOError:
                raise InputError(
                    f"{self.path} is in use by another driftwatch; give each its own --state-dir"
                ) from None
            except (sqlite3.Error, OSError) as error:
                raise InputError(f"{self.path}: cannot keep state here: {self._cause(error)}") from None
            self.close = undo.pop_all().close

    def _open(self, undo: ExitStack, limits: HistoryLimits) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = os.open(self.path.parent, os.O_RDONLY)
        undo.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._room = DiskRoom(self.path)
        undo.callback(self._room.close)
        with self._room.spending_reserve():
            self._db = connect(self.path)
            undo.callback(self._db.close)
            self._history, self._page_bytes = History(self._db), pragma(self._db, "page_size")
            self._shorten_history(limits)
            self._migrate()
            self._empty_log()
        (self.id,) = self._db.execute("SELECT id FROM identity").fetchone()
        seed = self.parts(_JOURNAL).get(_SEED) or xxh3_64_digest(self.id.encode())  # before any checkpoint
        self._journal = Journal(self.path.with_name(f"{FILE_NAME}-posts"), seed)
        undo.callback(self._journal.close)
        os.fsync(lock)  # of the folder, or a power cut might take a new journal's name
        self._receipts = {**each.receipts for each in self._journalled()}  # until the next checkpoint

    def _migrate(self) -> None:
        """Bring a file of an older format to today's, all at once or not at all."""
        version = pragma(self._db, "user_version")
        if version == FORMAT_VERSION:
            return
        with self._transaction() as db:
            for (owner,) in db.execute(
                "SELECT DISTINCT owner FROM parts WHERE owner LIKE 'model %'"
            ).fetchall():
                parts = migrate(self.parts(owner), version)
                db.execute("DELETE FROM parts WHERE owner = ?", [owner])
                self._write_parts(((owner, name), data) for name, data in parts.items())
            if version == 1:
                self._from_format_1()
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _from_format_1(self) -> None:
        """It kept each position in one part, and `actual` in a column of its own, which is left unused."""
        for source, position in self.parts("positions").items():
            entries = msgpack.decode(position).items()
            self._write_parts(((position_owner(source), key), msgpack.encode(each)) for key, each in entries)
        self._db.execute("DELETE FROM parts WHERE owner = 'positions'")
        labelled = self._db.execute("SELECT serial, actual FROM reports WHERE actual IS NOT NULL")
        for serial, actual in labelled.fetchall():
            self._history.set_fields(serial, {"actual": json.decode(actual)})

    def parts(self, owner: str) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT name, data FROM parts WHERE owner = ?", [owner]))

    def sources(self) -> list[str]:
        """All that have a position, in the config or not."""
        prefix = position_owner("")
        owners = self._db.execute("SELECT DISTINCT owner FROM parts WHERE owner GLOB ?", [f"{prefix}*"])
        return [owner.removeprefix(prefix) for (owner,) in owners]

    def inbox(self) -> Iterator[bytes]:
        """The posts whose effect no checkpoint holds, in MessagePack. Release 0.1 kept them in a table."""
        for (posts,) in self._db.execute("SELECT posts FROM inbox ORDER BY serial"):
            yield posts
        for each in self._journalled():
            yield bytes(each.posts)

    def _journalled(self) -> Iterator[_Journalled]:
        return (msgpack.decode(entry, type=_Journalled) for entry in self._journal.entries())

    def receipt(self, key: bytes) -> bytes | None:
        with self._naming_causes():
            row = self._db.execute("SELECT receipt FROM receipts WHERE key = ?", [key]).fetchone()
        return row[0] if row else self._receipts.get(key)

    def journal(self, posts: Struct, receipts: Mapping[bytes, bytes]) -> None:
        """Keep posts until the next checkpoint holds their effect."""
        with self._naming_causes():
            self._journal.append(msgpack.encode((posts, receipts)))
        self._receipts |= receipts

    def checkpoint(self, changes: Changes) -> None:
        history, seed = self._history, os.urandom(SEED_BYTES)
        with self._naming_causes(), self._transaction() as db:
            db.execute("DELETE FROM inbox")
            if self._receipts:
                db.executemany("INSERT INTO receipts (key, receipt) VALUES (?, ?)", self._receipts.items())
                db.execute("DELETE FROM receipts WHERE serial <= last_insert_rowid() - ?", [_MOST_RECEIPTS])
            self._write_parts([((_JOURNAL, _SEED), seed)])
            self._write_parts(changes.parts)
            history.add(changes.reports, self._limits.reports)
            for model, revision in changes.revisions:
                history.revise(model, revision)
            if changes.reports:
                history.delete(history.past_size(self._limits.size))
        self._journal.start_over(seed)
        self._receipts.clear()
        self._room.keep_reserve()

    def limit_history(self, limits: HistoryLimits) -> None:
        """Works on a full disk too, and gives it back the room."""
        with self._naming_causes(), self._room.spending_reserve():
            self._shorten_history(limits)

    def _shorten_history(self, limits: HistoryLimits) -> None:
        self._limits = limits._replace(size=min(limits.size, self._room.disk_bytes // 2))
        history = self._history
        surplus, is_shorter = history.past_count(limits.reports), False

        def delete(count: int) -> None:
            with self._transaction():
                history.delete(surplus[-count:])
            del surplus[-count:]

        while surplus := surplus or history.past_size(self._limits.size):
            self._in_steps(delete, lambda: bool(surplus))
            is_shorter = True
        if is_shorter:
            self._shrink()

    def _shrink(self) -> None:
        db = self._db
        if pragma(db, "auto_vacuum"):
            self._in_steps(
                lambda pages: db.executescript(f"PRAGMA incremental_vacuum({pages})"),
                lambda: pragma(db, "freelist_count") > 0,
            )
        else:  # a file from format 1. If there is no room for a copy, its free pages are still used again
            with suppress(sqlite3.OperationalError):
                db.execute("VACUUM")
        self._empty_log()

    def _empty_log(self) -> None:
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _in_steps(self, step: Callable[[int], object], is_more: Callable[[], bool]) -> None:
        """Steps get as short as they must, for the log to fit in what room there is."""
        length = _LONGEST_STEP
        while is_more():
            self._db.execute("PRAGMA wal_checkpoint(RESTART)")
            try:
                step(length)
            except (sqlite3.Error, OSError) as error:
                length //= 4
                if not length or not is_disk_full(error, self.path.parent):
                    raise

    def _write_parts(self, parts: Parts) -> None:
        for key, data in parts:
            if data is None:
                self._db.execute("DELETE FROM parts WHERE owner = ? AND name = ?", key)
            else:
                self._db.execute("REPLACE INTO parts VALUES (?, ?, ?, ?)", (*key, zlib.crc32(data), data))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db
            self._room.grow_to(pragma(self._db, "page_count") * self._page_bytes)

    @contextmanager
    def _naming_causes(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = self._cause(error)
            self._empty_log()  # the next try may fit in its room
            self._journal.trim()
            raise StoreError(cause) from None

    def _cause(self, error: Exception) -> str:
        if is_disk_full(error, self.path.parent):
            return _DISK_IS_FULL
        return str(getattr(error, "strerror", error))
