"""With time windows, `replay` gives the same reports whatever the order of the rows."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftwatch import limits, time_order
from tests.support.model import CLASSES, MARCH, STORM, USUAL, draw, records, write


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize("step", [60, 0], ids=["times", "dates"])
def test_any_order_gives_the_reports_of_the_sorted_file(step, suffix, tmp_path, replay):
    rows = [
        row | {"region": "abc"[index % 3]}
        for day in range(8)
        for index, row in enumerate(
            records(
                STORM if day > 5 else USUAL, 500, day, labelled=True, start=MARCH + day * 86400, step=step
            )
        )
    ]
    orders = [rows, rows[::-1], random.Random(0).sample(rows, len(rows))]
    options = ["--window", "1d", "--segment-by", "region", "--label-delay", 1]
    first, *others = (replay(write(tmp_path / f"log{suffix}", each), *options).reports for each in orders)
    assert [each["records"] for each in first if not each["segment"]] == [500] * 8
    assert others == [first, first]


def table(path, scores, times, **columns):
    named = {f"p_{name}": column for name, column in zip(CLASSES, scores.T, strict=True)}
    pq.write_table(pa.table(named | {"timestamp": times} | columns), path, row_group_size=1000)
    return path


def test_more_records_than_are_sorted_at_once(tmp_path, replay, monkeypatch):
    scores, _ = draw(USUAL, 200_000)
    rng = np.random.default_rng(0)
    times, regions = MARCH + rng.integers(20 * 86400, size=len(scores)), rng.choice(["a", "b"], len(scores))
    log = table(tmp_path / "log.parquet", scores, times, region=regions)
    at_once = replay(log, "--window", "1d", "--segment-by", "region").reports
    assert [each["records"] for each in at_once if not each["segment"]] == np.bincount(
        (times - MARCH) // 86400
    ).tolist()
    monkeypatch.setattr(time_order, "_RUN_SCORES", 1)
    monkeypatch.setattr(time_order, "_MOST_RUNS", 4)
    monkeypatch.setattr(time_order, "_BLOCK_SCORES", 6000)
    assert replay(log, "--window", "1d", "--segment-by", "region").reports == at_once


def test_a_day_that_is_reported_in_parts_is_cut_fairly(tmp_path, replay, monkeypatch):
    monkeypatch.setattr(limits, "WINDOW_RECORDS", 5000)
    scores = draw(USUAL, 10)[0][np.arange(20_000) % 10]  # a model with few distinct outputs
    reports = replay(table(tmp_path / "log.parquet", scores, [MARCH] * len(scores)), "--window", "1d").reports
    shares = [each["predicted"]["ok"] for each in reports]
    assert len(shares) == 4
    assert max(shares) - min(shares) < 0.04
