"""The one SQLite file that holds positions, open windows, evidence, unprocessed posts and reports."""

import fcntl
import os
import sqlite3
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from driftwatch.engine.checkpoint.migrations import FORMAT_VERSION, migrate
from driftwatch.engine.report import Report
from driftwatch.engine.step import Revision
from driftwatch.errors import InputError

FILE_NAME = "state.sqlite"
POSITIONS = "positions"  # the owner of the sources' parts; every other owner is a model
StoreError = sqlite3.Error
_APPLICATION_ID = int.from_bytes(b"drft")
_MOST_REPORTS = 200_000
_MOST_RECEIPTS = 1_000_000
_PRUNE_AFTER = 2000  # reports
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE identity (id TEXT NOT NULL);
CREATE TABLE parts (
    owner TEXT NOT NULL, name TEXT NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (owner, name));
CREATE TABLE inbox (serial INTEGER PRIMARY KEY, posts BLOB NOT NULL);
CREATE TABLE receipts (serial INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, receipt BLOB NOT NULL);
CREATE TABLE reports (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT NOT NULL, segment TEXT NOT NULL,
    window INTEGER NOT NULL, report BLOB NOT NULL);
CREATE INDEX reports_of_stream ON reports (model, segment, serial, window);
"""


class Changes(NamedTuple):
    """All that one checkpoint writes."""

    parts: Mapping[tuple[str, str], bytes | None]  # by owner and name; None removes one
    reports: Sequence[Report]  # kept as JSON, whose fields the store does not know
    revisions: Sequence[tuple[str, Revision]]  # each with its model


class Store:
    """Used by the daemon's thread only. Other threads call `read_reports`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{self.path} is in use by another driftwatch; give each its own --state-dir"
            ) from None
        except OSError as error:
            raise InputError(f"{folder}: cannot keep state here: {error.strerror}") from None
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            is_new = self._is_blank()
            self._db = sqlite3.connect(self.path, isolation_level=None)
            self._db.execute("PRAGMA page_size = 16384")
            self._db.execute("PRAGMA secure_delete = FAST")  # or each post is written twice
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")  # a 200 must survive a power cut
            self._db.execute("PRAGMA journal_size_limit = 67108864")
            if is_new:
                self._db.executescript(
                    f"{_SCHEMA} INSERT INTO identity VALUES ('{uuid.uuid4().hex}'); COMMIT;"
                )
            self._migrate()
            (self.id,) = self._db.execute("SELECT id FROM identity").fetchone()
        except (StoreError, OSError, InputError) as error:
            os.close(self._lock)
            if isinstance(error, InputError):
                raise
            raise InputError(f"{self.path}: cannot keep state here: {error}") from None
        self._since_pruning = 0

    def _is_blank(self) -> bool:
        """Refuses a file that is not whole, without writing to it."""
        try:
            with _read_only(self.path) as db:
                ((application, version),) = db.execute(
                    "SELECT * FROM pragma_application_id, pragma_user_version"
                )
                if not application and not db.execute("SELECT 1 FROM sqlite_schema").fetchone():
                    return True
                if application != _APPLICATION_ID:
                    raise self.damaged("it is not driftwatch's")
                if version > FORMAT_VERSION:
                    raise InputError(
                        f"{self.path} has format {version}, from a newer driftwatch; this one reads format "
                        f"{FORMAT_VERSION}. Upgrade, or use another --state-dir"
                    )
                if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise self.damaged(verdict.splitlines()[-1])
                for checksum, data in db.execute("SELECT checksum, data FROM parts"):
                    if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
                        raise self.damaged("a checksum does not match")
        except (StoreError, UnicodeError) as error:
            raise self.damaged(str(error)) from None
        return False

    def _migrate(self) -> None:
        """Bring a file of an older format to today's, all at once or not at all."""
        ((version,),) = self._db.execute("PRAGMA user_version")
        if version == FORMAT_VERSION:
            return
        with self._transaction() as db:
            models = db.execute("SELECT DISTINCT owner FROM parts WHERE owner != ?", [POSITIONS])
            for (owner,) in models.fetchall():
                parts = migrate(self.parts(owner), version)
                db.execute("DELETE FROM parts WHERE owner = ?", [owner])
                self._write_parts({(owner, name): data for name, data in parts.items()})
            if version == 1:  # it kept `actual` in a column of its own, which is left unused
                labelled = db.execute("SELECT serial, actual FROM reports WHERE actual IS NOT NULL")
                for serial, actual in labelled.fetchall():
                    self._revise(serial, {"actual": json.decode(actual)})
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is damaged ({cause}). Restore it, or move it away to start afresh")

    def parts(self, owner: str) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT name, data FROM parts WHERE owner = ?", [owner]))

    def inbox(self) -> Iterator[bytes]:
        for (posts,) in self._db.execute("SELECT posts FROM inbox ORDER BY serial"):
            yield posts

    def receipt(self, key: bytes) -> bytes | None:
        row = self._db.execute("SELECT receipt FROM receipts WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def journal(self, posts: bytes, receipts: Mapping[bytes, bytes]) -> None:
        """Keep posts until the next checkpoint holds their effect."""
        with self._transaction() as db:
            db.execute("INSERT INTO inbox (posts) VALUES (?)", [posts])
            if receipts:
                db.executemany("INSERT INTO receipts (key, receipt) VALUES (?, ?)", receipts.items())
                db.execute("DELETE FROM receipts WHERE serial <= last_insert_rowid() - ?", [_MOST_RECEIPTS])

    def checkpoint(self, changes: Changes, history: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM inbox")
            self._write_parts(changes.parts)
            db.executemany(
                "INSERT INTO reports (model, segment, window, report) VALUES (?, ?, ?, ?)",
                [
                    (each["model"], each["segment"], each["window"], json.encode(each))
                    for each in changes.reports
                ],
            )
            for model, (segment, window, fields) in changes.revisions:
                newest = db.execute(
                    "SELECT serial FROM reports WHERE model = ? AND segment = ? AND window = ? "
                    "ORDER BY serial DESC LIMIT 1",
                    [model, segment, window],
                )
                for (serial,) in newest.fetchall():
                    self._revise(serial, fields)
            self._since_pruning += len(changes.reports)
            if self._since_pruning >= min(_PRUNE_AFTER, history):
                self._prune(history)

    def _write_parts(self, parts: Mapping[tuple[str, str], bytes | None]) -> None:
        for (owner, name), data in parts.items():
            if data is None:
                self._db.execute("DELETE FROM parts WHERE owner = ? AND name = ?", [owner, name])
            else:
                row = [owner, name, zlib.crc32(data), data]
                self._db.execute("REPLACE INTO parts VALUES (?, ?, ?, ?)", row)

    def _revise(self, serial: int, fields: dict[str, Any]) -> None:
        ((report,),) = self._db.execute("SELECT report FROM reports WHERE serial = ?", [serial])
        revised = json.encode(json.decode(report) | fields)
        self._db.execute("UPDATE reports SET report = ? WHERE serial = ?", [revised, serial])

    def _prune(self, history: int) -> None:
        counts = self._db.execute("SELECT model, segment, count(*) FROM reports GROUP BY 1, 2").fetchall()
        # The longest histories give way first, and many streams must not make the file grow without end.
        most = min(history, max(100, _MOST_REPORTS // max(1, len(counts))))
        self._db.executemany(
            "DELETE FROM reports WHERE serial IN "
            "(SELECT serial FROM reports WHERE model = ? AND segment = ? ORDER BY serial LIMIT ?)",
            [(model, segment, count - most) for model, segment, count in counts if count > most],
        )
        excess = sum(min(count, most) for _, _, count in counts) - _MOST_REPORTS
        self._db.execute(
            "DELETE FROM reports WHERE serial IN (SELECT serial FROM reports ORDER BY serial LIMIT ?)",
            [max(0, excess)],
        )
        self._since_pruning = 0

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def close(self) -> None:
        self._db.close()
        os.close(self._lock)


def _read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))


def read_reports(path: Path, models: Iterable[str], segment: str | None, limit: int) -> list[bytes]:
    """The newest reports as JSON, oldest first."""
    names = list(models)
    query = f"SELECT report FROM reports WHERE model IN ({', '.join('?' * len(names))})"
    if segment is not None:
        query, names = f"{query} AND segment = ?", [*names, segment]
    with _read_only(path) as db:
        rows = db.execute(f"{query} ORDER BY serial DESC LIMIT ?", [*names, limit]).fetchall()
    return [report for (report,) in reversed(rows)]
