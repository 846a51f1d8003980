"""The stream's own hours, from which it learns a cycle that the reference did not show."""

from bisect import bisect

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Ints
from driftwatch.engine.expected.cycle import Cycle
from driftwatch.engine.expected.hours import Hours
from driftwatch.engine.expected.terms import FEWEST_DAYS
from driftwatch.engine.expected.week import DAY, WEEK

_WEEKS = 4  # of each slot: three ordinary ones outvote an incident, and a habit can change in a month
_MOST_PIECES = 64
_ALL_BUT_EMPTY = 0.01  # of the usual records, in an hour or a day
# With no cycle yet, every night may alert, so for this many days alerting hours are learnt from too. The
# fit outvotes an incident among them. Afterwards they are left out, and even a nightly one stays an alert.
OPEN_DAYS = 21
_MILESTONES = (FEWEST_DAYS, 7, 14, OPEN_DAYS)  # days: each brings in new terms, or settles them
# A fit costs about as much as reading 5,000 records, so a slow stream has fewer.
_RECORDS_FOR_FREQUENT_FITS, _RECORDS_FOR_ANY_FIT = 100_000, 1000


class History(Struct, frozen=True):
    """Replaced at each fit, and saved only then."""

    hours: Hours | None = None
    cycle: Cycle | None = None


class NewHours(Struct):
    """What has come since the last fit. An hour that must teach nothing has NaN records."""

    pieces: list[Hours] = []
    first: int | None = None  # hour, which was seen only in part
    latest: int = 0  # hour
    days: int = 0  # on which records came, since the start or `accept`
    days_unfitted: int = 0
    records_unfitted: int = 0

    def add(self, piece: Hours, hour: int, records: int) -> None:
        """`hour` is that of the window's middle."""
        if self.first is None:
            self.first, self.latest = int(piece.hours[0]), hour
        self.count(hour, piece.hours if len(piece.table) > 1 else None, records)
        self.pieces.append(piece)
        if len(self.pieces) > _MOST_PIECES:
            self.pieces = [self._nearest(Hours.merged(self.pieces))]

    def count(self, hour: int, hours: Ints | None, records: int) -> None:
        """What decides when a fit is due. `hours` are those of a window that has several."""
        if hour // DAY > self.latest // DAY:
            days = min(hour // DAY - self.latest // DAY, 1 if hours is None else len(np.unique(hours // DAY)))
            self.days, self.days_unfitted = self.days + days, self.days_unfitted + days
        if not self.latest - 2 * DAY < hour < self.latest:  # as from a partition that lags
            self.latest = hour
        self.records_unfitted += records

    @property
    def is_fit_due(self) -> bool:
        if not self.days_unfitted or self.records_unfitted < _RECORDS_FOR_ANY_FIT:
            return False
        if bisect(_MILESTONES, self.days) > bisect(_MILESTONES, self.days - self.days_unfitted):
            return True
        days_apart = 2 if self.days < OPEN_DAYS else 7
        is_busy = self.records_unfitted >= _RECORDS_FOR_FREQUENT_FITS
        return self.days_unfitted >= (days_apart if is_busy else 4 * days_apart)

    def take(self, earlier: Hours | None) -> Hours | None:
        """The earlier hours with these."""
        pieces = [earlier, *self.pieces] if earlier else self.pieces
        self.pieces, self.days_unfitted, self.records_unfitted = [], 0, 0
        return self._nearest(Hours.merged(pieces)) if pieces else None

    def complete(self, seen: Hours) -> Hours:
        """Without the hours that are spoilt, still filling, or all but empty, as a stray date's is."""
        seen = seen[(seen.hours != self.first) & (seen.hours < self.latest) & (seen.records > 0)]
        _, day = np.unique(seen.hours // DAY, return_inverse=True)
        by_day = np.bincount(day, seen.records)
        # Against the day that a record usually has: stray dates may outnumber the real ones.
        seen = seen[by_day[day] * by_day.sum() >= by_day.dot(by_day) * _ALL_BUT_EMPTY]
        return seen[seen.records * len(seen.records) >= seen.records.sum() * _ALL_BUT_EMPTY]

    def _nearest(self, seen: Hours) -> Hours:
        """A few of each slot: the nearest rather than the newest, or a date far ahead would stay for ever."""
        if len(hours := seen.hours) <= _WEEKS * DAY:
            return seen
        distance = np.abs(hours - self.latest)
        rows = np.flatnonzero(~np.isnan(seen.records))
        rows = rows[np.lexsort((distance[rows], hours[rows] % WEEK))]
        slots = hours[rows] % WEEK
        is_kept = distance < DAY  # more records of these may come, and must stay spoilt with them
        is_kept[rows[np.arange(len(rows)) - np.searchsorted(slots, slots) < _WEEKS]] = True
        return seen[is_kept]
