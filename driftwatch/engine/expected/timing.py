"""When, on the local clock, a window's records came."""

from bisect import bisect
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.expected.hours import Hours
from driftwatch.engine.expected.week import WEEK, local_hour, local_hours

_LONGEST_WINDOW = 2 * WEEK * 3600  # seconds. Over more, a cycle averages out.
_EDGE = np.ones(1, bool)


class ByHour(NamedTuple):
    hours: Ints  # in order of time; the hour that a clock repeats stands once
    records: Floats  # in each
    past_half: Floats  # their mean time after the hour's middle, in hours
    rows: Ints | slice  # of the dated records, by hour
    starts: Ints  # of each hour in `rows`

    def totals(self, values: Floats) -> Hours:
        """`values` is (classes, records)."""
        return Hours.of(
            self.hours, self.records, np.add.reduceat(values[:, self.rows], self.starts, axis=1).T
        )


class Timing(NamedTuple):
    middle: float  # on the local clock, in hours
    by_hour: ByHour | None  # None if every record is in one hour, as is usual where speed matters


def timing_of(times: Floats | None, span: tuple[float, float] | None, zone: str) -> Timing | None:
    """`span` is the first and last of the times that are not wild."""
    if times is None or span is None:
        return None
    first, last = local_hour(span[0], zone), local_hour(span[1], zone)
    if first // 1 == last // 1:
        return Timing((first + last) / 2, None)
    hours = by_hour(times, span, zone)
    if span[1] - span[0] > _LONGEST_WINDOW and len(hours.hours) > WEEK:
        return None
    # The median, which no stray date moves.
    starts = hours.starts.tolist()
    middle = hours.hours.item(bisect(starts, (starts[-1] + hours.records.item(-1)) / 2) - 1)
    return Timing(middle + 0.5, hours)


def by_hour(times: Floats, span: tuple[float, float], zone: str) -> ByHour:
    rows: Ints | slice = slice(None)
    if (times.item(0), times.item(-1)) != span or np.count_nonzero(times[1:] >= times[:-1]) < len(times) - 1:
        rows = np.flatnonzero((times >= span[0]) & (times <= span[1]))
        rows = rows[np.argsort(times[rows], kind="stable")]
    exact = local_hours(times[rows], zone)
    floors = np.floor(exact)
    edges = np.concatenate([_EDGE, floors[1:] != floors[:-1], _EDGE]).nonzero()[0]
    starts = edges[:-1]
    hours, records = floors[starts], np.subtract(edges[1:], starts, dtype=float)
    past_half = np.add.reduceat(exact, starts) / records - hours - 0.5
    return ByHour(hours.astype(np.int64), records, past_half, rows, starts)
