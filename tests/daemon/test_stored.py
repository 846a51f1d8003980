"""State that a release wrote must open, whole, in every later one. Never rewrite a folder in stored/.

Each was made by `python -m tests.daemon.test_stored` at the release of its format.
"""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from driftwatch import Monitor
from driftwatch.engine.checkpoint.migrations import FORMAT_VERSION
from tests.support.daemon import Daemon
from tests.support.model import CLASSES, MARCH, STORM, USUAL, draw, records, reference_rows, scores, write
from tests.support.servers import wait_for

STORED = Path(__file__).parent / "stored"
FORMATS = sorted(folder.name for folder in STORED.iterdir())
ROWS = [row | {"id": index} for index, row in enumerate(records(STORM, 400, start=MARCH, region="eu"))]
LABELS = [{"id": index, "label": "ok"} for index in range(400)]
CALM = records(size=400, labelled=True)
TRUTH = [row["label"] if index % 4 else "lost" for index, row in enumerate(CALM)]


def daemon_on(folder, state):
    options = ["--window", 100, "--segment-by", "region", "--state-dir", state]
    return Daemon("run", "http", "--reference", folder / "reference.jsonl.gz", *options)


def monitor_on(folder, **settings):
    rows = [
        json.loads(line)
        for line in gzip.decompress((folder / "reference.jsonl.gz").read_bytes()).splitlines()
    ]
    labels, settings = [row["label"] for row in rows], {"window": 100} | settings
    return Monitor(list(map(scores, rows)), labels, classes=["ok", "late", "lost"], **settings)


def store(folder):
    """Two windows and a half, the first one's labels and half the second's, and a post in the journal."""
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as state:
        plain = write(Path(state) / "reference", reference_rows(size=300))
        (folder / "reference.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
        with daemon_on(folder, state) as daemon:
            daemon.post("/v1/labels", LABELS[:150])
            daemon.post("/v1/predictions", ROWS[:240], {"Idempotency-Key": "first"})
            wait_for(daemon.reports)
            daemon.post("/v1/predictions", ROWS[240:250])
        for path in Path(state).glob("state.sqlite*"):
            if not path.name.endswith("-shm"):
                (folder / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    monitor = monitor_on(folder)
    monitor.update(list(map(scores, ROWS[:250])), ids=np.arange(250))
    (folder / "monitor.gz").write_bytes(gzip.compress(monitor.save()))
    label_some_windows(monitor := monitor_on(folder))
    (folder / "labelled-monitor.gz").write_bytes(gzip.compress(monitor.save()))
    live_ten_days(monitor := monitor_with_everything(folder))
    (folder / "full-monitor.gz").write_bytes(gzip.compress(monitor.save()))


@pytest.mark.parametrize("name", FORMATS)
def test_a_daemons_state(name, tmp_path):
    for path in (STORED / name).glob("state.*.gz"):
        with gzip.open(path) as stored, (tmp_path / path.stem).open("wb") as copy:
            shutil.copyfileobj(stored, copy)
    with daemon_on(STORED / name, tmp_path) as daemon:
        assert [bool(report["actual"]) for report in daemon.reports("segment=eu")] == [True, False]
        assert daemon.metrics()("shift_detected", segment="", class_="lost") == 1
        assert daemon.post("/v1/predictions", ROWS[:5], {"Idempotency-Key": "first"})[0] == 422
        daemon.post("/v1/labels", LABELS[150:200])
        daemon.post("/v1/predictions", ROWS[250:300])
        daemon.wait_for_metric("windows_total", 3, segment="eu")
        _, second, third = daemon.reports("segment=eu")
    assert second["actual"] == {"ok": 1, "late": 0, "lost": 0}
    assert (third["start"], third["end"]) == ("2027-03-01T00:03:20Z", "2027-03-01T00:04:59Z")
    assert third["evidence"]["lost"]["windows"] == 3


@pytest.mark.parametrize("name", FORMATS)
def test_a_monitors_state(name):
    monitor = monitor_on(STORED / name)
    assert monitor.restore(gzip.decompress((STORED / name / "monitor.gz").read_bytes())) == []
    (report,) = monitor.update(list(map(scores, ROWS[250:300])))
    assert (report["window"], report["evidence"]["lost"]["windows"]) == (2, 3)


@pytest.mark.parametrize("name", FORMATS)
def test_a_stored_shift_keeps_its_first_window_and_can_be_accepted_at_once(name):
    monitor, state = monitor_on(STORED / name), gzip.decompress((STORED / name / "monitor.gz").read_bytes())
    monitor.restore(state)
    (report,) = monitor.update(list(map(scores, ROWS[250:300])))
    assert (report["since"]["window"], report["since"]["first_window"]) == (0, True)
    monitor.restore(state)
    (change,) = monitor.accept()
    assert change["expected"]["lost"] == pytest.approx(report["evidence"]["lost"]["share"], abs=0.1)
    assert monitor.update(list(map(scores, ROWS[250:400])))[-1]["shifted"] == []


@pytest.mark.parametrize("name", FORMATS)
def test_a_shift_that_follows_stored_calm_is_not_blamed_on_the_reference(name):
    monitor = monitor_on(STORED / name)
    monitor.restore(gzip.decompress((STORED / name / "labelled-monitor.gz").read_bytes()))
    reports = monitor.update(list(map(scores, ROWS[:200])))
    assert reports[-1]["since"] == {"window": 4, "start": None, "first_window": False}


def label_some_windows(monitor):
    """Three windows in which every fourth record is lost whatever its score, and half a fourth."""
    monitor.update(list(map(scores, CALM)), ids=np.arange(400))
    monitor.add_labels(np.arange(350), TRUTH[:350])


@pytest.mark.parametrize("name", FORMATS)
def test_what_labels_had_taught(name):
    monitor, today = monitor_on(STORED / name), monitor_on(STORED / name)
    monitor.restore(gzip.decompress((STORED / name / "labelled-monitor.gz").read_bytes()))
    label_some_windows(today)
    (revised,), (expected,) = (each.add_labels(np.arange(350, 400), TRUTH[350:]) for each in (monitor, today))
    assert (revised["window"], revised["actual"]) == (3, expected["actual"])
    (report,), (expected,) = (each.update(list(map(scores, CALM[:100]))) for each in (monitor, today))
    assert report["corrected_by"] == {"windows": 4, "labels": 400}
    assert report["prevalence"]["lost"] > report["quantified"]["lost"] + 0.05
    assert report["prevalence"] == pytest.approx(expected["prevalence"], abs=0.05)


def monitor_with_everything(folder):
    versions = ["v1", "v2"] * 150
    return monitor_on(folder, versions=versions, window="4h", cycle="day", audit=20, label_retention=2000)


def add_hours(monitor, first, count):
    """Of 60 records each, with storms by night, two versions and two regions. Returns the reports."""
    reports = []
    for hour in range(first, first + count):
        posteriors, _ = draw(STORM if hour % 24 < 8 else USUAL, 60, hour)
        ids = np.arange(60 * hour, 60 * hour + 60)
        fields = {"versions": ["v1", "v1", "v2"] * 20, "segments": ["eu", "us"] * 30}
        reports += monitor.update(posteriors, timestamps=MARCH + 60 * ids, ids=ids, **fields)
    return reports


def live_ten_days(monitor):
    """It ends with a window open, a segment's level accepted, and the last day's picks not given out."""
    for day in range(10):
        if picked := monitor.take_audit():
            monitor.add_labels(picked, [CLASSES[each % 3] for each in picked])
        add_hours(monitor, 24 * day, 24)
    monitor.accept("eu")


@pytest.mark.parametrize("name", [each for each in FORMATS if each != "format-1"])
def test_a_cycle_versions_picks_and_an_accepted_level(name):
    monitor = monitor_with_everything(STORED / name)
    assert monitor.restore(gzip.decompress((STORED / name / "full-monitor.gz").read_bytes())) == []
    picked = monitor.take_audit()
    assert len(picked) == 6 * 20
    assert all(
        each["audited"] for each in monitor.add_labels(picked, ["ok"] * len(picked)) if not each["segment"]
    )
    whole, eu, us = add_hours(monitor, 240, 2)
    assert (whole["window"], whole["records"], whole["cycle"]) == (59, 240, "day")
    assert {name: each["records"] for name, each in whole["versions"].items()} == {"v1": 160, "v2": 80}
    assert whole["corrected_by"] == {"windows": 59, "labels": 59 * 20}
    assert (eu["accepted"], us["accepted"]) == ({"window": 59, "at": None}, None)


if __name__ == "__main__":
    store(STORED / f"format-{FORMAT_VERSION}")
