"""What an audit costs, as CPU time over that of the same records without."""

import time
from functools import partial
from itertools import batched

import msgspec
import numpy as np

from benchmarks.pools import Pool, draw_window
from benchmarks.speed.daemon import bodies_of, post
from benchmarks.speed.setup import (
    Race,
    extra_costs,
    extra_costs_by_rate,
    following_rate,
    rate_of,
    replay_here,
)
from benchmarks.speed.traffic import Traffic
from benchmarks.tables import print_header, print_row
from benchmarks.trust.setup import monitor_of
from tests.support.daemon import Daemon

RECORDS, LABELS, WINDOWS = 500_000, 30, (1000, 10_000)
_POST, _ROUND = 1000, 50_000  # records


def _monitor(reference: Pool, stream: Pool, window: int, audit: int, *, is_labelled: bool = False) -> None:
    monitor = monitor_of(reference, window=window, audit=audit)
    for ids in np.arange(RECORDS).reshape(-1, window):
        monitor.update(stream.posteriors[ids[0] : ids[-1] + 1], ids=ids)
        if is_labelled:
            picked = monitor.take_audit()
            monitor.add_labels(picked, stream.labels[picked])


def _posted_rate(traffic: Traffic, window: int, audit: int) -> float:
    """The picks are fetched and labelled after each `_ROUND` of records."""
    records = list(traffic.records(RECORDS, labelled=True))
    labels = {record["id"]: record.pop("label") for record in records}
    bodies = bodies_of(list(map(msgspec.json.encode, records)), _POST)
    options = "--reference", traffic.reference(), "--window", window, "--audit", audit
    with Daemon("run", "http", *options) as daemon:

        def label_picks() -> int:
            picks = msgspec.json.decode(daemon.get("/api/audit")[1])
            answers = [
                {"id": pick["id"], "label": labels.pop(pick["id"])} for pick in picks if pick["id"] in labels
            ]
            return daemon.post("/v1/labels", answers)[1]["accepted"] if answers else 0

        def feed() -> None:
            left = audit * RECORDS // window
            for some in batched(bodies, _ROUND // _POST, strict=True):
                post(daemon.address, iter(some), 4)
                left -= label_picks() if audit else 0
            while left:
                time.sleep(0.2)
                left -= label_picks()

        return rate_of([daemon], RECORDS, feed)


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
        records, options = traffic.file("jsonl", 2 * RECORDS), ("--reference", traffic.reference())
        follow = partial(following_rate, records, 2 * RECORDS, *options, "--window", window)
        costs = extra_costs_by_rate(follow, partial(follow, "--audit", LABELS))
        print_row("run, following JSON Lines", window, *costs, "")
        costs = extra_costs_by_rate(*(partial(_posted_rate, traffic, window, audit) for audit in (0, LABELS)))
        print_row("run, posts of 1,000", window, "", *costs)
        for kind in ("jsonl", "parquet"):
            log = traffic.file(kind, RECORDS, labelled=True)
            plain = partial(replay_here, log, "--reference", traffic.reference(), "--window", window)
            audited = partial(plain, "--audit", LABELS, "--label-delay", 3)
            print_row(f"replay, {kind}", window, "", *extra_costs(plain, audited))
        job = partial(_monitor, reference, stream, window)
        jobs = partial(job, 0), partial(job, LABELS), partial(job, LABELS, is_labelled=True)
        print_row("Monitor, a window a call", window, *extra_costs(*jobs))
