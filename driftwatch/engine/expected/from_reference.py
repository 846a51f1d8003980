"""The cycle that a dated reference shows."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from driftwatch.arrays import Floats
from driftwatch.engine.batch import time_range
from driftwatch.engine.expected.cycle import Cycle, refined
from driftwatch.engine.expected.timing import by_hour
from driftwatch.engine.expected.week import WEEK
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings

_MOST_HOURS = 52 * WEEK  # the latest; more would slow the start and add nothing
_FEWEST_ROWS = 500  # with dates: fewer could show only a cycle that the stream soon shows better


class ReferenceCycle(NamedTuple):
    cycle: Cycle | None
    # What it explains of each row's label and unmixed statistic: each (classes, rows).
    explained: tuple[Floats, Floats] | None = None


def cycle_of(
    reference: Reference, unmixed: Floats, noise: Floats, settings: Settings, whole: Cycle | None
) -> ReferenceCycle:
    """The labels give the true shares' cycle, and the `unmixed` statistic how the scores differ from that.

    A segment has the cycle of the `whole`, but as far as its own rows show another.
    """
    times, kind = reference.times, settings.cycle
    if kind == "none" or times is None or (span := time_range(times)) is None:
        return ReferenceCycle(whole)
    timing = by_hour(times, span, settings.timezone)
    dated = int(timing.records.sum())
    truth = (reference.labels == np.arange(len(unmixed))[:, None]).astype(float)
    labels, readings = timing.totals(truth), timing.totals(unmixed)
    cycle, latest = whole, slice(-_MOST_HOURS, None)
    if dated >= _FEWEST_ROWS:
        prior = whole and replace(whole, unmixed=whole.true)
        cycle = refined(prior, labels[latest], np.zeros(len(noise)), kind, true_part=1)
        if cycle and whole:
            cycle = replace(cycle, unmixed=cycle.true + whole.unmixed - whole.true)
        cycle = refined(cycle, readings[latest], noise, kind, true_part=0)
    if cycle is None:
        return ReferenceCycle(None)
    shares = np.maximum(reference.baseline, 0.5 / dated)
    shares /= shares.sum()
    slots = np.repeat(timing.hours % WEEK, timing.records.astype(int))
    explained = np.zeros((2, *unmixed.shape))
    for part, log_odds in zip(explained, (cycle.true, cycle.unmixed), strict=True):
        part[:, timing.rows] = (cycle.shares(log_odds, shares) - shares)[slots].T
    return ReferenceCycle(cycle, (explained[0], explained[1]))
