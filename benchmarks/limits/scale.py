"""The daemon with 20,000 files, with 900,000 records in open windows, and with 10,000 segments."""

import re
import time
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from benchmarks.limits.made_up import predictions, reference
from benchmarks.peak_memory import peak_megabytes
from benchmarks.speed.setup import cpu_seconds
from benchmarks.tables import print_header, print_row
from tests.support.daemon import Daemon
from tests.support.model import append, jsonl
from tests.support.servers import wait_for

FILES = 20_000
_WATCHED_SECONDS = 20


def many_files(folder: Path, only: str) -> None:
    def rows(number: int) -> list[dict[str, float]]:
        return [
            {
                "id": 10 * number + at,
                "p_0": at / 10,
                "p_1": 1 - at / 10,
                "timestamp": 1.7e9 + 10 * number + at,
            }
            for at in range(10)
        ]

    def spent_until(daemon: Daemon, records: int) -> float:
        before = cpu_seconds(daemon.process.pid)
        while daemon.metrics()("records_total") < records:
            time.sleep(0.5)
        assert daemon.metrics()("records_total") == records
        return cpu_seconds(daemon.process.pid) - before

    print_header(
        f"{FILES:,} files of ten records under one glob",
        [
            "Window",
            "CPU seconds for half",
            "For the other half",
            "Idle, % of a core",
            "With one growing",
            "Peak MB",
        ],
    )
    for window in (each for each in ("1000", "1h") if re.search(only, each)):
        (logs := folder / window).mkdir()
        for number in range(FILES // 2):
            append(logs / f"{number}.jsonl", rows(number))
        with Daemon("run", logs / "*.jsonl", "--reference", reference(folder), "--window", window) as daemon:
            first, pid = spent_until(daemon, 5 * FILES), daemon.process.pid
            for number in range(FILES // 2, FILES):
                append(logs / f"{number}.jsonl", rows(number))
            second, shares = spent_until(daemon, 10 * FILES), []
            time.sleep(10)
            for is_growing in (False, True):
                before = cpu_seconds(pid)
                for second_of_watch in range(_WATCHED_SECONDS):
                    if is_growing:
                        append(logs / f"{FILES - 1}.jsonl", rows(FILES + second_of_watch))
                    time.sleep(1)
                shares.append(100 * (cpu_seconds(pid) - before) / _WATCHED_SECONDS)
            print_row(window, first, second, *shares, round(peak_megabytes(pid)))


def checkpoints(folder: Path, only: str) -> None:
    print_header(
        "10 classes, with 1,000 more records each tenth of a second",
        [
            "Open windows",
            "Seconds between checkpoints",
            "Longest",
            "Slowest /healthz, ms",
            "% of a core",
            "Peak MB",
        ],
    )
    cases = {
        "900,000 records": (700_000, 1, ["--window", 1_000_000]),
        "10,000 segments": (200_000, 10_000, ["--segment-by", "region", "--max-segments", 10_000]),
    }
    for title, case in cases.items():
        if re.search(only, title):
            (logs := folder / title).mkdir()
            print_row(title, *_after_backlog(logs, reference(folder, 10), *case))


def _after_backlog(logs: Path, reference: Path, backlog: int, regions: int, options: list) -> list[float]:
    predictions(logs / "backlog", backlog, 10, id=lambda rows: rows, region=lambda rows: rows % regions)
    options = [*options, "--reference", reference, "--state-dir", logs / "state"]
    with Daemon("run", logs / "*", *options) as daemon:
        wait_for(lambda: f"{backlog}" in daemon.get("/api/status")[1], 300)
        return [*_watch(daemon, logs, regions), round(peak_megabytes(daemon.process.pid))]


def _watch(daemon: Daemon, logs: Path, regions: int) -> tuple[float, float, float, float]:
    """A checkpoint shows as a write to SQLite's log."""
    rng, ids, process = np.random.default_rng(0), count(10**7), psutil.Process(daemon.process.pid)
    pieces = [
        jsonl(
            {"id": next(ids), "region": int(rng.integers(regions))}
            | {f"p_{at}": each for at, each in enumerate(row)}
            for row in rng.dirichlet([0.1] * 10, 1000).round(6).tolist()
        )
        for _ in range(10 * _WATCHED_SECONDS)
    ]
    writes, slowest, started, spent = set(), 0.0, time.monotonic(), sum(process.cpu_times()[:2])
    for number, piece in enumerate(pieces):
        append(logs / "live", piece)
        asked = time.monotonic()
        assert daemon.get("/healthz")[0] == 200
        slowest = max(slowest, time.monotonic() - asked)
        writes.add((logs / "state" / "state.sqlite-wal").stat().st_mtime)
        time.sleep(max(0, started + (number + 1) / 10 - time.monotonic()))
    gaps = np.diff([*sorted(writes)[1:], time.time()])
    busy = (sum(process.cpu_times()[:2]) - spent) / (time.monotonic() - started)
    return (
        float(np.median(gaps[gaps > 0.3] if (gaps > 0.3).any() else gaps)),
        gaps.max(),
        1000 * slowest,
        100 * busy,
    )
