"""What an audit costs, as CPU time over that of the same records without."""

from functools import partial

import numpy as np

from benchmarks.pools import Pool, draw_window
from benchmarks.speed.setup import REPEATS, Race, extra_costs, rate_of, replay_here
from benchmarks.speed.traffic import Traffic
from benchmarks.tables import print_header, print_row
from benchmarks.trust.setup import monitor_of
from tests.support.daemon import Daemon

RECORDS, LABELS, WINDOWS = 500_000, 30, (1000, 10_000)


def _monitor(reference: Pool, stream: Pool, window: int, audit: int, *, is_labelled: bool = False) -> None:
    monitor = monitor_of(reference, window=window, audit=audit)
    for ids in np.arange(RECORDS).reshape(-1, window):
        monitor.update(stream.posteriors[ids[0] : ids[-1] + 1], ids=ids)
        if is_labelled:
            picked = monitor.take_audit()
            monitor.add_labels(picked, stream.labels[picked])


def _daemon_rate(traffic: Traffic, window: int, audit: int) -> float:
    path, records = traffic.folder / "followed.jsonl", traffic.file("jsonl", 2 * RECORDS)
    path.unlink(missing_ok=True)
    path.touch()
    with Daemon(
        "run", path, "--reference", traffic.reference(), "--window", window, "--audit", audit
    ) as daemon:
        return rate_of([daemon], 2 * RECORDS, lambda: path.write_bytes(records.read_bytes()))


def audit_costs(race: Race) -> None:
    traffic, rng = race.traffic(), np.random.default_rng(0)
    reference, stream = (
        draw_window(traffic.pool, traffic.pool.shares, size, rng) for size in (5000, RECORDS)
    )
    print_header(
        f"Extra CPU time for an audit of {LABELS}, on records that have ids",
        ["interface", "window", "picking", "picking, and learning from the labels"],
    )
    for window in WINDOWS:
        turns = [[_daemon_rate(traffic, window, audit) for audit in (0, LABELS)] for _ in range(REPEATS)]
        plain_rate, rate = np.max(turns, axis=0)
        print_row("run, following JSON Lines", window, f"{plain_rate / rate - 1:+.0%}", "")
        for kind in ("jsonl", "parquet"):
            log = traffic.file(kind, RECORDS, labelled=True)
            plain = partial(replay_here, log, "--reference", traffic.reference(), "--window", window)
            audited = partial(plain, "--audit", LABELS, "--label-delay", 3)
            print_row(f"replay, {kind}", window, "", *extra_costs(plain, audited))
        job = partial(_monitor, reference, stream, window)
        jobs = partial(job, 0), partial(job, LABELS), partial(job, LABELS, is_labelled=True)
        print_row("Monitor, a window a call", window, *extra_costs(*jobs))
