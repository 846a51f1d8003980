"""What a cycle and a second version cost, as CPU time over that of the same records without."""

from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.setup import Race, extra_costs, extra_costs_by_rate, following_rate, replay_here
from benchmarks.tables import print_header, print_row
from benchmarks.trust.cycle import Traffic, fraud_pool, traffic
from driftwatch import Monitor

DAYS, REFERENCE_ROWS, BATCH = 10, 20_000, 1000
_VERSIONS = np.array(["2026-04", "2026-05"])


def _versions(count: int) -> np.ndarray[Any, Any]:
    return _VERSIONS[np.random.default_rng(0).integers(2, size=count)]


def _write(path: Path, records: Traffic, *, labelled: bool = False) -> Path:
    columns = {"timestamp": records.times.round(3), "build": _versions(len(records.times))}
    columns |= {f"p_{k}": scores for k, scores in enumerate(records.posteriors.T.round(6))}
    table = pa.table(columns | ({"label": records.labels} if labelled else {}))
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    else:
        path.write_bytes(msgspec.json.Encoder().encode_lines(table.to_pylist()))
    return path


def _monitor(reference: Traffic, stream: Traffic, cycle: str, versions: np.ndarray[Any, Any] | None) -> None:
    of_rows = None if versions is None else versions[: len(reference.times)]
    monitor = Monitor(
        reference.posteriors, reference.labels, timestamps=reference.times, versions=of_rows, cycle=cycle
    )
    for rows in (slice(start, start + BATCH) for start in range(0, len(stream.times), BATCH)):
        of_rows = None if versions is None else versions[rows]
        monitor.update(stream.posteriors[rows], timestamps=stream.times[rows], versions=of_rows)


def cycle_and_versions(race: Race) -> None:
    pool, rng = fraud_pool(race.data), np.random.default_rng(0)
    week, stream = traffic(pool, range(-7, 0), rng), traffic(pool, range(DAYS), rng)
    reference = Traffic(*(column[:: len(week.times) // REFERENCE_ROWS] for column in week))
    print_header(
        f"Extra CPU time on {DAYS} days of 100,000 records, in windows of 1,000; the versions split evenly",
        ["interface", "a cycle", "two versions"],
    )
    given = "--reference", _write(race.folder / "week.parquet", reference, labelled=True)
    for kind in ("jsonl", "parquet"):
        replay = partial(replay_here, _write(race.folder / f"days.{kind}", stream), *given)
        plain = partial(replay, "--cycle", "none")
        print_row(f"replay, {kind}", *extra_costs(plain, replay, partial(plain, "--version-by", "build")))
    follow = partial(following_rate, race.folder / "days.jsonl", len(stream.times), *given)
    plain_rate = partial(follow, "--cycle", "none")
    rates = plain_rate, follow, partial(plain_rate, "--version-by", "build")
    print_row("run, following JSON Lines", *extra_costs_by_rate(*rates))
    cases = ("none", None), ("auto", None), ("none", _versions(len(stream.times)))
    print_row("Monitor", *extra_costs(*(partial(_monitor, reference, stream, *case) for case in cases)))
