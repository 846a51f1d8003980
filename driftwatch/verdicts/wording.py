"""Names, shares and times as a sentence gives them. Times are in UTC, as in the reports."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_DECIMALS = 4
_LISTED = 3


def printable(text: str) -> str:
    """A user's name, unable to move the cursor or start a line."""
    return text if text.isprintable() else repr(text)[1:-1]


def looks_like_formula(text: str) -> bool:
    """A spreadsheet runs a cell that starts like one. A plain number such as -1 is safe."""
    return bool(re.match(r"\s*[=+\-@]|\t", text)) and not re.fullmatch(r"-?[\d.]+", text)


def named(name: str) -> str:
    """A user's name within a sentence. One written right to left is isolated, or it swaps with its figure."""
    text = printable(name)
    if not text.isascii() and any(unicodedata.bidirectional(each) in ("R", "AL", "AN") for each in text):
        return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
    return text


def _decimals(share: float) -> int:
    """Enough for two figures of a rare class, or of what a common one leaves."""
    points = 100 * min(share, 1 - share)
    return min(_MOST_DECIMALS, max(0, 1 - math.floor(math.log10(points) + 1e-9))) if points >= 1e-4 else 0


def percent(share: float) -> str:
    return f"{round(100 * share, _decimals(share)):g}%"


def with_interval(share: float, lower: float, upper: float) -> str:
    """With no more figures than the interval's width bears out, and enough to tell its ends apart."""
    width = min(0.5, upper - lower)
    decimals = min(_decimals(width), _decimals((lower + upper) / 2)) if width > 0 else _decimals(share)
    decimals += 0 < 100 * width < 2 * 10**-decimals
    return f"{100 * share:.{decimals}f}% ({100 * lower:.{decimals}f} to {100 * upper:.{decimals}f})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], separator: str = ", ") -> str:
    rest = [f"and {len(items) - _LISTED:,} more"] if len(items) > _LISTED else []
    return separator.join([*items[:_LISTED], *rest])


def names(items: Iterable[str]) -> str:
    return listing([named(name) for name in items])


def duration(seconds: float) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * size:
            return count(int(seconds // size), unit)
    return count(max(0, int(seconds)), "second")


def moment(seconds: float) -> str:
    return f"{_day(seconds)} {_clock(seconds)[:5]} UTC"


def period(start: float, end: float) -> str:
    """As exact as it takes to tell the two apart."""
    length = len("00:00" if end - start >= 600 else "00:00:00" if end - start >= 2 else "00:00:00.000")
    if start == end:
        return f"{_day(start)} {_clock(start)[:8]} UTC"
    other_day = "" if _day(start) == _day(end) else f"{_day(end)} "
    return f"{_day(start)} {_clock(start)[:length]} to {other_day}{_clock(end)[:length]} UTC"


def _day(seconds: float) -> str:
    time = _EPOCH + timedelta(seconds=seconds)
    return f"{time.day} {time:%B %Y}"


def _clock(seconds: float) -> str:
    return f"{_EPOCH + timedelta(seconds=seconds):%H:%M:%S.%f}"
