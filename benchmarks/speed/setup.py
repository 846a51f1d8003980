"""What the sections of the speed benchmark share."""

import io
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.peak_memory import peak_megabytes
from benchmarks.pools import load_pool
from benchmarks.speed.traffic import Traffic
from driftwatch.cli import main
from tests.support.daemon import Daemon

DRIFTWATCH = [sys.executable, "-m", "driftwatch"]
PEER = [sys.executable, "-m", "benchmarks.speed.peers"]
REPEATS = 5
type Job = Callable[[], object]


@dataclass(frozen=True)
class Race:
    data: Path
    pools: list[str]
    folder: Path
    monitors_python: Path | None
    release: str

    def traffic(self, pool: str | None = None, regions: int = 10) -> Traffic:
        return Traffic(load_pool(self.data, pool or self.pools[0]), self.folder, regions)


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost_of(command: list[object], repeats: int = 3) -> Cost:
    """Of a whole command, start-up included: the best of a few runs."""
    costs = []
    for _ in range(repeats):
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0.0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.005)
        process.wait()
        _, status, usage = ended
        assert status == 0, command
        costs.append(Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, peak))
    return min(costs)


def replay_here(*arguments: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        assert main(["replay", "--format", "jsonl", *map(str, arguments)]) == 0


def extra_costs(*jobs: Job) -> list[str]:
    """Of each job after the first, run in this process."""

    def rate(job: Job) -> float:
        started = time.process_time()
        job()
        return 1 / (time.process_time() - started)

    return extra_costs_by_rate(*(partial(rate, job) for job in jobs))


def extra_costs_by_rate(*rates: Callable[[], float]) -> list[str]:
    """The median over turns, in each of which all run once."""
    turns = np.array([[rate() for rate in rates] for _ in range(REPEATS)])
    return [f"{each - 1:+.0%}" for each in np.median(turns[:, :1] / turns[:, 1:], axis=0)]


def following_rate(records: Path, count: int, *options: object) -> float:
    """Of the daemon, on a file that gets these records once it has started."""
    path = records.with_name(f"followed{records.suffix}")
    path.unlink(missing_ok=True)
    path.touch()
    with Daemon("run", path, *options) as daemon:
        return rate_of([daemon], count, lambda: path.write_bytes(records.read_bytes()))


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def records_taken(daemons: list[Daemon]) -> float:
    return sum(daemon.metrics()("records_total") for daemon in daemons)


def rate_of(daemons: list[Daemon], total: int, feed: Callable[[], object] = lambda: None) -> float:
    """Records for each CPU second of the daemons, from now until they have taken `total`."""
    taken, spent = records_taken(daemons), sum(cpu_seconds(each.process.pid) for each in daemons)
    feed()
    while records_taken(daemons) < total:
        assert not any(daemon.metrics()("records_dropped_total") for daemon in daemons)
        time.sleep(0.5)
    return (total - taken) / (sum(cpu_seconds(each.process.pid) for each in daemons) - spent)
