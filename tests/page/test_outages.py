"""The page while records cannot be read or judged, and once they can again."""

import re
import resource
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.page.traffic import BROKEN, ORDINARY, lines, records, send, write
from tests.support.kafka_broker import Broker
from tests.support.redis_server import RedisServer
from tests.support.s3_server import S3Server

GOOD = records(ORDINARY, 2)
MESSAGES = lines(GOOD).encode().splitlines()


def expect_green(page, windows):
    expect(page.locator("#axis-note")).to_contain_text(f"Showing {windows} windows", timeout=90_000)
    expect(page.locator("#headline .badge")).to_have_text("No shift")
    expect(page.get_by_role("alert")).to_be_empty()


def expect_unknown(page, why):
    expect(page.locator("#sentence")).to_contain_text(why, timeout=90_000)
    expect(page.locator("#headline .badge")).to_have_text("Unknown")
    expect(page.locator("#streams .badge")).to_have_text("Unknown")
    expect(page).to_have_title("Problem · driftwatch")


DOWN = "No records are being read, as the source log is down."


def test_a_file_whose_folder_goes_away(page, daemon_with, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    with daemon_with({"log": write(folder / "predictions.jsonl", GOOD)}) as daemon:
        page.goto(daemon.url)
        expect_green(page, 2)
        folder.rename(tmp_path / "away")
        expect_unknown(page, DOWN)
        (tmp_path / "away").rename(folder)
        with (folder / "predictions.jsonl").open("a") as log:
            log.write(lines(GOOD))
        expect_green(page, 4)


def test_redis(page, daemon_with):
    with RedisServer() as redis, daemon_with({"log": redis.url}) as daemon:
        redis.add(MESSAGES)
        page.goto(daemon.url)
        expect_green(page, 2)
        redis.stop()
        expect_unknown(page, DOWN)
        redis.start()
        redis.add(MESSAGES)
        expect_green(page, 4)


def test_kafka(page, daemon_with):
    with Broker() as broker, daemon_with({"log": broker.topic("predictions")}) as daemon:
        broker.produce("predictions", MESSAGES)
        page.goto(daemon.url)
        expect_green(page, 2)
        broker.stop()
        expect_unknown(page, DOWN)
        broker.start()
        broker.produce("predictions", MESSAGES)
        expect_green(page, 4)


def test_s3(page, daemon_with):
    listing_often = (
        "from driftwatch.sources.files.bucket import Bucket; Bucket.poll_seconds = 0.2; "
        "import runpy; runpy.run_module('driftwatch', run_name='__main__')"
    )
    command = [sys.executable, "-c", listing_often]
    with S3Server() as s3:
        s3.put("log/0.jsonl", lines(GOOD).encode())
        with daemon_with({"log": "s3://lake/log"}, command=command) as daemon:
            page.goto(daemon.url)
            expect_green(page, 2)
            s3.stop()
            expect_unknown(page, DOWN)
            s3.start().put("log/1.jsonl", lines(records(ORDINARY, 3)).encode())
            expect_green(page, 5)


def test_standard_input_that_ends_and_a_restart_that_mends_it(page, daemon_with):
    with daemon_with({"log": "-"}, stdin=subprocess.PIPE) as daemon:
        page.goto(daemon.url)
        for windows in (2, 4):
            with daemon.process.stdin as pipe:
                pipe.write(lines(GOOD).encode())
                pipe.flush()
                expect_green(page, windows)
            expect_unknown(page, DOWN)
            if windows == 2:
                daemon.stop()
                expect_unknown(page, "The daemon does not answer")
                daemon.start()


def test_a_full_disk(page, daemon_with):
    with daemon_with() as daemon:
        send(daemon, GOOD)
        page.goto(daemon.url)
        expect_green(page, 2)
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        assert send(daemon, GOOD)[0] == 503
        expect_unknown(page, "No records are being read, as state cannot be saved")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        expect_green(page, 2)


@pytest.mark.parametrize(
    ("new", "share"), [([BROKEN] * 12, "100%"), ([GOOD[0], BROKEN] * 50, r"[89]\.\d%")], ids=["all", "half"]
)
def test_new_records_that_are_dropped_after_a_long_good_run(page, daemon_with, new, share):
    with daemon_with() as daemon:
        send(daemon, records(ORDINARY, 40))
        page.goto(daemon.url)
        expect_green(page, 40)
        send(daemon, new)
        expect_unknown(page, re.compile(f"{share} of recent records were dropped, most as \\w+_scores"))
        send(daemon, GOOD)
        expect_green(page, 42)
