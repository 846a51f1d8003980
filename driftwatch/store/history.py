"""The stored reports: adding and revising them, which ones give way, and reading them."""

import sqlite3
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from driftwatch.engine.report import Report
from driftwatch.engine.step import Revision
from driftwatch.store.schema import bytes_in_use, read_only

_RECEIPT_BYTES = 90  # with its index entry
_KEPT_WHEN_OVER = 0.95  # of the limit of bytes, so that the reports are seldom counted
_READ_AT_ONCE = 256 * 1024  # bytes


class HistoryLimits(NamedTuple):
    reports: int  # of each stream
    size: int  # in bytes, of all


class _Group(NamedTuple):
    """A model's whole, or all its segments. So no number of segments can crowd out the whole."""

    size: int  # in bytes, if all are as long as the newest
    reports: int
    model: str
    is_whole: bool


class History:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, reports: Sequence[Report], most: int) -> None:
        """Each stream keeps its newest `most`. The others go first, so the disk need not hold both."""
        counts: Counter[tuple[str, str]] = Counter()
        kept = []
        for report in reversed(reports):
            if counts[stream := (report["model"], report["segment"])] < most:
                counts[stream] += 1
                kept.append(report)
        for stream, count in counts.items():
            self.delete(self._older_than_newest(stream, most - count))
        self._db.executemany(
            "INSERT INTO reports (model, segment, window, report) VALUES (?, ?, ?, ?)",
            ((each["model"], each["segment"], each["window"], json.encode(each)) for each in reversed(kept)),
        )

    def revise(self, model: str, revision: Revision) -> None:
        segment, window, fields = revision
        newest = self._serials(
            "WHERE model = ? AND segment = ? AND window = ? ORDER BY serial DESC LIMIT 1",
            [model, segment, window],
        )
        for serial in newest:
            self.set_fields(serial, fields)

    def set_fields(self, serial: int, fields: dict[str, Any]) -> None:
        ((report,),) = self._db.execute("SELECT report FROM reports WHERE serial = ?", [serial])
        revised = json.encode(json.decode(report) | fields)
        self._db.execute("UPDATE reports SET report = ? WHERE serial = ?", [revised, serial])

    def delete(self, serials: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM reports WHERE serial = ?", ([serial] for serial in serials))

    def past_count(self, most: int) -> list[int]:
        """The serial numbers of the reports that must give way, as with `past_size`."""
        query = "SELECT model, segment FROM reports GROUP BY 1, 2 HAVING count(*) > ?"
        streams = self._db.execute(query, [most]).fetchall()
        return sorted(serial for stream in streams for serial in self._older_than_newest(stream, most))

    def past_size(self, most: int) -> list[int]:
        """The largest groups give way, down to one size, and each with its oldest reports."""
        if bytes_in_use(self._db) <= most or (size := self._size()) <= most:
            return []
        groups = self._groups()
        room = sum(group.size for group in groups) * _KEPT_WHEN_OVER * most / size
        surplus: list[int] = []
        for left, group in zip(range(len(groups), 0, -1), sorted(groups), strict=True):
            kept = min(group.size, room / left)
            room -= kept
            count = min(group.reports - 1, ceil(group.reports * (1 - kept / group.size)))
            oldest = "WHERE model = ? AND (segment = '') = ? ORDER BY +serial LIMIT ?"
            surplus += self._serials(oldest, [group.model, group.is_whole, count])
        return sorted(surplus)

    def _older_than_newest(self, stream: tuple[str, str], count: int) -> list[int]:
        older = "WHERE model = ? AND segment = ? ORDER BY serial DESC LIMIT -1 OFFSET ?"
        return self._serials(older, [*stream, count])

    def _size(self) -> int:
        """On disk, where reports may take half as much again as their text."""
        ((others,),) = self._db.execute(
            "SELECT (SELECT total(length(data)) FROM parts) + (SELECT total(length(posts)) FROM inbox) + ? * "
            "ifnull((SELECT max(serial) FROM receipts) - (SELECT min(serial) FROM receipts), 0)",
            [_RECEIPT_BYTES],
        )
        return bytes_in_use(self._db) - int(others)

    def _groups(self) -> list[_Group]:
        counted = self._db.execute(
            "SELECT count * length(report), count, groups.model, is_whole FROM "
            "(SELECT model, segment = '' AS is_whole, count(*) AS count, max(serial) AS newest "
            "FROM reports GROUP BY 1, 2) AS groups JOIN reports ON serial = newest"
        )
        return [_Group(*row) for row in counted]

    def _serials(self, clauses: str, values: Sequence[object]) -> list[int]:
        return [serial for (serial,) in self._db.execute(f"SELECT serial FROM reports {clauses}", values)]


def read_reports(path: Path, models: Sequence[str], segment: str | None, limit: int) -> Iterator[bytes]:
    """The newest reports as JSON, oldest first. For any thread.

    They are read a few at a time, so that a slow client holds neither memory nor a view of the file.
    """
    query, names = f"SELECT serial FROM reports WHERE model IN ({', '.join('?' * len(models))})", [*models]
    if segment is not None:
        query, names = f"{query} AND segment = ?", [*names, segment]
    with read_only(path) as db:
        newest = db.execute(f"{query} ORDER BY serial DESC LIMIT ?", [*names, limit])
        serials = array("q", (serial for (serial,) in newest))
    while serials:
        reports, size = [], 0
        with read_only(path) as db:
            while serials and size < _READ_AT_ONCE:
                for (report,) in db.execute("SELECT report FROM reports WHERE serial = ?", [serials.pop()]):
                    reports.append(report)
                    size += len(report)
        yield from reports
