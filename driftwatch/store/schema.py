"""What a state file holds, and whether a given file is a whole one. It all runs on SQLite 3.30."""

import sqlite3
import uuid
import zlib
from contextlib import closing
from pathlib import Path

from driftwatch.engine.checkpoint.migrations import FORMAT_VERSION
from driftwatch.errors import InputError

_APPLICATION_ID = int.from_bytes(b"drft")
_TABLES = """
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
# Any other error is the disk's or the system's, and no reason to give up the file.
_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))


def connect(path: Path) -> sqlite3.Connection:
    """Refuses a file that is not whole, without writing to it. A blank one gets its tables."""
    is_blank = _is_blank(path)
    db = sqlite3.connect(path, isolation_level=None)
    try:
        db.execute("PRAGMA page_size = 16384")
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that it can shrink with no room for a copy
        db.execute("PRAGMA secure_delete = FAST")  # or each post is written twice
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # a 200 must survive a power cut
        db.execute("PRAGMA journal_size_limit = 67108864")
        db.execute("PRAGMA temp_store = MEMORY")
        if is_blank:
            db.executescript(
                f"BEGIN; PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
                f"{_TABLES} INSERT INTO identity VALUES ('{uuid.uuid4().hex}'); COMMIT;"
            )
    except sqlite3.Error:
        db.close()
        raise
    return db


def pragma(db: sqlite3.Connection, name: str) -> int:
    ((value,),) = db.execute(f"PRAGMA {name}")
    return value


def bytes_in_use(db: sqlite3.Connection) -> int:
    return (pragma(db, "page_count") - pragma(db, "freelist_count")) * pragma(db, "page_size")


def _is_blank(path: Path) -> bool:
    try:
        with read_only(path) as db:
            application, version = pragma(db, "application_id"), pragma(db, "user_version")
            if not application and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                return True
            if application != _APPLICATION_ID:
                raise _damaged(path, "it is not driftwatch's")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, from a newer driftwatch; this one reads format "
                    f"{FORMAT_VERSION}. Upgrade, or use another --state-dir"
                )
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise _damaged(path, verdict.splitlines()[-1])
            for checksum, data in db.execute("SELECT checksum, data FROM parts"):
                if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
                    raise _damaged(path, "a checksum does not match")
    except (sqlite3.Error, UnicodeError) as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _OF_DAMAGE:
            raise _damaged(path, str(error)) from None
        raise
    return False


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Restore it, or move it away to start afresh")
