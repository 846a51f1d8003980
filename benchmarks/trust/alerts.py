"""Alerts in windows of 250: how rare when nothing shifts, and how soon when something does."""

from typing import Any

import numpy as np

from benchmarks.pools import Pool, draw_window
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.setup import Study, monitor_of
from driftwatch.arrays import Floats

WINDOW = 250
BEFORE, DURING, AFTER = 20, 60, 60  # windows
QUIET = 200  # windows
RARE = 0.05


def moved(shares: Floats, k: int, to: float) -> Floats:
    result = shares * (1 - to) / (1 - shares[k])
    result[k] = to
    return result


def scenarios(pool: Pool, rng: np.random.Generator) -> dict[str, Floats]:
    shares, k = pool.shares, int(rng.integers(len(pool.classes)))
    tolerance = min(0.05, min(shares[k], 1 - shares[k]) / 4)
    shifts = {"twice the tolerance": moved(shares, k, shares[k] + 2 * tolerance)}
    if shares[rarest := int(shares.argmin())] < RARE:
        shifts["rare class triples"] = moved(shares, rarest, 3 * shares[rarest])
    return shifts


def stream_of(pool: Pool, phases: list[tuple[Floats, int]], rng: np.random.Generator) -> Floats:
    return np.concatenate(
        [draw_window(pool, shares, count * WINDOW, rng).posteriors for shares, count in phases]
    )


def alerting(reference: Pool, stream: Floats, **settings: Any) -> list[bool]:
    return [bool(each["shifted"]) for each in monitor_of(reference, window=WINDOW, **settings).update(stream)]


def delay(alerts: list[bool]) -> int:
    """Windows until the first alert."""
    return min(DURING, [*alerts, True].index(True) + 1)


def _quiet_rate(study: Study, pool: Pool, **settings: Any) -> float:
    alerts = [
        alerting(reference, stream_of(pool, [(pool.shares, QUIET)], rng), **settings)
        for reference, rng in study.references(pool, 4 if len(pool.classes) > 30 else None)
    ]
    return float(np.mean(alerts))


def false_alarms(study: Study) -> None:
    print_header(
        f"Share of unshifted windows that alert, in {QUIET} for each reference", ["pool", "alerting"]
    )
    table = []
    for pool in study.pools():
        table.append(_quiet_rate(study, pool))
        print_row(pool.name, table[-1])
    print_row("mean", float(np.mean(table)))


def rates(study: Study) -> None:
    asked = (0.05, 0.01, 0.001)
    print_header("The same with no tolerance, by `false_alarm_rate`", ["pool", *map(str, asked)])
    table = []
    for pool in study.pools():
        table.append([_quiet_rate(study, pool, tolerance=0, false_alarm_rate=rate) for rate in asked])
        print_row(pool.name, *table[-1])
    print_row("mean", *np.mean(table, axis=0))


def promptness(study: Study) -> None:
    print_header(
        "Windows until a shift is caught (60 if never), how much of the rest alerts, and windows to clear",
        ["pool", "shift", "caught in", "stays on", "clears in"],
    )
    table = []
    for pool in study.pools():
        results: dict[str, list[list[float]]] = {}
        for reference, rng in study.references(pool, 3 if len(pool.classes) > 30 else None):
            for name, shares in scenarios(pool, rng).items():
                phases = [(pool.shares, BEFORE), (shares, DURING), (pool.shares, AFTER)]
                on = alerting(reference, stream_of(pool, phases, rng))[BEFORE:]
                stays = float(np.mean(on[delay(on) - 1 : DURING])) if any(on[:DURING]) else np.nan
                clears = [*on[DURING:], False].index(False) + 1
                results.setdefault(name, []).append([delay(on), stays, clears])
        for name, trials in results.items():
            table.append(np.ma.masked_invalid(trials).mean(axis=0).filled(np.nan))
            print_row(pool.name, name, *table[-1])
    print_row("all", "", geometric_mean(row[0] for row in table), *np.nanmean(table, axis=0)[1:])
