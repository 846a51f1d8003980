"""Steady fraud under a daily and weekly cycle of honest traffic, with one attack.

Fraud comes at the same rate all day, so its share is several times as high by night. The scores are a
real two-class model's, whose rarer class stands for fraud.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.pools import Pool, load_pool, pool_names
from benchmarks.tables import print_header, print_row
from benchmarks.trust.setup import Study
from driftwatch import Monitor
from driftwatch.arrays import Floats
from driftwatch.engine.report import Report
from driftwatch.verdicts.extent import seconds

MONDAY = 1_777_852_800  # 2026-05-04T00:00:00Z
HOUR, DAY = 3600, 86400
DAYS, RECORDS_A_DAY, FRAUD_SHARE, ATTACK_HOURS = 28, 100_000, 0.01, 8
UNDATED_ROWS = 50_000
_BUSY = np.array([6, 4, 3, 3, 3, 4, 7, 11, 15, 18, 19, 20, 21, 20, 19, 19, 19, 20, 21, 20, 18, 15, 12, 9])
_BY_WEEKDAY = np.array([1, 1, 1, 1.05, 1.15, 0.8, 0.65])


class Traffic(NamedTuple):
    times: Floats
    posteriors: Floats
    labels: np.ndarray[Any, Any]  # 1 for fraud


def fraud_pool(data: Path) -> Pool:
    """The two-class model that finds most of its rarer class. A weak one hides a doubling from any method."""

    def recall(pool: Pool) -> float:
        scores, is_rare = pool.posteriors[:, pool.shares.argmin()], pool.labels == pool.shares.argmin()
        return float(np.mean(scores[is_rare] > np.quantile(scores[~is_rare], 1 - FRAUD_SHARE / 2)))

    pools = (load_pool(data, name) for name in pool_names(data))
    return max((pool for pool in pools if len(pool.classes) == 2), key=recall)


def traffic(pool: Pool, days: range, rng: np.random.Generator, attack: float | None = None) -> Traffic:
    """`attack` is the time from which fraud is doubled."""
    minutes = np.arange(days.start * 1440, days.stop * 1440)
    starts = MONDAY + 60.0 * minutes
    busy = np.interp(minutes / 60 - 0.5, np.arange(24), _BUSY, period=24) * _BY_WEEKDAY[minutes // 1440 % 7]
    honest = busy / (_BUSY.mean() * _BY_WEEKDAY.mean()) * (1 - FRAUD_SHARE)
    fraud = np.full(len(minutes), FRAUD_SHARE)
    if attack is not None:
        fraud[(starts >= attack) & (starts < attack + ATTACK_HOURS * HOUR)] *= 2
    times = np.repeat(starts, counts := rng.poisson((honest + fraud) * RECORDS_A_DAY / 1440))
    labels = (rng.random(len(times)) < np.repeat(fraud / (honest + fraud), counts)).astype(int)
    rows, order = np.empty(len(times), int), np.argsort(-pool.shares)
    for label, k in enumerate(order):
        rows[labels == label] = rng.choice(np.flatnonzero(pool.labels == k), np.sum(labels == label))
    return Traffic(np.sort(times + 60 * rng.random(len(times))), pool.posteriors[:, order][rows], labels)


@dataclass(frozen=True)
class Case:
    name: str
    dated_rows: int | None  # sampled from one week; None for an undated reference
    first_day: int  # from which alerts count, and the attack may come
    settings: dict[str, Any]


CASES = [
    Case("Dated week", 7 * RECORDS_A_DAY, 0, {}),
    Case("Dated week, windows of 1h", 7 * RECORDS_A_DAY, 0, {"window": "1h"}),
    Case("50,000 rows of a dated week", 50_000, 0, {}),
    Case("Undated, from the third week", None, 14, {}),
    Case("The same, windows of 1h", None, 14, {"window": "1h"}),
    Case("Dated week, `--cycle none`", 7 * RECORDS_A_DAY, 0, {"cycle": "none"}),
    Case("Undated, third week, `--cycle none`", None, 14, {"cycle": "none"}),
]


class Outcome(NamedTuple):
    other_alerts: int
    caught: bool
    error: float
    quantified_error: float  # `quantified` is what 0.1.0 reported as `prevalence`


def run(pool: Pool, case: Case, rng: np.random.Generator, on_first_day: bool) -> Outcome:
    """The monitor sees no label of the stream."""
    week = traffic(pool, range(-7, 0), rng)
    rows = np.sort(rng.permutation(len(week.times))[: case.dated_rows or UNDATED_ROWS])
    dates = week.times[rows] if case.dated_rows else None
    monitor = Monitor(week.posteriors[rows], week.labels[rows], timestamps=dates, **case.settings)
    day = case.first_day if on_first_day else rng.integers(case.first_day, DAYS - 1)
    attack = MONDAY + DAY * day + HOUR * rng.integers(24)
    stream = traffic(pool, range(DAYS), rng, attack)
    reports = monitor.update(stream.posteriors, timestamps=stream.times)
    ends = np.cumsum([0, *(each["records"] for each in reports)])
    truth = np.add.reduceat(stream.labels[: ends[-1]], ends[:-1]) / np.diff(ends)
    first = bisect_left(reports, MONDAY + DAY * case.first_day, key=lambda each: _time(each, "start"))
    counted = reports[first:]

    def is_in_attack(report: Report) -> bool:
        return _time(report, "end") > attack and _time(report, "start") < attack + ATTACK_HOURS * HOUR

    alerts = list(_alerts(counted))
    caught = any(is_in_attack(each) and _rose(each) for alert in alerts for each in alert)
    readings = np.array([[each["prevalence"]["1"], each["quantified"]["1"]] for each in counted])
    errors = np.abs(readings - truth[first:, None]).mean(axis=0)
    return Outcome(sum(not is_in_attack(alert[0]) for alert in alerts), caught, *map(float, errors))


def _time(report: Report, field: str) -> float:
    return seconds(report[field]) or 0.0  # type: ignore[literal-required]


def _rose(report: Report) -> bool:
    return "1" in report["shifted"] and report["evidence"]["1"]["share"] > report["expected"]["1"]


def _alerts(reports: list[Report]) -> Iterator[list[Report]]:
    """Each unbroken run of alerting windows, of one direction."""
    run: list[Report] = []
    for report in reports:
        if run and not (report["shifted"] and _rose(report) == _rose(run[0])):
            yield run
            run = []
        run += [report] * bool(report["shifted"])
    yield from [run] * bool(run)


def fraud_cycle(study: Study) -> None:
    pool, trials = fraud_pool(study.data), max(2, study.trials // 4)
    print_header(
        f"Steady fraud under a cycle of honest traffic: {DAYS} days, scores of {pool.name}, {trials} runs. "
        "In half of them the attack comes on the first day that counts",
        ["Reference", "Other alerts, mean", "Most", "Doubling caught", "Error, points", "Over 0.1.0's"],
    )
    for case in CASES:
        outcomes = [
            run(pool, case, np.random.default_rng([study.seed, n]), n % 2 == 0) for n in range(trials)
        ]
        others, caught, error, quantified = np.array(outcomes).T
        alerts = f"{others.mean():.1f}", int(others.max()), f"{caught.sum():.0f} of {trials}"
        print_row(case.name, *alerts, f"{100 * error.mean():.3f}", f"{error.sum() / quantified.sum():.2f}")
