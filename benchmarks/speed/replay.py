"""Files to reports, through the command and through Monitor."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.pools import draw_window
from benchmarks.speed.setup import DRIFTWATCH, PEER, Race, cost_of
from benchmarks.speed.traffic import Traffic
from benchmarks.tables import print_header, print_row
from benchmarks.trust.setup import ask_monitors, monitor_of

SMALL, WINDOW = 2000, 1000


def replay(traffic: Traffic, kind: str, count: int, *options: object) -> list[object]:
    stream = traffic.file(kind, count, labelled="--label-delay" in options)
    return [*DRIFTWATCH, "replay", stream, "--reference", traffic.reference(), "--format", "jsonl", *options]


def _rate(command: Callable[[int], list[object]], count: int) -> float:
    """Records for each CPU second, with start-up taken out."""
    return (count - SMALL) / (cost_of(command(count)).cpu - cost_of(command(SMALL)).cpu)


def _script(traffic: Traffic, count: int, window: int = WINDOW) -> list[object]:
    return [*PEER, "quapy_script", traffic.file("jsonl", count), traffic.reference(), window]


def _evidently_rates(race: Race, traffic: Traffic) -> list[float]:
    """On windows that are in memory already: a test of each column, and one verdict alone."""
    if race.monitors_python is None:
        return [np.nan, np.nan]
    pool, rng = traffic.pool, np.random.default_rng(0)
    reference, *windows = (draw_window(pool, pool.shares, size, rng) for size in [5000] + [WINDOW] * 6)
    scores = [window.posteriors for window in windows]
    jobs = [(f"seconds of {tool}", reference, scores) for tool in ("evidently_by_column", "evidently")]
    return [WINDOW / min(seconds) for seconds in ask_monitors(race.monitors_python, jobs)]


def formats(race: Race) -> None:
    peers = ["/ script", "/ Evidently by column", "/ Evidently's verdict"]
    columns = ["pool", "classes", "script", "JSON Lines", *peers, "CSV", "Parquet", "/ JSON Lines"]
    print_header("Replay, in records a CPU second", columns)
    for traffic in map(race.traffic, race.pools):
        size = min(2_000_000, 6_000_000 // len(traffic.pool.classes))
        script = _rate(partial(_script, traffic), size // 4)
        jsonl, csv, parquet = (
            _rate(partial(replay, traffic, kind), size) for kind in ("jsonl", "csv", "parquet")
        )
        ratios = [jsonl / peer for peer in (script, *_evidently_rates(race, traffic))]
        print_row(
            traffic.pool.name,
            len(traffic.pool.classes),
            script,
            jsonl,
            *ratios,
            csv,
            parquet,
            parquet / jsonl,
        )


_FEATURES = {
    "defaults": ("jsonl",),
    "windows of 1m (1,000 records)": ("jsonl", "--window", "1m"),
    "10 segments": ("jsonl", "--segment-by", "region"),
    "labels 3 windows late": ("jsonl", "--label-delay", 3),
    "routed by model": ("jsonl", "--model", "a"),
    "KServe log, one row a response": ("kserve", "--input-format", "kserve"),
    "kdey-ml": ("jsonl", "--quantifier", "kdey-ml"),
    "as a table": ("jsonl", "--format", "table"),
}


def features(race: Race) -> None:
    traffic = race.traffic()
    script = _rate(partial(_script, traffic), 500_000)
    print_header(f"Each feature on {traffic.pool.name}", ["feature", "records a CPU second", "/ script"])
    for name, (kind, *options) in _FEATURES.items():
        rate = _rate(lambda count: replay(traffic, kind, count, *options), 1_000_000)  # noqa: B023
        print_row(f"replay, {name}", rate, rate / script)
    rate = _rate(lambda count: replay(traffic, "jsonl", count, "--window", 100), 1_000_000)
    print_row(
        "replay, windows of 100 in both", rate, rate / _rate(partial(_script, traffic, window=100), 500_000)
    )
    pool, rng = traffic.pool, np.random.default_rng(0)
    reference, stream = (draw_window(pool, pool.shares, size, rng) for size in (5000, 1_000_000))
    ids, times = np.arange(1_000_000), 1.7e9 + 0.06 * np.arange(1_000_000)
    for name, size, count, extra, window in (
        ("batches of 1,000", 1000, 1_000_000, {}, WINDOW),
        ("one record at a time", 1, 50_000, {}, WINDOW),
        ("windows of 1m", 1000, 1_000_000, {"timestamps": times}, "1m"),
        ("late labels", 1000, 1_000_000, {"ids": ids}, WINDOW),
    ):
        monitor, started = monitor_of(reference, window=window), time.process_time()
        for rows in (slice(start, start + size) for start in range(0, count, size)):
            monitor.update(stream.posteriors[rows], **{key: column[rows] for key, column in extra.items()})
            if "ids" in extra:
                monitor.add_labels(ids[rows], stream.labels[rows])
        rate = count / (time.process_time() - started)
        print_row(f"Monitor, {name}", rate, rate / script)


def start_up(race: Race) -> None:
    traffic = race.traffic()
    print_header("Whole commands", ["command", "seconds"])
    for name, command in {
        "--help": [*DRIFTWATCH, "--help"],
        f"replay of {SMALL:,} records": replay(traffic, "jsonl", SMALL),
        f"the script on {SMALL:,} records": _script(traffic, SMALL),
        "check": [*DRIFTWATCH, "check", "--reference", traffic.reference()],
    }.items():
        print_row(name, cost_of(command).wall)


def scaling(race: Race) -> None:
    traffic = race.traffic()

    def segmented(regions: int) -> list[object]:
        return replay(
            race.traffic(regions=regions),
            "jsonl",
            1_000_000,
            "--segment-by",
            "region",
            "--max-segments",
            regions,
        )

    def with_reference(rows: int) -> list[object]:
        return replay(traffic, "jsonl", SMALL, "--reference", traffic.reference(rows))

    print_header("Ten times as much, in whole replays", ["of", "times the CPU", "MB before", "MB after"])
    for name, command, size in (
        ("JSON Lines records, from 500,000", lambda count: replay(traffic, "jsonl", count), 500_000),
        ("Parquet records, from 1,000,000", lambda count: replay(traffic, "parquet", count), 1_000_000),
        ("reference rows, from 200,000", with_reference, 200_000),
        ("segments, from 100", segmented, 100),
    ):
        before, after = cost_of(command(size), 2), cost_of(command(10 * size), 2)
        print_row(name, after.cpu / before.cpu, before.megabytes, after.megabytes)
