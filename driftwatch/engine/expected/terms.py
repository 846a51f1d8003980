"""The shapes from which a week's pattern may be made."""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.expected.week import DAY, HOUR_OF_DAY, WEEK, WEEKDAY

FEWEST_DAYS = 3  # so that two ordinary days can outvote an incident


class Term(NamedTuple):
    columns: Floats  # (WEEK, n)
    weeks: int = 0  # how often each weekday must have been seen
    day_levels: int = 0  # how many numbers it spends on raising or lowering whole days


def _waves(period: int, count: int) -> Floats:
    """The quicker a wave, the smaller it is likely to be."""
    order = np.arange(1, count + 1)
    angles = 2 * np.pi * np.outer(np.arange(WEEK) + 0.5, order) / period
    return np.hstack([np.cos(angles) / order, np.sin(angles) / order])


_WEEKEND = (WEEKDAY >= 5)[:, None] - 2 / 7
_FIXED = {
    "smooth day": Term(_waves(DAY, 2)),
    "sharp day": Term(_waves(DAY, DAY // 2)),
    "weekend": Term(_WEEKEND, weeks=1, day_levels=1),
    "weekend's day": Term(_WEEKEND * _waves(DAY, DAY // 2), weeks=1),
    "smooth week": Term(_waves(WEEK, 1), weeks=1, day_levels=2),
    "weekdays": Term(np.eye(7)[WEEKDAY] - 1 / 7, weeks=2, day_levels=6),
}
HOURS_OF_DAY = np.eye(DAY)[HOUR_OF_DAY]
HOUR_AND_KIND_OF_DAY = HOUR_OF_DAY + DAY * (WEEKDAY >= 5)


def terms(traffic: Floats, weeks: int | None) -> dict[str, Term]:
    """`weeks` is None for a pattern that is the same every day.

    A class that comes at a steady rate, as fraud may, has a share that mirrors the traffic. One
    coefficient then gives its whole week, which the class's own few records could not.
    """
    busy = np.log(traffic)
    if weeks is None:
        busy = busy.reshape(-1, DAY).mean(axis=0)[HOUR_OF_DAY]
    usable = {name: term for name, term in _FIXED.items() if term.weeks <= (weeks or 0)}
    return {"traffic": Term((busy - busy.mean())[:, None]), **usable}
