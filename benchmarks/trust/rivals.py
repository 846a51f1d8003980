"""Change detectors and drift monitors, each at its best settings for the same rate of false alarms.

Their settings are chosen for each pool with hindsight, on the very windows that judge them. Ours are not.
"""

from itertools import product
from pathlib import Path

import numpy as np
from river.drift import ADWIN

from benchmarks.pools import Pool
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.alerts import BEFORE, DURING, QUIET, WINDOW, alerting, delay, scenarios, stream_of
from benchmarks.trust.setup import Study, ask_monitors
from driftwatch.arrays import Floats

MOST_CLASSES = 10  # a rival tests each class by itself, which is too slow beyond this
DEFAULT_RATE = 0.001
DELTAS = (0.99, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 1e-3, 1e-4, 1e-5, 1e-7)
MONITORS_RATE = 0.01  # a lower one would take thousands of their windows to measure
TESTS = {
    "evidently_test": ("t_test", "ks", "wasserstein"),
    "nannyml_test": ("jensen_shannon", "kolmogorov_smirnov", "wasserstein"),
}
SPANS = (1, 4)  # how many of the latest windows a monitor tests together
MONITORS_REFERENCES, MONITORS_QUIET, MONITORS_SHIFTED = 3, 100, 20
type Trial = tuple[Pool, Floats]  # a reference and a stream


def _pools(study: Study) -> list[Pool]:
    return [pool for pool in study.pools() if len(pool.classes) <= MOST_CLASSES]


def _columns(posteriors: Floats) -> Floats:
    return posteriors[:, 1:] if posteriors.shape[1] == 2 else posteriors


def _adwin_alerts(reference: Pool, stream: Floats, delta: float) -> list[bool]:
    """For each window, whether ADWIN, primed on the reference, finds a change in any class's score."""
    alerts = [False] * (len(stream) // WINDOW)
    for column in _columns(np.concatenate([reference.posteriors, stream])).T:
        detector = ADWIN(delta)
        for at, score in enumerate(column.tolist(), -len(reference.labels)):
            detector.update(score)
            if detector.drift_detected and at >= 0:
                alerts[at // WINDOW] = True
    return alerts


def _keenest_delta(quiet: list[Trial]) -> tuple[float, float]:
    """The largest delta that keeps to the rate, and the share of windows that then alert."""
    windows = QUIET * len(quiet)
    for delta in DELTAS:
        alarms = 0
        for trial in quiet:
            alarms += sum(_adwin_alerts(*trial, delta))
            if alarms > DEFAULT_RATE * windows:
                break
        else:
            return delta, alarms / windows
    raise SystemExit("ADWIN has too many false alarms at every delta")


def adwin(study: Study) -> None:
    print_header(
        "Windows until a shift is caught (60 if never), with both set to 0.1% of false alarms",
        ["pool", "shift", "driftwatch", "ADWIN", "its delta", "its false alarms"],
    )
    table = []
    for pool in _pools(study):
        references = list(study.references(pool))
        delta, rate = _keenest_delta(
            [(each, stream_of(pool, [(pool.shares, QUIET)], rng)) for each, rng in references]
        )
        delays: dict[str, list[list[int]]] = {}
        for reference, rng in references:
            for name, shares in scenarios(pool, rng).items():
                stream = stream_of(pool, [(pool.shares, BEFORE), (shares, DURING)], rng)
                alerts = alerting(reference, stream), _adwin_alerts(reference, stream, delta)
                delays.setdefault(name, []).append([delay(each[BEFORE:]) for each in alerts])
        for name, trials in delays.items():
            table.append(np.mean(trials, axis=0))
            print_row(pool.name, name, *table[-1], delta, rate)
    print_row("geometric mean", "", *map(geometric_mean, zip(*table, strict=True)), "", "")


def _best_setting(python: Path, tool: str, trials: list[Trial]) -> tuple[float, str]:
    """The most shifted windows that the tool can flag, and with which test over how many records."""
    settings, jobs = list(product(TESTS[tool], SPANS)), []
    ends = np.arange(max(SPANS), MONITORS_QUIET + MONITORS_SHIFTED + 1) * WINDOW
    for (test, span), (reference, stream) in product(settings, trials):
        columns = Pool(reference.name, reference.classes, _columns(reference.posteriors), reference.labels)
        jobs.append(
            (f"{tool} {test}", columns, [_columns(stream)[end - span * WINDOW : end] for end in ends])
        )
    results = []
    by_setting = np.reshape(ask_monitors(python, jobs), (len(settings), len(trials), -1))
    for (test, span), drift in zip(settings, by_setting, strict=True):
        quiet, shifted = np.split(drift, [-MONITORS_SHIFTED], axis=1)
        flagged = shifted > np.quantile(quiet, 1 - MONITORS_RATE)
        results.append((float(flagged.mean()), f"{test}, {span * WINDOW}"))
    return max(results)


def drift_monitors(study: Study) -> None:
    if study.monitors_python is None:
        print("Needs --monitors-python.")
        return
    print_header(
        "Share of the first windows of a shift of twice the tolerance that alert, at 1% of false alarms",
        ["pool", "our false alarms", "driftwatch", "Evidently", "NannyML", "their tests and records"],
    )
    table = []
    for pool in _pools(study):
        trials = []
        for reference, rng in study.references(pool, min(study.trials, MONITORS_REFERENCES)):
            shares = scenarios(pool, rng)["twice the tolerance"]
            phases = [(pool.shares, MONITORS_QUIET), (shares, MONITORS_SHIFTED)]
            trials.append((reference, stream_of(pool, phases, rng)))
        ours = np.array([alerting(*trial, false_alarm_rate=MONITORS_RATE) for trial in trials])
        theirs = [_best_setting(study.monitors_python, tool, trials) for tool in TESTS]
        table.append([*map(np.mean, np.split(ours, [MONITORS_QUIET], axis=1)), *(rate for rate, _ in theirs)])
        print_row(pool.name, *table[-1], "; ".join(setting for _, setting in theirs))
    print_row("mean", *np.mean(table, axis=0), "")
