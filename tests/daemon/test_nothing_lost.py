"""Every record is in exactly one report or one counted drop, whatever happens to clocks, files and daemon.

The daemon's real loop runs in a thread, under a wall clock that the test moves. SEEDS=100 runs more.
"""

import json
import os
import random
import shutil
import time
import urllib.request
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from types import SimpleNamespace

import pytest

from driftwatch.config.daemon import Config
from driftwatch.daemon import checkpoints, fleet
from driftwatch.daemon.loop import Daemon
from driftwatch.daemon.plan import prepare
from driftwatch.engine.windowing import event_clock
from driftwatch.sources import opening
from driftwatch.store.history import read_reports
from tests.support.following import CountingDisk, cut_patience, logrotate
from tests.support.model import LAST_YEAR, append, jsonl, records, write
from tests.support.servers import wait_for

SPAN, STEP, STEPS = 60, 20, 45  # seconds, seconds, and steps
LOGS = ["named/a.log", "named/b.log", "all/c.log", "all/d.log"]


class World:
    """Writers, and the truth about what they wrote."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.now = folder, random.Random(seed), float(LAST_YEAR)
        self.unused = records(size=40_000, seed=seed)
        self.skew = {self.random.choice(LOGS): self.random.choice([-3600, 3600])}
        self.written, self.bad = [], 0
        self.lake = {}  # each file's rows
        for name in ("named", "all", "lake"):
            (folder / name).mkdir()
        for name in LOGS:
            write(folder / name, [])

    def rows_of(self, writer):
        """A step's records, a little out of order. Some writers have five in a row with a wrong date."""
        skew, count = self.skew.get(writer, 0), self.random.choice([30, 60, 120])
        times = sorted(self.now - self.random.uniform(0, STEP) for _ in range(count))
        errors = [skew] * count
        if self.random.random() < 0.2:
            first = self.random.randrange(count - 5)
            errors[first : first + 5] = [self.random.choice([-86_400, -3600, 3600, 30 * 86_400])] * 5
        rows = [
            self.unused.pop()
            | {"timestamp": at + error - self.random.random(), "clock": "wrong" if error else "true"}
            for at, error in zip(times, errors, strict=True)
        ]
        self.written += rows
        if self.random.random() < 0.1:
            self.bad += 1
            bad = self.random.choice([{"timestamp": 4e9}, {"p_ok": -5.0}])
            rows.append(self.unused.pop() | {"timestamp": self.now, "clock": "wrong"} | bad)
        return rows

    def write_files(self):
        for name in LOGS:
            append(self.folder / name, self.rows_of(name))
        self._put_in_lake(f"part-{self.now}", self.rows_of("lake"))

    def disturb(self):
        log = self.folder / self.random.choice(LOGS)
        action = self.random.choice(["rename", "copytruncate", "compress", "replace", "rewrite", "compact"])
        if action == "replace":
            shutil.copy(log, self.folder / "copy").rename(log)
        elif action == "rewrite":
            log.write_bytes(log.read_bytes())
        elif action == "compact":
            parts, self.lake = self.lake, {}
            self._put_in_lake(f"whole-{self.now}", [row for rows in parts.values() for row in rows])
            for path in parts:
                path.unlink()
        else:
            logrotate(log, action, keep=STEPS)

    def _put_in_lake(self, name, rows):
        path = write(self.folder / "part.parquet", rows).rename(self.folder / "lake" / f"{name}.parquet")
        self.lake[path] = rows


class Running:
    def __init__(self, world, reference, **model):
        model = {"reference": reference, "window": f"{SPAN}s", "grace": "30s", "segment_by": "clock"} | model
        patterns = ["named/?.log", "all/*", "lake/*"]
        sources = {each[:3]: {"url": str(world.folder / each)} for each in patterns} | {
            "web": {"url": "http"}
        }
        self.config = Config(listen="127.0.0.1:0", models={"m": model}, sources=sources)
        self.state, self.dropped, self.is_dead = world.folder / "state", 0, False
        self._threads = ThreadPoolExecutor(1)
        self.daemon = self._threads.submit(Daemon, prepare(self.config), self.state, None).result()
        self._save, self.daemon.checkpoints.save = self.daemon.checkpoints.save, self.save
        self._count_drops()
        self._ended = self._threads.submit(self.daemon.run)

    def save(self, feeds):
        if not self.is_dead and self._save(feeds):
            self._count_drops()
        return True

    def _count_drops(self):
        """As of the last checkpoint, since those after it are met again."""
        self.dropped = self.daemon.fleet.models["m"].dropped.total()
        self.dropped += sum(feed.lost for feed in self.daemon.wiring.feeds.values())

    def stop(self, crash=False):
        """After a crash, the disk holds what it held: nothing more is saved."""
        self.is_dead = crash
        self.daemon.stop()
        self._ended.result()
        self._threads.shutdown()
        return self.dropped

    def post(self, rows):
        urllib.request.urlopen(f"{self.daemon.server.url}/v1/predictions", jsonl(rows)).close()

    def look_again(self):
        """Until each source has listed its files twice. Live traffic is not sent faster than that."""
        before = {feed: feed.source.storage.listings for feed in self.daemon.wiring.feeds.values()}
        while any(feed.source.storage.listings < count + 2 for feed, count in before.items()):
            assert not self._ended.done()
            time.sleep(0.005)

    def reports(self, segment):
        return list(map(json.loads, read_reports(self.daemon.store.path, ["m"], segment, 10_000)))


def score_sum(reports):
    return sum(report["mean_score"]["lost"] * report["records"] for report in reports)


def true_score_sum(rows):
    return sum(row["p_lost"] / (row["p_ok"] + row["p_late"] + row["p_lost"]) for row in rows)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "3"))))
def test_any_mix_of_clocks_sources_backlogs_rotation_and_restarts(tmp_path, reference, monkeypatch, seed):
    world = World(tmp_path, seed)
    cut_patience(monkeypatch)
    monkeypatch.setattr(opening, "Disk", CountingDisk)
    monkeypatch.setattr(event_clock, "_IDLE_AFTER", 0.1)
    for module in (fleet, checkpoints):
        monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"time": lambda: world.now}))

    running = Running(world, reference)
    running.look_again()  # what is rotated away before a source's first look is not its to read
    running.stop()
    running, dropped, down_for = None, 0, world.random.choice([0, 12])
    for step in range(STEPS):
        world.now += STEP
        world.write_files()
        if world.random.random() < 0.4:
            world.disturb()
        if not running and (down_for := down_for - 1) < 0:
            running = Running(world, reference)
        if running:
            running.post(world.rows_of("poster"))
            running.look_again()
            if world.random.random() < 0.15 and step < STEPS - 12:
                dropped += running.stop(crash=world.random.random() < 0.5)
                running, down_for = None, world.random.choice([0, 3, 9])
    wait_for(lambda: len(running.reports("true")) >= STEPS * STEP / SPAN - 2)  # they close as time goes by
    dropped += running.stop()

    running = Running(world, reference, max_wait="1s")  # which closes the rest
    with suppress(AssertionError):  # the counts below say more
        wait_for(lambda: sum(report["records"] for report in running.reports("")) >= len(world.written), 15)
    running.look_again()
    dropped += running.stop()
    whole = running.reports("")
    assert (sum(report["records"] for report in whole), dropped) == (len(world.written), world.bad)
    assert score_sum(whole) == pytest.approx(true_score_sum(world.written), abs=1e-3)

    truth, placed = defaultdict(list), Counter()
    for row in world.written:
        if row["clock"] == "true":
            truth[row["timestamp"] // SPAN].append(row)
    for report in running.reports("true"):
        if not report["late"]:
            (key,) = {datetime.fromisoformat(report[each]).timestamp() // SPAN for each in ("start", "end")}
            placed[key] += report["records"]
    assert all(count <= len(truth[key]) for key, count in placed.items())
    assert placed.total() >= 0.99 * sum(map(len, truth.values()))
