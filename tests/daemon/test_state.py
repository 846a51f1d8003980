import re
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.daemon import Daemon
from tests.support.model import CLASSES, USUAL, append, draw, records, write
from tests.support.servers import TOOLS, missing, wait_for


@pytest.fixture
def command(reference, tmp_path):
    log = write(tmp_path / "log.jsonl", records(size=1500))
    return ["run", log, "--reference", reference, "--state-dir", tmp_path / "state"]


def test_a_state_that_is_in_use_damaged_or_newer_is_refused_and_left_as_it_is(driftwatch, command, tmp_path):
    path = tmp_path / "state" / "state.sqlite"

    def refusal():
        before = path.read_bytes()
        message = driftwatch(*command, "--listen", "127.0.0.1:0").refusal
        assert path.read_bytes() == before
        assert str(path) in message
        return message

    with Daemon(*command) as daemon:
        wait_for(daemon.reports)
        assert "in use by another driftwatch" in refusal()
        daemon.stop()
    whole = path.read_bytes()
    flipped = whole.replace(b"evidence", b"evidencf")
    for damaged in (b"not a database" * 99, whole[: len(whole) // 2], flipped):
        path.write_bytes(damaged)
        assert "is damaged" in refusal()
    path.write_bytes(whole)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "from a newer driftwatch" in refusal()


def test_when_writes_fail_it_stops_taking_records_says_so_and_then_goes_on(command, replay):
    log = command[1]
    with Daemon(*command) as daemon:
        wait_for(daemon.reports)
        unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, unlimited[1]))
        append(log, records(size=1000, seed=2))
        daemon.wait_for_metric("last_checkpoint_successful", 0)
        append(log, records(size=1500, seed=3))
        assert daemon.get("/readyz")[0] == 503
        status, answer = daemon.post("/v1/labels", {"id": 1, "label": "ok"})
        assert (status, answer["error"][:21]) == (503, "state cannot be saved")
        assert "no more records are taken" in daemon.log
        assert daemon.metrics()("records_total") == 2500
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        daemon.wait_for_metric("windows_total", 4)
        assert daemon.reports() == replay(log).reports
        assert daemon.get("/readyz")[0] == 200


def test_it_runs_on_sqlite_3_30(command, replay):
    old = TOOLS / "sqlite" / "lib" / "libsqlite3.so.0"
    if not old.exists():
        missing("SQLite 3.30")
    # Python may be built to name newer functions, which it never calls here. Its own library has those.
    own = next(
        line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libsqlite3" in line
    )
    env = {"LD_PRELOAD": f"{old} {own}"}
    version = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(version, env=env).startswith(b"3.30")
    with Daemon(*command, env=env) as daemon:
        wait_for(daemon.reports)
        daemon.stop()
        append(command[1], records(size=500, seed=2))
        daemon.start().wait_for_metric("windows_total", 2)
        assert daemon.reports() == replay(command[1]).reports


def saved_at(daemon):
    pattern = r"^driftwatch_last_checkpoint_success_timestamp_seconds (.*)"
    return float(re.search(pattern, daemon.get("/metrics")[1], re.MULTILINE)[1])


@pytest.mark.parametrize(("backlog", "segments"), [(900_000, 1), (20_000, 10_000)])
def test_a_checkpoint_writes_only_what_has_changed(reference, tmp_path, backlog, segments):
    """Which keeps them a second apart. benchmarks/limits times them."""
    scores = dict(zip([f"p_{name}" for name in CLASSES], draw(USUAL, backlog)[0].T, strict=True))
    pq.write_table(pa.table(scores | {"region": np.arange(backlog) % segments}), tmp_path / "backlog")
    options = ["--window", 1_000_000, "--segment-by", "region", "--max-segments", segments]
    with Daemon("run", tmp_path / "*", "--reference", reference, *options) as daemon:
        process, written = psutil.Process(daemon.process.pid), []
        for taken in range(backlog + 10, backlog + 70, 10):
            now = time.time()
            append(tmp_path / "live", records(size=10, seed=taken, region=0))
            wait_for(lambda taken=taken: f'"records":{taken},' in daemon.get("/api/status")[1], 120)
            wait_for(lambda now=now: saved_at(daemon) > now, 120)
            written.append(process.io_counters().write_chars)
    # Two may be large: the rest of the backlog's own checkpoint, and SQLite folding its log into the file.
    assert np.median(np.diff(written)) < 2_000_000
