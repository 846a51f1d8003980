"""Timestamps as people and programs write them, to epoch seconds."""

import math
import re
import time
import warnings
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy from dateutil.parser import parse

from driftwatch.arrays import Floats, Ints
from driftwatch.config.model import DateOrder
from driftwatch.errors import quoted
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.values.columns import (
    FEW_VALUES,
    Column,
    as_numpy,
    distinct,
    faults_by_row,
    is_text,
    numbers,
    text_array,
    value_at,
)

_EARLIEST, _LATEST = -62e9, 253e9  # the years that ISO 8601 can write
_WEEKDAY_OR_TIME = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?:\d\d?:[\d:.]+(?: ?[ap]m)?,? )?"
_THREE_NUMBERS = re.compile(rf"(?i)\s*{_WEEKDAY_OR_TIME}(\d{{1,2}})([/. -])(\d{{1,2}})\2(\d{{2,4}})(?!\d)")
# As in file names. ISO 8601 would take the minutes of 2026-02-01-14-05 for an offset.
_LARGEST_FIRST = re.compile(r"(\d{4})\D(\d\d?)\D(\d\d?)\D\s?(\d\d?)[^\d:+](\d\d)(?:[^\d:+](\d\d)(\.\d+)?)?Z?")
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE]\+?\d+)?")
_COMPACT_DATE = re.compile(
    r"((?:19|20)\d\d[01]\d[0-3]\d)(?:([0-2]\d(?:[0-5]\d){0,2})|(\d{6})(\d{3}|\d{6}))?(?:\.0)?"
)
# As Go, Java and JavaScript write it.
_NAME_AFTER_OFFSET = re.compile(r"(:\d\d\S*? ?(?:GMT)?(?:[+-]\d\d:?\d\d|Z))(?:\[| [^\d])\D.*")
_COLON_AFTER_YEAR = re.compile(r"(?<=[/A-Za-z]\d{4}):")  # Apache, nginx and SAS
_ZONE_NAME = re.compile(r"(.*\d) ([A-Z]\w+/[\w/+-]+)")  # as Trino and Athena write it
_ZONE_LETTERS = re.compile(r" (?!GMT|UTC)([A-Z]{2,4}T)\b")
# Dates in digits that do not say which part is the year, by the length of each.
_DIGIT_DATES = {
    6: ("%y%m%d", "%Y%m", "%d%m%y", "%m%d%y"),
    7: ("%Y%j", "%d%m%Y", "%m%d%Y"),
    8: ("%y%m%d%H", "%d%m%Y", "%m%d%Y"),
    10: ("%y%m%d%H%M",),
    12: ("%y%m%d%H%M%S",),
}
_FIRST_YEAR, _DATES_TRIED = 2010, 200
_SINCE_2001 = 1e9
_YEAR = 365 * 86_400
_DAY_NUMBERS = 32_874, 54_789  # of 1990 and 2050. As epoch seconds, they would be hours of 1 January 1970.
_LONGEST = 80
_MOST_YEARS = 7  # that one batch of predictions is taken to span
_FIRST_PART = {"dmy": "day", "mdy": "month", "ymd": "year"}


class ProvedTimes(Struct):
    """What a source's timestamps have shown of how it writes them."""

    order: DateOrder | None = None
    counts_seconds: bool = False


class TimeReader:
    def __init__(self, order: DateOrder | None, proved: ProvedTimes | None = None) -> None:
        self._given_order, self.proved = order, proved or ProvedTimes()

    @property
    def order(self) -> DateOrder | None:
        return self._given_order or self.proved.order

    def read(self, column: Column) -> tuple[Floats, Faults]:
        """NaN where a record has no time, or one that cannot be read."""
        times, faults = self._read(column)
        if not self.proved.counts_seconds and len(dated := np.flatnonzero(~np.isnan(times))):
            if cause := _why_no_epochs(column, times, dated):
                return times * np.nan, faults | dict.fromkeys(dated.tolist(), Fault("ambiguous_date", cause))
            self.proved.counts_seconds = True
        return times, faults

    def _read(self, column: Column) -> tuple[Floats, Faults]:
        if (times := _uniform(column)) is not None and _are_in_range(times):
            return times, {}
        spellings, codes = distinct(column)
        if not self.order:
            self.proved.order = _proved_order(spellings)
        read = [self.read_one(value) for value in spellings]
        faults = {code: each for code, each in enumerate(read) if isinstance(each, Fault)}
        times = np.array([math.nan if isinstance(each, Fault) else each for each in read])[codes]
        return times, faults_by_row(faults, codes)

    def read_one(self, value: object) -> float | Fault:
        text = "" if value is None or value != value else str(value).strip()
        text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        if text in ("", "NaT", "NA", "null"):
            return math.nan
        order = None
        if date := _THREE_NUMBERS.match(text):
            readings = _readings(date)
            if not self.order and len(set(readings.values())) > 1:
                parts = " or its ".join(_FIRST_PART[each] for each in readings)
                advice = " or ".join(f"--date-order {each}" for each in readings)
                return Fault("ambiguous_date", f"{quoted(text)} may have its {parts} first; pass {advice}")
            order = self.order or next(iter(readings), "dmy")
        try:
            seconds = _parsed(_with_year_first(date, order) if date and order else text)
        except ValueError, ArithmeticError, Warning, ZoneInfoNotFoundError, OSError:
            seconds = math.nan
        if not _EARLIEST < seconds < _LATEST:
            advice = "use ISO 8601, or epoch seconds or milliseconds"
            if zone := _ZONE_LETTERS.search(text):
                advice = f"such letters as {zone[1]} can stand for several zones, so give the offset"
            return Fault("invalid_timestamp", f"cannot read the timestamp {quoted(value)}; {advice}")
        return seconds


def read_array(array: NDArray[Any]) -> tuple[Floats, Faults]:
    """As `TimeReader.read`, for times that a program gives: its numbers are epochs, however long ago."""
    if array.dtype.kind == "M":
        array = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    times = _as_epochs(array.astype(np.float64), array.item(0)) if array.dtype.kind in "iuf" else None
    if times is not None and _are_in_range(times):
        return times, {}
    return TimeReader(None, ProvedTimes(counts_seconds=True)).read(array.tolist())


def _are_in_range(times: Floats) -> bool:
    return bool(np.fmin.reduce(times) > _EARLIEST and np.fmax.reduce(times) < _LATEST)


def _why_no_epochs(column: Column, times: Floats, dated: Ints) -> str:
    """Why a source's first numbers are dates of some other kind, if they are. As epochs they are long ago."""
    first, last = times[dated].min(), times[dated].max()
    if _SINCE_2001 < last < time.time() + _YEAR:
        return ""
    rows = dated[np.sort(np.unique(times[dated], return_index=True)[1])[:_DATES_TRIED]]
    texts = [str(value_at(column, row)).strip().removesuffix(".0") for row in rows.tolist()]
    if _DAY_NUMBERS[0] < first <= last < _DAY_NUMBERS[1] and _NUMBER.fullmatch(texts[0]):
        return f"{first:g} looks like a spreadsheet's day number; format the column as dates"
    for layout in _DIGIT_DATES.get(len(texts[0]), ()):
        if all(_is_recent_date(text, layout) for text in texts):
            return f"{quoted(texts[0])} looks like a date in digits; write it in ISO 8601, as 2027-03-04"
    return ""


def _is_recent_date(digits: str, layout: str) -> bool:
    with suppress(ValueError):
        moment = datetime.strptime(digits.zfill(len(f"{datetime.now(UTC):{layout}}")), layout)  # noqa: DTZ007
        return _FIRST_YEAR <= moment.year <= datetime.now(UTC).year + 1
    return False


def _parsed(text: str) -> float:
    if len(text) > _LONGEST:
        raise ValueError
    text = _compact_date(text) or text
    if _NUMBER.fullmatch(text):
        return float(_from_epoch(np.array(float(text.replace(",", ".")))))
    zone: tzinfo = UTC
    if named := _ZONE_NAME.fullmatch(text):
        text, zone = named[1], ZoneInfo(named[2])
    if parts := _LARGEST_FIRST.fullmatch(text):
        text = "{}-{:0>2}-{:0>2}T{:0>2}:{}:{:0>2}{}".format(*parts.groups(""))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _spelt_out(_COLON_AFTER_YEAR.sub(" ", _NAME_AFTER_OFFSET.sub(r"\1", text)))
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def _compact_date(text: str) -> str | None:
    """Digits such as 2026020114, in ISO 8601. As epoch seconds, those would be years from now."""
    found = _COMPACT_DATE.fullmatch(text)
    if not found or (len(found[2] or "") == 2 and float(text) < time.time() + _YEAR):
        return None
    return f"{found[1]}T{found[2] or found[3] or '00'}" + (f".{found[4]}" if found[4] else "")


def _spelt_out(text: str) -> datetime:
    with warnings.catch_warnings(action="error"):  # dateutil only warns of a zone that it does not know
        text = re.sub(r"(?:UTC|GMT)(?=[+-])", "", text)  # it would read GMT+1 as an hour behind
        moment = parse(text, default=datetime(1, 1, 1))  # noqa: DTZ001
    if moment.year == 1:
        raise ValueError("no year")
    return moment


def _as_day(date: re.Match[str], order: DateOrder) -> str:
    """In ISO 8601. Raises ValueError if there is no such day."""
    parts = dict(zip(order, date.group(1, 3, 4), strict=True))
    year = "%y" if len(parts["y"]) == 2 else "%Y"
    return str(datetime.strptime(f"{parts['y']} {parts['m']} {parts['d']}", f"{year} %m %d").date())  # noqa: DTZ007


def _with_year_first(date: re.Match[str], order: DateOrder) -> str:
    before, after = date.string[: date.start(1)], date.string[date.end() :]
    return f"{_as_day(date, order)}{after} {before.rstrip(', ')}".rstrip()


def _readings(date: re.Match[str]) -> dict[DateOrder, str]:
    """The day that it is in each order in which it is one. With dots, the day is first wherever it can be."""
    readings = {}
    for order in get_args(DateOrder):
        with suppress(ValueError):
            readings[order] = _as_day(date, order)
    return {"dmy": readings["dmy"]} if date[2] == "." and "dmy" in readings else readings


def _proved_order(spellings: list[object]) -> DateOrder | None:
    """By a date that can be read in only one way. A number that varies more than another is not the year."""
    dates = [date for each in spellings if isinstance(each, str) and (date := _THREE_NUMBERS.match(each))]
    if not dates:
        return None
    dates = list({date.groups(): date for date in dates}.values())
    firsts, lasts = ({date[group] for date in dates} for group in (1, 4))
    if len(lasts) > _MOST_YEARS >= len(firsts) and max(map(len, lasts)) == 2:
        return "ymd"
    is_year_last = len(firsts) > len(lasts)
    for date in dates:
        orders = [order for order in _readings(date) if not (is_year_last and order == "ymd")]
        if len(orders) == 1 and (date[2] != "." or max(int(date[1]), int(date[3])) > 12):
            return orders[0]
    return None


def _from_epoch(epochs: Floats) -> Floats:
    """Seconds, or milli-, micro- or nanoseconds, told apart by size."""
    size = np.abs(epochs)
    if size.max() < 1e11:
        return epochs
    return epochs / np.where(size < 1e11, 1, np.where(size < 1e14, 1e3, np.where(size < 1e17, 1e6, 1e9)))


def _uniform(column: Column) -> Floats | None:
    """The whole column at once, if it is all numbers or, being long enough to gain by it, all ISO 8601."""
    if isinstance(column, list) and not isinstance(column[0], str):
        return _all_epochs(column)
    if isinstance(column, list) and len(column) <= FEW_VALUES:
        return None
    try:
        array = text_array(column) if isinstance(column, list) else column
        if is_text(array):
            first = value_at(array, 0) or ""
            if _NUMBER.fullmatch(first):
                return _all_epochs(column)
            array = array.cast(pa.timestamp("ns", "UTC" if re.search(r":.*[Z+-]", first) else None))
        elif pa.types.is_date(array.type):
            array = array.cast(pa.timestamp("ms"))
        if not pa.types.is_timestamp(array.type):
            return _all_epochs(array)
        ticks = array.view(pa.int64())
        if array.type.unit == "ns" and not ticks.null_count:  # as floats they would be rounded twice
            return as_numpy(ticks) // 1000 / 1e6
        return numbers(ticks) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
    except pa.ArrowException, OverflowError:
        return None


def _all_epochs(column: Column) -> Floats | None:
    return _as_epochs(numbers(column), value_at(column, 0))


def _as_epochs(epochs: Floats, first: object) -> Floats | None:
    if np.isnan(epochs).any() or _compact_date(str(first)):
        return None
    return _from_epoch(epochs)
