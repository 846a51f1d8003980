"""SIGKILL at random moments loses nothing and repeats nothing. KILLS=200 runs the long version."""

import os
import random
import time
from functools import partial
from http.client import HTTPException
from threading import Event, Thread

import yaml

from tests.support.daemon import Daemon
from tests.support.model import LAST_YEAR, STORM, USUAL, append, jsonl, messages, records, write
from tests.support.redis_server import RedisServer
from tests.support.servers import wait_for

KILLS = int(os.environ.get("KILLS", "8"))
SETTINGS = {
    "file": {"window": "5m"},
    "http": {"window": 200, "segment_by": "region"},
    "redis": {"window": 300},
}


def test_reports_equal_an_undisturbed_replay(reference, replay, tmp_path):
    sent, done = [], Event()

    def produce():
        sizes = random.Random(0)
        while not done.is_set():
            number = len(sent)
            shares, size = STORM if number // 40 % 2 else USUAL, 10 * sizes.randint(1, 9)
            rows = records(shares, size, number, start=LAST_YEAR + 90 * number, region="abc"[number % 3])
            data = jsonl(rows)
            append(tmp_path / "log.jsonl", data[:333])
            server.add(messages(rows))
            while not post(data, str(number)):
                time.sleep(0.02)
            append(tmp_path / "log.jsonl", data[333:])
            sent.append(rows)
            time.sleep(0.01)

    def post(data, key):
        try:
            return daemon.post("/v1/predictions", data, {"Idempotency-Key": key})[0] == 200
        except OSError, HTTPException:
            return False

    def reports_of(model, at_least):
        reports = daemon.reports(f"model={model}&limit=50000")
        return len(reports) >= at_least and reports

    with RedisServer() as server:
        urls = {"file": "log.jsonl", "http": "http", "redis": server.url}
        config = {
            "models": {
                name: {"reference": str(reference), **settings} for name, settings in SETTINGS.items()
            },
            "sources": {name: {"url": url, "model": name} for name, url in urls.items()},
        }
        (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
        with Daemon("run", "--config", tmp_path / "config.yml") as daemon:
            producer, moments = Thread(target=produce, daemon=True), random.Random(1)
            producer.start()
            for _ in range(KILLS):
                time.sleep(moments.uniform(0, 1.2))
                daemon.kill()
                daemon.start()
            # A slow machine sends less between kills.
            wait_for(lambda: sum(map(len, sent)) > (2 * KILLS + 1) * SETTINGS["redis"]["window"], 120)
            done.set()
            producer.join()
            everything = write(tmp_path / "all.jsonl", [row for rows in sent for row in rows])
            for name, settings in SETTINGS.items():
                flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
                expected = replay(everything, "--model", name, *flags).reports
                # The replay also reports its last, short windows: one for each stream.
                reports = wait_for(partial(reports_of, name, at_least=len(expected) - 4))
                assert len(reports) > 2 * KILLS
                assert reports == expected[: len(reports)]
