"""Where files are kept: all that the follower needs of a disk or a bucket."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from io import BufferedReader
from typing import NamedTuple

from driftwatch.sources.files.cursor import Cursor

SETTLED_SECONDS = 2.0  # without a write, after which a copy or a file that cannot grow is taken to be whole


class Entry(NamedTuple):
    path: str
    size: int
    mtime_ns: int

    @property
    def quiet_seconds(self) -> float:
        return abs(time.time() - self.mtime_ns / 1e9)

    @property
    def is_settled(self) -> bool:
        return self.quiet_seconds >= SETTLED_SECONDS


# By identity, such as an inode. A file with the same identity, size and time is not opened again.
Listing = dict[str, Entry]


class Storage(ABC):
    name: str  # the path, glob or URL, as the user gave it
    poll_seconds = 0.2
    keeps_files_open = False  # so that a file that is deleted can still be read to its end
    files_are_finished = False  # so that a last line is whole, even without its newline

    @abstractmethod
    def listing(self) -> tuple[Listing, list[str]]:
        """The files that the source names, and a message for each place that could not be listed."""

    @abstractmethod
    def open(self, identity: str, path: str) -> BufferedReader:
        """A file on a local disk. Raises FileNotFoundError if it is no longer the one that was listed."""

    def real_path(self, path: str) -> str:
        return path

    def is_reachable(self, path: str) -> bool:
        """Whether a missing file was deleted, rather than taken away with its folder."""
        return True

    def look(self, identity: str, path: str, file: BufferedReader | None) -> Entry | None:
        """A file that the source no longer names, if it can still be read."""
        return None

    def rotations(self, left: Iterable[Cursor], named: Listing) -> Iterator[tuple[Cursor, str, Entry]]:
        """For contents that have left their names: the unnamed files that hold them or their successors."""
        return iter(())
