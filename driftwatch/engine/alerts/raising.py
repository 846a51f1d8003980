"""When a class starts to alert: if, over the last h windows for some horizon h, both hold:

- the mean of the unmixed statistic s is further from what is expected than chance allows (`Chance`);
- the estimate, which takes drift out, is further from it than the bar (`Tolerance`).
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.engine.alerts.evidence import BY_VERSION, DEPARTURE, MEMORY, RECORDS, SQUARES, TOTAL
from driftwatch.engine.alerts.threshold import HANDICAPS, HORIZONS, Chance
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS

_SUMS = (np.arange(MEMORY) < HORIZONS[:, None]).astype(float)
# The reference's own error never averages out, so a test against it alone must pass by this much more.
_PERSISTENCE_MARGIN = 0.8


class Conditions(NamedTuple):
    """Under which each window is tested. Arrays are (windows, classes)."""

    scale: Floats  # by which s is multiplied in the sums
    swing: Floats  # the variance between ordinary windows
    doubt: Floats  # the variance of the expected share
    drift_part: Floats  # of the variance by drift and by sampling
    expected: Floats
    drifting: Floats  # (windows, 1)
    threshold: Floats  # (windows,)


class Passed(NamedTuple):
    direction: int
    windows: int
    margin: float  # standard errors beyond the threshold
    threshold: float


def passed_tests(
    recent: Floats,
    quiet: Floats,
    conditions: Conditions,
    chance: Chance,
    errors: Floats,
    up: Bools,
    down: Bools,
) -> dict[int, dict[int, Passed]]:
    """By window and class, the best test that passes.

    `recent` and `quiet` are as in `Evidence` after each window, with the windows as their second axis.
    `errors` are as in `Mix`.
    """
    sums = _SUMS @ recent
    counts, *_, departures, bars = sums
    candidates, latest = np.abs(departures) > bars, departures[:, :1]
    if not np.count_nonzero(candidates):
        return {}
    # What is already over is no news: the latest window must lean the same way.
    candidates &= (counts >= FEWEST_RECORDS) & (departures * latest > 0) & np.where(latest > 0, up, down)
    # A reading can pass 0 or 1 by the reference's error, but no share can.
    room = np.where(latest > 0, 1 - conditions.expected[:, None], conditions.expected[:, None])
    tests = (candidates & (room * counts[:, :1] > bars[:, :1])).nonzero()
    margins = _margins(tests, sums, quiet, conditions, chance, errors)

    passed: dict[int, dict[int, Passed]] = {}
    if len(passing := (margins > 0).nonzero()[0]):
        best_first = passing[np.argsort(-margins[passing], kind="stable")]
        window, horizon, k = (axis[best_first] for axis in tests)
        best = np.unique(window * len(up) + k, return_index=True)[1]
        window, horizon, k = window[best], horizon[best], k[best]
        filled = MEMORY - (recent[RECORDS, window, :, k] * _SUMS[horizon] > 0)[:, ::-1].argmax(axis=1)
        direction = np.sign(latest[window, 0, k]).astype(int)
        columns = window, k, direction, filled, margins[best_first[best]], conditions.threshold[window]
        for at, each, *fields in zip(*[column.tolist() for column in columns], strict=True):
            passed.setdefault(at, {})[each] = Passed(*fields)
    return passed


def _margins(
    tests: tuple[Ints, ...],
    sums: Floats,
    quiet: Floats,
    conditions: Conditions,
    chance: Chance,
    errors: Floats,
) -> Floats:
    """How far the z of each test, of a window, a horizon and a class, is beyond its threshold, if it is."""
    window, horizon, k = tests
    own, threshold = sums[:, window, horizon, k], conditions.threshold[window]
    scale, swing, doubt, drift_part = np.array(conditions[:4])[:, window, k]
    counts, totals, squares, *by_version, departures, _ = own
    side, reference_rows = np.sign(departures), chance.reference_rows[k]
    # Two comparisons. The reference alone sees a shift that was there from the start; with the
    # stream's earlier quiet records, the test is no longer limited by the reference's size.
    earlier = np.zeros((len(quiet), 2, len(k)))
    earlier[:, 1] = (quiet + sums[:DEPARTURE, :, -1])[:, window, k] - own[:DEPARTURE]
    rows = earlier[RECORDS] + reference_rows
    pooled = rows + counts
    pooled_squares = earlier[SQUARES] + squares + reference_rows * chance.variance[k]
    variance = pooled_squares / pooled - ((earlier[TOTAL] + totals) / pooled) ** 2
    sampling = np.maximum(variance, 1e-12) * (1 / counts + 1 / rows)
    apart = side * (totals / counts - earlier[TOTAL] / rows)
    scaling = scale * scale
    noise = sampling + (swing / HORIZONS[horizon] + doubt) * scaling
    # As far as drift outweighs sampling, it is the bar that holds false alarms back.
    least_z = HANDICAPS[horizon, 0] + threshold * (1 - drift_part)
    if not np.count_nonzero(apart > least_z * np.sqrt(noise)):  # what follows only makes it harder to pass
        return np.zeros(len(k))
    if by_version:
        gained = own[BY_VERSION:DEPARTURE, None] / counts - earlier[BY_VERSION:] / rows
        noise += _between_versions(gained, reference_rows / rows, errors[:, None, k]) * scaling
    z = apart / np.sqrt(noise)
    z[0] -= _PERSISTENCE_MARGIN
    # A rare class has a long upper tail, which would otherwise pass for a shift (Cornish-Fisher).
    skew = side * (chance.skew[k] * scale) * (rows - counts) / np.sqrt(pooled * rows * counts)
    z -= np.maximum(skew, 0) * ((threshold**2 - 1) / 6)
    return z.max(axis=0) - least_z


def _between_versions(gained: Floats, reference_part: Floats, errors: Floats) -> Floats:
    """The variance that the references' own errors add, where the records compared have other versions.

    `gained` is each later version's part of the tested records, less its part of the others. Those hold the
    first version's reference, whose error is already counted as far as its `reference_part`.
    """
    lost = gained.sum(axis=0)
    return np.maximum(
        (gained * gained * errors[1:]).sum(axis=0) + lost * (lost - 2 * reference_part) * errors[0], 0
    )
