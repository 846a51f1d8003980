"""The stored reports are bounded, and a full disk is named as such and can always be left."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.daemon import Daemon
from tests.support.model import append, records, reference_rows, write
from tests.support.servers import missing, require, wait_for

MANY = {"shares": [0.2] * 5, "classes": [letter * 250 for letter in "abcde"]}
ROWS = records(size=1000, **MANY)
# With such names a report is some 20 kB, as with many classes, but is quick to make.
PREDICTED = [{"proba": [row[f"p_{name}"] for name in MANY["classes"]]} for row in ROWS]


class Setup:
    def __init__(self, folder):
        self.folder, self.log, self.state = folder, write(folder / "log.jsonl", []), folder / "state"
        write(folder / "reference.parquet", reference_rows(size=500, **MANY))
        self.state.mkdir()

    def configure(self, model=None, **settings):
        model = {"reference": "reference.parquet", "window": 2, "quantifier": "cc", **(model or {})}
        settings |= {"models": {"m": model}, "sources": {"s": {"url": "log.jsonl"}}}
        (self.folder / "config.yml").write_text(json.dumps(settings | {"state_dir": str(self.state)}))
        return ["run", "--config", self.folder / "config.yml"]


@pytest.fixture
def setup(tmp_path):
    return Setup(tmp_path)


class SmallDisk:
    """A file system of 40 MB, which only the commands that are run through `inside` have."""

    def __init__(self, folder):
        mount = f"mount -t tmpfs -o size=40m small {folder} && echo mounted && exec cat"
        unshare = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", mount]
        self.holder = subprocess.Popen(unshare, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.holder.stdout.readline():
            missing("a kernel that lets users mount")
        enter = ["nsenter", f"--target={self.holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.inside = [*enter, sys.executable, "-m", "driftwatch"]
        self.folder = Path(f"/proc/{self.holder.pid}/root{folder}")

    def fill(self):
        with suppress(OSError), (self.folder / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(65_536))


@pytest.fixture
def disk(setup):
    disk = SmallDisk(setup.state)
    yield disk
    disk.holder.communicate()


def windows(daemon, segment=""):
    return [report["window"] for report in daemon.reports(f"segment={segment}&limit=50000")]


def test_history_is_bounded_by_count_and_a_reload_shortens_it(setup):
    append(setup.log, PREDICTED[:200])
    with Daemon(*setup.configure(history=20)) as daemon:
        daemon.wait_for_metric("windows_total", 100)
        assert windows(daemon) == list(range(80, 100))
        setup.configure(history=5)
        daemon.reload()
        wait_for(lambda: windows(daemon) == list(range(95, 100)))


def test_history_is_bounded_by_bytes_and_the_whole_keeps_its_own_among_one_off_segments(setup):
    append(setup.log, [row | {"user": index // 2} for index, row in enumerate(PREDICTED)])
    model = {"segment_by": "user", "max_segments": 500, "window": 10, "max_wait": "1s"}
    with Daemon(*setup.configure(model, history_megabytes=6)) as daemon:
        daemon.wait_for_metric("windows_total", 600)
        assert windows(daemon) == list(range(100))
        assert 50 < len(daemon.reports()) - 100 < 300
        daemon.stop()
        daemon.start().stop()
    assert (setup.state / "state.sqlite").stat().st_size < 25e6


def test_history_leaves_half_of_a_small_disk_free(setup, disk):
    with Daemon(*setup.configure(), command=disk.inside) as daemon:
        for turn in range(1, 9):  # more than the disk holds
            append(setup.log, PREDICTED[:500])
            daemon.wait_for_metric("windows_total", 250 * turn)
        wait_for(lambda: windows(daemon)[-1] == 1999)
        assert 500 < len(windows(daemon)) < 1500


@pytest.mark.parametrize("way_out", ["reload", "restart", "kill", "room"])
def test_a_full_disk_is_named_and_can_be_left_with_nothing_lost(setup, disk, way_out):
    append(setup.log, PREDICTED)
    with Daemon(*setup.configure(), command=disk.inside) as daemon:
        daemon.wait_for_metric("windows_total", 500)
        if way_out == "restart":
            daemon.stop()  # which leaves no log for SQLite to write in
        disk.fill()
        append(setup.log, PREDICTED)
        if way_out == "restart":
            daemon.start()
        assert "the disk is full" in wait_for(lambda: (ready := daemon.get("/readyz"))[0] == 503 and ready[1])
        if way_out == "room":
            (disk.folder / "filler").unlink()
        else:
            setup.configure(history=10)
        if way_out == "reload":
            daemon.reload()
        elif way_out != "room":
            daemon.kill() if way_out == "kill" else daemon.stop()
            disk.fill()
            daemon.start()
        wait_for(lambda: daemon.get("/readyz")[0] == 200 and windows(daemon)[-1] == 999)
        assert windows(daemon) == list(range(0 if way_out == "room" else 990, 1000))
        assert "damaged" not in daemon.log


def test_a_first_start_on_a_full_disk_names_the_cause(setup, disk):
    disk.fill()
    command = [*disk.inside, *setup.configure(), "--listen", "127.0.0.1:0"]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert (outcome.returncode, "the disk is full" in outcome.stderr) == (2, True), outcome.stderr


def test_slow_readers_of_a_long_history_cost_little_memory(setup):
    append(setup.log, PREDICTED * 3)
    with Daemon(*setup.configure()) as daemon, ExitStack() as clients:
        daemon.wait_for_metric("windows_total", 1500)
        process = psutil.Process(daemon.process.pid)
        before = process.memory_info().rss
        for _ in range(8):
            client = clients.enter_context(socket.create_connection(daemon.address.split(":")))
            client.sendall(b"GET /api/reports HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 200"
        assert process.memory_info().rss - before < 40e6  # each reply is 30 MB
        assert windows(daemon) == list(range(1500))
