"""What a file's name says about the log that it was rotated from."""

import os
import re
from pathlib import PurePath

_COMPRESSED = re.compile(r"\.(gz|zst)$")
_NUMBER = r"\d[\d._:TZ-]*"  # a counter or a date
_BEFORE_NUMBER = re.compile(rf"[._-](?={_NUMBER}$)")
_SEPARATOR = re.compile(r"[._-]")
_LARGEST_COUNTER = 999


def is_compressed_name(name: str) -> bool:
    return bool(_COMPRESSED.search(name))


def rotated_from(name: str) -> set[str]:
    """app.log, for app.log.1, app.log-20270101.gz, app-2027-01-01.log or app.log.gz."""
    return _shortened(name, _BEFORE_NUMBER)


def paths_rotated_from(path: bytes) -> set[PurePath]:
    own = PurePath(os.fsdecode(path))
    return {own.parent / name for name in rotated_from(own.name)}


def marks(path: bytes) -> set[PurePath]:
    """What a file has in common with the others of its log: its path, as it is or before rotation."""
    own = PurePath(os.fsdecode(path))
    unrotated = {name for name in rotated_from(own.name) if own.name.startswith(name)}
    return {own.parent / name for name in {own.name, *unrotated}}


def named_after(name: str) -> set[str]:
    """As `rotated_from`, and also for app.log.old, or app.log.worker2, which may be another log."""
    return _shortened(name, _SEPARATOR)


def _shortened(name: str, cut: re.Pattern[str]) -> set[str]:
    plain = PurePath(_COMPRESSED.sub("", name))
    shorter = {
        stem[: match.start()] + suffix
        for stem, suffix in ((plain.name, ""), (plain.stem, plain.suffix))
        for match in cut.finditer(stem)
    }
    return (shorter | {plain.name}) - {name}


def shape(name: str) -> str:
    """The same for all the files of one scheme of rotation."""
    return re.sub(r"\d+", "0", _COMPRESSED.sub("", name))


def is_newer(name: str, than: str) -> bool:
    """Of two names of one shape. A counter rises with age, and a date falls."""
    pairs = zip(*(map(int, re.findall(r"\d+", each)) for each in (name, than)), strict=False)
    number, other = next((pair for pair in pairs if pair[0] != pair[1]), (0, 0))
    is_counter = re.search(r"\.\d+$", _COMPRESSED.sub("", name)) and max(number, other) <= _LARGEST_COUNTER
    return number < other if is_counter else number > other
