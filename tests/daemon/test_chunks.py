"""A little input may stand for a great many scores, and what a source has proved outlasts a restart."""

import gzip
import json
import sys

import pytest

from driftwatch import limits
from tests.support.daemon import Daemon
from tests.support.model import append, csv_text, records, reference_rows, write
from tests.support.servers import wait_for

PATH = "/v1/predictions"


def peak_megabytes(daemon):
    if sys.platform != "linux":
        pytest.skip("the peak is read from /proc")
    with open(f"/proc/{daemon.process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def test_a_small_file_or_post_of_many_classes_is_read_in_bounded_memory(tmp_path):
    """At once, each would be 400 MB of scores, of which decoding holds several copies."""
    write(tmp_path / "reference.csv", [{"prediction": row % 200, "label": row % 200} for row in range(4000)])
    rows = [{"prediction": row % 200} for row in range(250_000)]
    model = {"reference": "reference.csv", "quantifier": "cc", "window": 10_000}
    sources = {"file": {"url": str(write(tmp_path / "log.csv", rows))}, "posts": {"url": "http"}}
    (tmp_path / "config.yaml").write_text(json.dumps({"models": {"m": model}, "sources": sources}))
    with Daemon("run", "--config", tmp_path / "config.yaml") as daemon:
        daemon.wait_for_metric("records_total", 250_000, timeout=120)
        status, answer = daemon.post(PATH, [*rows, {}])
        assert (status, answer["accepted"], answer["dropped"]) == (200, 250_000, 1)
        daemon.wait_for_metric("records_total", 500_000)
        assert peak_megabytes(daemon) < 500


def test_the_limit_of_records_in_a_post(tmp_path):
    rows = [{"score": row["p_1"], "label": row["label"]} for row in reference_rows([0.5, 0.5], classes="01")]
    flags = ["--reference", write(tmp_path / "reference.csv", rows), "--window", 100_000]
    most, line = limits.RECORDS_IN_MESSAGE, b'{"score":0.5}\n'
    with Daemon("run", "http", *flags) as daemon:
        assert daemon.post(PATH, line * most) == (200, {"accepted": most, "dropped": 0})
        arrays = (b"[" + b"{}," * (most - 10_000) + b"{}]\n") * 10
        for body in (line * (most + 1), gzip.compress(arrays, 1)):
            status, answer = daemon.post(PATH, body)
            assert status == 413
            assert "500,000 records" in answer["error"]
        assert peak_megabytes(daemon) < 1000


def test_each_source_keeps_its_date_order_through_a_restart(reference, tmp_path):
    days = {"eu": ["31/12/2025", "03/01/2026"], "us": ["12/31/2025", "01/03/2026"]}
    sources = {name: {"url": f"{name}.csv"} for name in days}
    config = {"models": {"m": {"reference": str(reference), "window": 100}}, "sources": sources}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    for name, (first, _) in days.items():
        write(tmp_path / f"{name}.csv", records(size=50, timestamp=first))
    with Daemon("run", "--config", tmp_path / "config.yaml") as daemon:
        wait_for(daemon.reports)
        assert daemon.stop() == 0
        for name, (_, second) in days.items():
            append(tmp_path / f"{name}.csv", csv_text(records(size=50, timestamp=second)).encode())
        daemon.start()
        wait_for(lambda: len(daemon.reports()) == 2)
        later = max(daemon.reports(), key=lambda report: report["window"])
    assert later["start"] == later["end"] == "2026-01-03T00:00:00Z"


def test_a_servers_layout_is_kept_through_a_restart(tmp_path):
    rows = [{"score": row["p_1"], "label": row["label"]} for row in reference_rows([0.5, 0.5], classes="01")]
    flags = ["--reference", write(tmp_path / "reference.csv", rows), "--input-format", "kserve"]
    with Daemon("run", "http", *flags) as daemon:
        assert daemon.post(PATH, {"predictions": [0.1, 0.7, 0.4]})[1]["accepted"] == 3
        assert daemon.stop() == 0
        daemon.start()
        assert daemon.post(PATH, {"predictions": [0.25, 0.75]})[1]["accepted"] == 2
