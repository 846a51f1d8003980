"""The files that a path, a folder, a glob or an s3:// URL names, and their chunks one file after another."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from io import BufferedReader
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk, Wanted
from driftwatch.formats.encodings.content import open_file, read_chunks
from driftwatch.formats.lakes import s3

# These keep files that have been replaced, which only their logs tell from the current ones.
_TABLE_FORMATS = {
    "Delta": r"/_delta_log/",
    "Hudi": r"/\.hoodie/",
    "Iceberg": r"/metadata/.*\.metadata\.json$",
}


class LakeFile(NamedTuple):
    path: str
    size: int = 0  # of a pipe, too
    mtime_ns: int = 0


class Lake:
    """Finished files, each read once: in the order given, and by name within a folder or a glob."""

    def __init__(self, places: Sequence[str | Path], without: Iterable[str | Path] = ()) -> None:
        """The files `without` are passed over in a folder or a glob."""
        names, others = list(map(str, places)), {_identity(str(each)) for each in without}
        found = {
            identity: file
            for name in names
            for file in _at_least_one(name)
            if (identity := _identity(file.path)) not in others or file.path == name
        }
        self.files = list(found.values())
        self.name = _shown(names[0]) + f" and {len(names) - 1} more" * (len(names) > 1)
        self.bytes_read = 0

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """A file that cannot be read costs only itself: its error is raised after the others."""
        errors, done = [], 0
        for each in self.files:
            try:
                with _opened(each.path) as file:
                    for chunk in read_chunks(file, _shown(each.path), wanted):
                        self.bytes_read = done + (file.tell() if each.size else 0)
                        yield chunk
            except InputError as error:
                errors.append(str(error))
            except OSError as error:
                errors.append(f"{each.path}: {error.strerror or error}")
            done += each.size
        if errors:
            others = f" (and {len(errors) - 1} more files could not be read)"
            raise InputError(errors[0] + others * (len(errors) > 1))


def files_at(place: str) -> list[LakeFile]:
    """Raises OSError where the place cannot be listed."""
    if place.startswith(s3.SCHEME):
        return _in_bucket(place)
    if "://" in place:
        raise InputError(f"{place.partition('://')[0]}:// is not read here; give a path or an s3:// URL")
    if place == "-" or Path(place).exists() or not glob.has_magic(place):  # a name may have brackets in it
        return _below(place) if Path(place).is_dir() else [_on_disk(place)]
    matches = glob.glob(place, recursive=True)  # noqa: PTH207
    found = [
        file
        for path in matches
        if _matches(Path(path).parts, Path(place).parts)
        for file in (_below(path) if Path(path).is_dir() else [_on_disk(path)])
    ]
    return _in_order(found)


def _at_least_one(place: str) -> list[LakeFile]:
    try:
        found = files_at(place)
    except OSError as error:
        raise InputError(f"{error.filename or place}: {error.strerror}") from None
    if not found:
        raise InputError(f"{place}: there is no such file, or all are empty or hidden")
    return found


def _on_disk(path: str) -> LakeFile:
    if path == "-":
        return LakeFile(path)
    stat = Path(path).stat()
    return LakeFile(path, stat.st_size, stat.st_mtime_ns)


def _below(folder: str) -> list[LakeFile]:
    def fail(error: OSError) -> None:
        raise error

    paths = [
        os.path.join(parent, name)  # noqa: PTH118
        for parent, _, names in os.walk(folder, onerror=fail, followlinks=True)
        for name in names
    ]
    _refuse_tables(folder, paths)
    shown = [path for path in paths if _matches(Path(path).relative_to(folder).parts, ())]
    return _in_order(map(_on_disk, shown))


def _in_bucket(url: str) -> list[LakeFile]:
    pattern = url.removeprefix(s3.SCHEME).rstrip("/").split("/")
    folders = list(takewhile(lambda name: not glob.has_magic(name), pattern))
    if not folders or not folders[0]:
        raise InputError(f"{url}: name one bucket, as in s3://BUCKET/PREFIX")
    listed = s3.objects_at(url if folders == pattern else f"{s3.SCHEME}{'/'.join(folders)}/")
    if folders == pattern:
        _refuse_tables(url, [each.path for each in listed])
    return _in_order(
        LakeFile(s3.SCHEME + each.path, each.size, each.mtime_ns)
        for each in listed
        if _matches(each.path.split("/")[len(folders) :], pattern[len(folders) :])
    )


def _matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path, or a folder above it, is one that a glob names. Hidden names must be spelt out."""
    if not pattern:
        return not any(map(_is_hidden, names))
    if not names:
        return False
    is_shown = not _is_hidden(names[0]) or names[0][0] == pattern[0][0]
    if pattern[0] == "**":
        return _matches(names, pattern[1:]) or (is_shown and _matches(names[1:], pattern))
    return is_shown and fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:])


def _is_hidden(name: str) -> bool:
    """As for Spark and Hive: _SUCCESS, _temporary and checksums, but not a partition called _day=1."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _refuse_tables(place: str, paths: list[str]) -> None:
    for kind, mark in _TABLE_FORMATS.items():
        if any(map(re.compile(mark).search, paths)):
            raise InputError(
                f"{place}: {kind} tables are not read, since their folders keep old copies of records; "
                "export it as Parquet, or name its files with a glob if it was only ever added to"
            )


def _in_order(files: Iterable[LakeFile]) -> list[LakeFile]:
    """Those that are not empty, with hour=9 before hour=10."""

    def key(file: LakeFile) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), file.path)

    return sorted((file for file in files if file.size), key=key)


def _opened(path: str) -> BufferedReader:
    return s3.open_object(path) if path.startswith(s3.SCHEME) else open_file(Path(path))


def _identity(path: str) -> str:
    return path if path.startswith(s3.SCHEME) else os.path.realpath(path)


def _shown(path: str) -> str:
    return "standard input" if path == "-" else path
