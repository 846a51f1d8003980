"""Room on the state's disk, kept so that a full one is never a trap.

Even to delete, SQLite must first write to its log, and it can start the log over only once the file
has taken in all that the log holds. So the file is given its room before each commit, and a reserve
file holds room for the log, to be spent on making the history shorter.
"""

import errno
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftwatch.limits import MIB

_RESERVE_BYTES, _RESERVE_STEP = 4 * MIB, 32_768
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskRoom:
    def __init__(self, path: Path) -> None:
        self._folder, self._reserve = path.parent, path.with_name("reserve")
        # Closing any descriptor of a file drops SQLite's locks on it, so this one outlives the connection.
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._has_reserve = False

    @property
    def disk_bytes(self) -> int:
        return shutil.disk_usage(self._folder).total or 2**63  # some file systems do not say

    def grow_to(self, size: int) -> None:
        if (now := os.fstat(self._file).st_size) < size:
            _allocate(self._file, now, size)

    def keep_reserve(self) -> None:
        if not self._has_reserve:
            with suppress(OSError), self._reserve.open("ab") as file:
                for start in range(file.tell(), _RESERVE_BYTES, _RESERVE_STEP):  # as much as there is
                    _allocate(file.fileno(), start, start + _RESERVE_STEP)
                self._has_reserve = True

    @contextmanager
    def spending_reserve(self) -> Iterator[None]:
        if _free_bytes(self._folder) < _RESERVE_BYTES:
            self._reserve.unlink(missing_ok=True)
            self._has_reserve = False
        try:
            yield
        finally:
            self.keep_reserve()

    def close(self) -> None:
        os.close(self._file)


def is_disk_full(error: Exception, folder: Path) -> bool:
    """SQLite says so only of a plain write. Of its other files it says "disk I/O error"."""
    if isinstance(error, OSError):
        return error.errno in _NO_ROOM
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_vague = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
    return code == sqlite3.SQLITE_FULL or (is_vague and _free_bytes(folder) < MIB)


def _free_bytes(folder: Path) -> int:
    with suppress(OSError):
        return shutil.disk_usage(folder).free
    return _RESERVE_BYTES


def _allocate(file: int, start: int, end: int) -> None:
    try:
        if hasattr(os, "posix_fallocate"):  # macOS lacks it
            os.posix_fallocate(file, start, end - start)
    except OSError as error:
        if error.errno in _NO_ROOM:  # and not that the file system cannot do it
            raise
