"""The files on disk that a path or glob names, and those that they are rotated to."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import filter as matching
from functools import cache
from io import BufferedReader
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from driftwatch.sources.files import names
from driftwatch.sources.files.cursor import Cursor
from driftwatch.sources.files.storage import Entry, Listing, Storage

_ROOTS_OWN = "lost+found"  # at the top of most volumes, and closed to everyone else


class Disk(Storage):
    keeps_files_open = True

    def __init__(self, pattern: str) -> None:
        self.name = pattern

    def listing(self) -> tuple[Listing, list[str]]:
        search = _Search()
        if os.path.lexists(self.name):  # a name may have brackets in it
            search.add(self.name)
        else:
            search.match("/", Path(self.name).absolute().parts[1:])
        return search.found, search.errors

    def open(self, identity: str, path: str) -> BufferedReader:
        file = Path(path).open("rb")  # noqa: SIM115
        if _identity(os.fstat(file.fileno())) != identity:
            file.close()
            raise FileNotFoundError
        return file

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def is_reachable(self, path: str) -> bool:
        with suppress(OSError), os.scandir(Path(path).parent) as entries:
            return any(entries)  # a mount that is lost leaves an empty folder
        return False

    def look(self, identity: str, path: str, file: BufferedReader | None) -> Entry | None:
        with suppress(OSError):
            stat = os.fstat(file.fileno()) if file else Path(path).stat()
            if _identity(stat) == identity:
                return Entry(path, stat.st_size, stat.st_mtime_ns)
        return None

    def rotations(self, left: Iterable[Cursor], named: Listing) -> Iterator[tuple[Cursor, str, Entry]]:
        folder = cache(lambda path: _Folder(path, named))
        for cursor in left:
            neighbours = folder(Path(os.fsdecode(cursor.path)).parent)
            if cursor.offset and not neighbours.homes(cursor):  # as with logrotate's olddir
                below = (inner for inner in map(folder, neighbours.folders) if inner.homes(cursor))
                neighbours = next(below, neighbours)
            for identity in neighbours.rotations(cursor):
                yield cursor, identity, neighbours.files[identity]


def _identity(stat: os.stat_result) -> str:
    return f"{stat.st_dev}:{stat.st_ino}"


def _own_names(cursor: Cursor) -> set[str]:
    return {Path(os.fsdecode(each)).name for each in (cursor.origin, cursor.path)}


class _Search:
    """A glob as Python's is, but for this: that one passes over a folder that it cannot read."""

    def __init__(self) -> None:
        self.found: Listing = {}
        self.errors: list[str] = []
        self.folders: list[Path] = []  # that the pattern names
        self._descended: set[tuple[str, int]] = set()  # links may lead in a circle

    def match(self, folder: str, parts: tuple[str, ...]) -> None:
        """`folder` ends in a slash."""
        part, rest = parts[0], parts[1:]
        if part == "**":
            self._descend(folder, rest or ("*",))
            return
        for name in self._names(folder, part) if any(mark in part for mark in "*?[") else [part]:
            if not rest:
                self.add(folder + name)
            elif name != _ROOTS_OWN:
                self.match(f"{folder}{name}/", rest)

    def add(self, path: str) -> None:
        try:
            stat = os.stat(path)  # noqa: PTH116
        except FileNotFoundError, NotADirectoryError:
            if Path(path).is_symlink():
                self.errors.append(f"{path} is a link to a file that is missing")
        except OSError as error:
            self.errors.append(f"{path}: {error.strerror}")
        else:
            if S_ISREG(stat.st_mode):
                self.found.setdefault(_identity(stat), Entry(path, stat.st_size, stat.st_mtime_ns))
            elif S_ISDIR(stat.st_mode):
                self.folders.append(Path(path))

    def _names(self, folder: str, pattern: str) -> list[str]:
        with self._noting_errors(folder):
            found = matching(os.listdir(folder), pattern)  # noqa: PTH208
            return found if pattern.startswith(".") else [name for name in found if name[0] != "."]
        return []

    def _descend(self, folder: str, rest: tuple[str, ...]) -> None:
        with self._noting_errors(folder):
            if (visit := (_identity(Path(folder).stat()), len(rest))) in self._descended:
                return
            self._descended.add(visit)
            with os.scandir(folder) as entries:
                inner = [each.name for each in entries if each.name[0] != "." and each.is_dir()]
            self.match(folder, rest)
            for name in inner:
                if name != _ROOTS_OWN:
                    self._descend(f"{folder}{name}/", rest)

    @contextmanager
    def _noting_errors(self, folder: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError, NotADirectoryError:
            pass
        except OSError as error:
            self.errors.append(f"{folder}: {error.strerror}")


class _Folder:
    """The files in a folder that the source does not name. Listed once, however many have left."""

    def __init__(self, path: Path, named: Listing) -> None:
        search = _Search()
        search.match(f"{path}/", ("*",))
        self.folders = search.folders
        self.files = {identity: entry for identity, entry in search.found.items() if identity not in named}
        self.names = {identity: entry.path.rpartition("/")[2] for identity, entry in self.files.items()}
        self._named_after: defaultdict[str, list[str]] = defaultdict(list)
        for identity, name in self.names.items():
            for original in names.named_after(name):
                self._named_after[original].append(identity)

    def homes(self, cursor: Cursor) -> set[str]:
        """The files that hold what was read."""
        homes = {each for each in self._relatives(cursor) if self._holds(each, cursor)}
        if self._is_same_file(cursor, Path(os.fsdecode(cursor.path)).name):
            homes.add(cursor.identity)
        return homes

    def rotations(self, cursor: Cursor) -> set[str]:
        origin, path = Path(os.fsdecode(cursor.origin)), Path(os.fsdecode(cursor.path))
        relatives, homes = self._relatives(cursor), self.homes(cursor)
        rotated = [self.names[each] for each in homes if self.names[each] != path.name]
        return (
            homes
            | {each for each in relatives if self._came_after(each, cursor, rotated)}
            | self._later_targets(cursor, origin, path)
        )

    def _relatives(self, cursor: Cursor) -> set[str]:
        return {*self._named_after.get(name, ()) for name in _own_names(cursor)}

    def _is_same_file(self, cursor: Cursor, old_name: str) -> bool:
        """An inode may have passed to another file."""
        entry = self.files.get(cursor.identity)
        return entry is not None and (
            (entry.size, entry.mtime_ns) == (cursor.size, cursor.mtime_ns)
            or old_name in {self.names[cursor.identity], *names.rotated_from(self.names[cursor.identity])}
            or self._holds(cursor.identity, cursor)
        )

    def _holds(self, identity: str, cursor: Cursor) -> bool:
        with suppress(OSError), Path(self.files[identity].path).open("rb") as file:
            return cursor.offset > 0 and cursor.describes(file)
        return False

    def _came_after(self, identity: str, cursor: Cursor, homes: list[str]) -> bool:
        """Whether a file had the log's name after this content, and was rotated in its turn."""
        name = self.names[identity]
        if not (originals := _own_names(cursor) & names.rotated_from(name)):
            return False
        alike = [home for home in homes if names.shape(home) == names.shape(name)]
        if not (alike or name.startswith(tuple(originals))):  # app-2.log may be another writer's
            return False
        # Compressing keeps a file's time, and a content that was never opened has no other mark.
        since = cursor.mtime_ns - 1 if cursor.size and not cursor.offset else cursor.mtime_ns
        is_later = 0 < since < self.files[identity].mtime_ns
        return is_later or any(names.is_newer(name, than=home) for home in alike)

    def _later_targets(self, cursor: Cursor, link: Path, target: Path) -> set[str]:
        """A link that has gone from 0.log to 2.log pointed at 1.log in between."""
        shape, now = names.shape(target.name), Path(os.path.realpath(link))
        if now == target or now.parent != target.parent or names.shape(now.name) != shape:
            return set()
        return {
            identity
            for identity, name in self.names.items()
            if link.is_symlink()
            and self.files[identity].mtime_ns > cursor.mtime_ns
            and shape in map(names.shape, (name, *names.rotated_from(name)))
        }
