"""Telling an incident that keeps coming back from a habit.

A habit is part of the baseline, so its other hours lie on the other side of that. An incident comes on top:
most hours are just as expected, and the rest add up to a shift. Learnt, it would make the calm hours alert.
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.expected.cycle import Cycle
from driftwatch.engine.expected.hours import Hours
from driftwatch.engine.expected.week import WEEK

_SHIFTED = 3.0  # standard errors of the baseline; under that, the calm hours would not alert
_NEARER = 4.0  # times: a real cycle under a lasting shift passes near the old level too, but does not stay


def without_repeated_incidents(
    cycle: Cycle, prior: Cycle | None, seen: Hours, baseline: Floats, baseline_variance: Floats
) -> Cycle | None:
    """`cycle` was fitted to the hours `seen`. A class that has such an incident keeps its `prior` one."""
    level = np.maximum(seen.sums.sum(axis=0) / seen.records.sum(), 1e-9)
    is_incident = (level - baseline) ** 2 > _SHIFTED**2 * baseline_variance
    if not is_incident.any():
        return cycle
    flat = np.zeros((WEEK, len(baseline)))
    kept = prior or Cycle(flat, flat, flat, cycle.traffic)
    fitted = cycle.shares(cycle.unmixed, level / level.sum())
    miss_before, miss_after = (
        np.quantile(
            np.abs(fitted - each.shares(each.unmixed, baseline)),
            0.5,
            axis=0,
            weights=cycle.traffic,
            method="inverted_cdf",
        )
        for each in (kept, cycle)
    )
    is_incident &= _NEARER * miss_before < miss_after
    if len(baseline) == 2:
        is_incident[:] = is_incident.any()
    if np.array_equal(unmixed := np.where(is_incident, kept.unmixed, cycle.unmixed), kept.unmixed):
        return prior
    true = np.where(is_incident, kept.true, cycle.true)
    return Cycle(true, unmixed, np.where(is_incident, kept.variance, cycle.variance), cycle.traffic)
