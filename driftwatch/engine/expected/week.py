"""The hours of a week on a local clock, and how busy each usually is."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from driftwatch.arrays import Floats, Ints

DAY, WEEK = 24, 168  # hours
HOUR_OF_DAY, WEEKDAY = np.arange(WEEK) % DAY, np.arange(WEEK) // DAY  # of each slot; Monday is 0
_EPOCH_SINCE_MONDAY = 3 * DAY  # 1 January 1970 was a Thursday
_FURTHEST = 6e10  # seconds from 1970, within the years that a datetime holds
_CLOCK_CHANGES_EVERY = 900  # seconds: no zone changes its offset between quarter hours


def local_hour(time: float, zone: str) -> float:
    """Epoch seconds as hours on the zone's clock since a Monday's midnight. Modulo WEEK, that is the slot."""
    offset = 0.0 if zone == "UTC" else _offset(zone, int(time // _CLOCK_CHANGES_EVERY))
    return (time + offset) / 3600 + _EPOCH_SINCE_MONDAY


def local_hours(times: Floats, zone: str) -> Floats:
    if zone != "UTC":
        quarters = (times // _CLOCK_CHANGES_EVERY).astype(np.int64)
        first, last = int(quarters.min()), int(quarters.max())
        if last - first < 4 * WEEK and _offset(zone, first) == _offset(zone, last):
            times = times + _offset(zone, first)
        else:
            distinct, which = np.unique(quarters, return_inverse=True)
            times = times + np.array([_offset(zone, each) for each in distinct.tolist()])[which]
    return times / 3600 + _EPOCH_SINCE_MONDAY


@lru_cache(4096)
def _offset(zone: str, quarter: int) -> float:
    time = min(max(quarter * _CLOCK_CHANGES_EVERY, -_FURTHEST), _FURTHEST)
    offset = datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


def medians(keys: Ints, values: Floats, count: int) -> Floats:
    """The median of the values under each key below `count`, or 0 where there are none."""
    low, high = _middle_pair(keys, values, count)
    return (low + high) / 2


def agreed(slots: Ints, values: Floats) -> Floats:
    """By slot, the furthest from 0 that more than half of the weeks go. One odd week of two moves nothing."""
    low, high = _middle_pair(slots, values, WEEK)
    return np.maximum(low, 0) + np.minimum(high, 0)


def _middle_pair(keys: Ints, values: Floats, count: int) -> tuple[Floats, Floats]:
    ordered = np.append(values[np.lexsort((values, keys))], 0.0)
    sizes = np.bincount(keys, minlength=count)
    starts = sizes.cumsum() - sizes
    low, high = np.where(sizes > 0, [starts + (sizes - 1) // 2, starts + sizes // 2], -1)
    return ordered[low], ordered[high]


def usual_traffic(hours: Ints, records: Floats) -> Floats:
    """Records in each slot of an ordinary week, by Tukey's median polish of their logarithms."""
    slots, logs = hours % WEEK, np.log(records)
    usual = np.full(WEEK, np.median(logs))
    for keys in (HOUR_OF_DAY, WEEKDAY, HOUR_OF_DAY):
        usual += medians(keys[slots], logs - usual[slots], DAY)[keys]
    # What is peculiar to one slot counts as far as it stands out from the noise of counting.
    peculiar, noise = agreed(slots, logs - usual[slots]), np.exp(-usual)
    return np.exp(usual + peculiar * np.maximum(0, 1 - 4 * noise / np.maximum(peculiar**2, 1e-12)))
