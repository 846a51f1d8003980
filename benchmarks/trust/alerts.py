"""Alerts in windows of 250: how rare when nothing shifts, and how soon when something does."""

import numpy as np
from river.drift import ADWIN

from benchmarks.pools import Pool, draw_window
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.setup import Study, ask_monitors, monitor_of
from driftwatch.arrays import Floats

WINDOW = 250
BEFORE, DURING, AFTER = 20, 60, 60  # windows
RARE = 0.05


def moved(shares: Floats, k: int, to: float) -> Floats:
    result = shares * (1 - to) / (1 - shares[k])
    result[k] = to
    return result


def _scenarios(pool: Pool, rng: np.random.Generator) -> dict[str, Floats]:
    shares, k = pool.shares, int(rng.integers(len(pool.classes)))
    tolerance = min(0.05, min(shares[k], 1 - shares[k]) / 4)
    scenarios = {"twice the tolerance": moved(shares, k, shares[k] + 2 * tolerance)}
    if shares[rarest := int(shares.argmin())] < RARE:
        scenarios["rare class triples"] = moved(shares, rarest, 3 * shares[rarest])
    return scenarios


def _stream(pool: Pool, phases: list[tuple[Floats, int]], rng: np.random.Generator) -> Floats:
    return np.concatenate(
        [draw_window(pool, shares, count * WINDOW, rng).posteriors for shares, count in phases]
    )


def false_alarms(study: Study) -> None:
    print_header(
        "Share of unshifted windows that alert, over 200 windows for each reference", ["pool", "alerting"]
    )
    rates = []
    for pool in study.pools():
        streams = (
            (reference, _stream(pool, [(pool.shares, 200)], rng)) for reference, rng in study.references(pool)
        )
        alerts = [
            bool(each["shifted"])
            for ref, stream in streams
            for each in monitor_of(ref, window=WINDOW).update(stream)
        ]
        rates.append(float(np.mean(alerts)))
        print_row(pool.name, rates[-1])
    print_row("mean", float(np.mean(rates)))


def _adwin_delay(reference: Pool, stream: Floats) -> float:
    """Windows until ADWIN (defaults, primed on the reference) finds a change in any class's score."""
    start, soonest = len(reference.labels) + BEFORE * WINDOW, DURING * WINDOW
    scores = np.concatenate([reference.posteriors, stream]).T
    for column in scores[1:] if len(scores) == 2 else scores:
        detector = ADWIN()
        for at, score in enumerate(column[: start + soonest].tolist(), -start):
            detector.update(score)
            if at >= 0 and detector.drift_detected:
                soonest = at
                break
    return min(DURING, soonest // WINDOW + 1)


def promptness(study: Study) -> None:
    print_header(
        "Windows until a shift is caught (60 if never), how much of the rest alerts, and windows to clear",
        ["pool", "shift", "driftwatch", "ADWIN", "stays on", "clears in"],
    )
    table = []
    for pool in study.pools():
        results: dict[str, list[list[float]]] = {}
        for reference, rng in study.references(pool, 3 if len(pool.classes) > 30 else None):
            for name, shares in _scenarios(pool, rng).items():
                stream = _stream(pool, [(pool.shares, BEFORE), (shares, DURING), (pool.shares, AFTER)], rng)
                reports = monitor_of(reference, window=WINDOW).update(stream)[BEFORE:]
                on = [bool(report["shifted"]) for report in reports]
                delay = min(DURING, [*on, True].index(True) + 1)
                stays = np.mean(on[delay - 1 : DURING]) if any(on[:DURING]) else np.nan
                clears = [*on[DURING:], False].index(False) + 1
                results.setdefault(name, []).append([delay, _adwin_delay(reference, stream), stays, clears])
        for name, trials in results.items():
            table.append(np.ma.masked_invalid(trials).mean(axis=0).filled(np.nan))
            print_row(pool.name, name, *table[-1])
    sooner = geometric_mean([adwin / ours for ours, adwin, _, _ in table])
    print_row("all", "", f"{sooner:.2f} times sooner", "", *np.nanmean(table, axis=0)[2:])


def drift_monitors(study: Study) -> None:
    if study.monitors_python is None:
        print("Needs --monitors-python.")
        return
    tools, count = ("evidently", "nannyml"), 20
    print_header(
        "Share of windows that alert, without a shift and in one of twice the tolerance (up to 10 classes)",
        ["pool", *(f"{tool}, {phase}" for tool in ("driftwatch", *tools) for phase in ("quiet", "shift"))],
    )
    table = []
    for pool in (pool for pool in study.pools() if len(pool.classes) <= 10):
        ours, jobs = [], []
        for reference, rng in study.references(pool, 2):
            shares = _scenarios(pool, rng)["twice the tolerance"]
            stream = _stream(pool, [(pool.shares, count), (shares, count)], rng)
            ours.append(
                [bool(report["shifted"]) for report in monitor_of(reference, window=WINDOW).update(stream)]
            )
            jobs += [(tool, reference, np.split(stream, 2 * count)) for tool in tools]
        theirs = ask_monitors(study.monitors_python, jobs)
        by_tool = [ours, theirs[0::2], theirs[1::2]]
        table.append(np.reshape(by_tool, (3, -1, 2, count)).mean(axis=(1, 3)).ravel())
        print_row(pool.name, *table[-1])
    print_row("mean", *np.mean(table, axis=0))
