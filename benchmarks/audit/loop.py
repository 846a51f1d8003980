"""A team that labels what it is asked to, some windows late, through `Monitor` as a user would."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.pools import Pool, load_pool, pool_names
from benchmarks.trust.real_streams import RealStream, load_streams
from benchmarks.trust.setup import matrix
from driftwatch import Monitor
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.report import Report

LABELS, DELAY = 30, 3  # a window; windows


@dataclass(frozen=True)
class Study:
    data: Path
    trials: int
    ppi_python: Path | None

    def streams(self) -> Iterator[list[RealStream]]:
        """Each stream once for each trial. The records fix the picks, so trials cut windows elsewhere."""
        for stream in load_streams(self.data):
            yield [_from_row(stream, trial * stream.window // self.trials) for trial in range(self.trials)]

    def pools(self) -> list[Pool]:
        return [load_pool(self.data, name) for name in pool_names(self.data)]


def _from_row(stream: RealStream, first: int) -> RealStream:
    windows = (len(stream.traffic.labels) - first) // stream.window
    rows = first + np.arange(windows * stream.window)
    times = None if stream.times is None else stream.times[rows]
    return replace(stream, traffic=stream.traffic.take(rows), times=times)


class Sent(NamedTuple):
    """Labels of some of a window's records."""

    rows: Ints
    late: int = DELAY
    options: dict[str, Any] | None = None  # of `add_labels`


Team = Callable[[Ints, Ints], list[Sent]]  # is given a window's rows, and those that were picked


def label_picks(rows: Ints, picked: Ints) -> list[Sent]:
    return [Sent(picked)]


def label_nothing(rows: Ints, picked: Ints) -> list[Sent]:
    return []


def run(
    monitor: Monitor, traffic: Pool, window: int, team: Team, times: Floats | None = None
) -> list[Report]:
    """Each window's report, as later labels left it. `actual` is the truth, which the monitor never saw."""
    reports: list[Report] = []
    due: dict[int, list[Sent]] = {}
    for number, rows in enumerate(np.arange(len(traffic.labels)).reshape(-1, window)):
        when = None if times is None else times[rows]
        reports += monitor.update(traffic.posteriors[rows], ids=rows, timestamps=when)
        for sent in team(rows, np.array(monitor.take_audit(), int)):
            due.setdefault(number + sent.late, []).append(sent)
        for sent in due.pop(number, []):
            for revised in monitor.add_labels(sent.rows, traffic.labels[sent.rows], **sent.options or {}):
                reports[revised["window"]] = revised
    for report, shares in zip(reports, true_shares(traffic, window), strict=True):
        report["actual"] = dict(zip(report["prevalence"], shares.tolist(), strict=True))
    return reports


def run_stream(stream: RealStream, team: Team = label_picks, audit: int = LABELS) -> list[Report]:
    return run(stream.monitor(audit=audit), stream.traffic, stream.window, team, stream.times)


def true_shares(traffic: Pool, window: int) -> Floats:
    classes = len(traffic.classes)
    return np.eye(classes)[traffic.labels].reshape(-1, window, classes).mean(axis=1)


def audited(reports: list[Report]) -> list[Any]:
    """The audited windows, each in the form of a report."""
    return [report["audited"] | {"actual": report["actual"]} for report in reports if report["audited"]]


def error(reports: list[Report], key: str = "prevalence") -> float:
    return float(np.abs(matrix(reports, key) - matrix(reports, "actual")).mean())


def held(reports: list[Report]) -> float:
    actual = matrix(reports, "actual")
    return float(
        ((matrix(reports, "lower") <= actual + 1e-9) & (actual <= matrix(reports, "upper") + 1e-9)).mean()
    )


def labels_needed(sizes: Floats, errors: Floats, wanted: float) -> float:
    """Between the sizes that were run. Outside them, error is taken to fall as the root of the size."""
    errors = np.minimum.accumulate(errors)
    nearest = np.clip(wanted, errors[-1], errors[0])
    return float(
        np.exp(np.interp(-np.log(nearest), -np.log(errors), np.log(sizes))) * (nearest / wanted) ** 2
    )


def print_target(text: str, measured: str, is_met: bool) -> None:
    print(f"{'met   ' if is_met else 'MISSED'} {text}: {measured}", flush=True)
