import re
import signal
import time
from contextlib import ExitStack
from itertools import count
from threading import Event

import pytest
import redis
import yaml

from driftwatch.config.sources import RedisConfig
from driftwatch.sources.redis_stream import RedisSource
from driftwatch.sources.source import Records, Status
from tests.support.daemon import Daemon
from tests.support.model import jsonl, messages, records, write
from tests.support.redis_server import RedisServer
from tests.support.servers import ROOT, free_port, wait_for

ROWS = records(size=1000)


@pytest.fixture
def server():
    with RedisServer() as running:
        yield running


def test_each_record_counts_once_across_a_restart_of_redis(server, reference, replay, tmp_path):
    with Daemon("run", server.url, "--reference", reference, "--window", 500) as daemon:
        wait_for(lambda: "there is no stream 'predictions' in database 0 yet" in daemon.get("/api/status")[1])
        assert daemon.metrics()("source_up") == 0
        server.add([*messages(ROWS[:300]), jsonl(ROWS[300:400])])
        server.client.xadd("predictions", {"other": "field"})
        daemon.wait_for_metric("records_total", 400)
        server.stop()
        daemon.wait_for_metric("source_up", 0)
        server.start()
        daemon.wait_for_metric("source_up", 1)
        server.add(messages(ROWS[400:]))
        daemon.wait_for_metric("windows_total", 2)
        assert daemon.reports() == replay(write(tmp_path / "all.jsonl", ROWS), "--window", 500).reports
        metrics = daemon.metrics()
        assert (metrics("records_dropped_total"), metrics("source_lost_records_total")) == (1, 0)
        daemon.wait_for_metric("source_lag_records", 0)


def test_entries_trimmed_before_they_were_read_are_counted(server, reference):
    server.add(messages(ROWS[:100]))
    with Daemon("run", server.url, "--reference", reference) as daemon:
        daemon.wait_for_metric("records_total", 100)
        server.client.xtrim("predictions", 10, approximate=False)  # only what has been read
        time.sleep(0.7)
        assert daemon.metrics()("source_lost_records_total") == 0
        daemon.stop()
        server.add(messages(ROWS[100:400]))
        server.client.xtrim("predictions", 50, approximate=False)
        daemon.start()
        daemon.wait_for_metric("records_total", 50)
        assert daemon.metrics()("source_lost_records_total") == 250


def test_tls_and_a_password_that_is_never_shown(reference, certificates, tmp_path):
    (authority, pem), port = certificates, free_port()
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    url, trusted = f"127.0.0.1:{port}", {"ca_file": str(authority)}
    sources = {
        "good": {"url": f"rediss://{url}/predictions", "password": "${file:secret}", **trusted},
        "wrong": {"url": f"rediss://:hunter2-not@{url}/a", **trusted},
        "untrusted": {"url": f"rediss://:hunter2@{url}/b"},
    }
    (tmp_path / "secret").write_text("hunter2\n")
    config = tmp_path / "config.yml"
    config.write_text(yaml.safe_dump({"models": {"m": {"reference": str(reference)}}, "sources": sources}))
    with RedisServer("--requirepass", "hunter2", *tls) as server, Daemon("run", "--config", config) as daemon:
        server.client = redis.Redis("127.0.0.1", server.port, password="hunter2")
        server.add(messages(ROWS))
        daemon.wait_for_metric("records_total", 1000)
        wait_for(lambda: "certificate verify failed" in daemon.log and "password" in daemon.log)
        assert [daemon.metrics()("source_up", source=name) for name in sources] == [1, 0, 0]
        assert "hunter2" not in daemon.log + daemon.get("/metrics")[1] + daemon.get("/api/status")[1]


def add_with_ids(server, rows, ids):
    with server.client.pipeline(transaction=False) as pipeline:
        for entry_id, payload in zip(ids, messages(rows), strict=False):
            pipeline.xadd("predictions", {"origin": "test", "data": payload}, id=f"{entry_id}-0")
        pipeline.execute()


def settled(daemon):
    """Records read and lost, once nothing waits."""
    time.sleep(0.7)
    daemon.wait_for_metric("source_lag_records", 0)
    return daemon.metrics()("records_total"), daemon.metrics()("source_lost_records_total")


def test_a_stream_that_is_made_anew_is_read_from_its_start(server, reference):
    add_with_ids(server, ROWS[:100], count(1))
    with Daemon("run", server.url, "--reference", reference) as daemon:
        daemon.wait_for_metric("records_total", 100)
        daemon.stop()
        server.client.delete("predictions")
        add_with_ids(server, ROWS[100:250], count(1))
        daemon.start().wait_for_metric("records_total", total := 150)
        milliseconds = 1_800_000_000_000
        for seed, (size, ids) in enumerate(
            [
                (200, count(1)),  # longer, under the same ids
                (300, count(7, 2)),  # with none under the last id read
                (50, count(1)),  # shorter
                (40, count(milliseconds, 10)),
                (90, count(milliseconds - 5, 10)),  # the writer's own times, which overlap the old
            ],
            start=2,
        ):
            daemon.process.send_signal(signal.SIGSTOP)  # so that it never sees the stream missing
            server.client.delete("predictions")
            add_with_ids(server, records(size=size, seed=seed), ids)
            daemon.process.send_signal(signal.SIGCONT)
            daemon.wait_for_metric("records_total", total := total + size)
        assert settled(daemon) == (total, 0)


@pytest.mark.parametrize("own_ids", [False, True])
def test_a_stream_restored_from_a_snapshot_is_not_read_again(server, reference, own_ids):
    def add(start, stop):
        rows = ROWS[start:stop]
        add_with_ids(server, rows, count(start + 1)) if own_ids else server.add(messages(rows))

    add(0, 100)
    snapshot = server.client.dump("predictions")
    add(100, 150)
    with Daemon("run", server.url, "--reference", reference) as daemon:
        daemon.wait_for_metric("records_total", 150)
        daemon.stop()
        server.client.restore("predictions", 0, snapshot, replace=True)
        add(150, 170)
        daemon.start().wait_for_metric("records_total", 20)
        assert settled(daemon) == (20, 0)


def test_deleted_entries_are_lost_only_if_unread(server, reference):
    add_with_ids(server, ROWS[:100], count(1))
    with Daemon("run", server.url, "--reference", reference) as daemon:
        daemon.wait_for_metric("records_total", 100)
        daemon.stop()
        add_with_ids(server, ROWS[100:200], count(101))
        server.client.xdel("predictions", "1-0", "100-0", "120-0", "121-0", "200-0")
        daemon.start().wait_for_metric("records_total", 97)
        assert settled(daemon) == (97, 3)


def test_a_position_of_format_1_is_continued(server):
    add_with_ids(server, ROWS[:100], count(1))
    source, stop, told = RedisSource(RedisConfig(url=server.url), {"id": b"60-0", "passed": 60}), Event(), []

    def emit(item):
        told.append(item)
        if item == Status(lag=0):
            stop.set()

    source.read(emit, stop)
    delivered = [item for item in told if isinstance(item, Records)]
    assert [payload for item in delivered for payload in item.chunk.payloads] == messages(ROWS[60:100])
    assert not any(item.lost for item in delivered)


def test_what_can_be_read_is_read_and_the_rest_says_why(server, reference, tmp_path):
    least = re.search(r"ACL SETUSER driftwatch on >PASSWORD (.*)", (ROOT / "docs" / "redis.md").read_text())[
        1
    ]
    users = {"least": least, "reader": "~* +@read", "writer": "~* +@write"}
    for user, rights in users.items():
        server.client.execute_command("ACL", "SETUSER", user, "on", ">secret", *rights.split())
    for stream in ("predictions", "plain", "zero", "0/odd"):
        server.add(messages(ROWS[:10]), stream)
    redis.Redis("127.0.0.1", server.port, db=3).xadd("third", {"data": jsonl(ROWS[:10])})
    server.client.set("text", "x")
    server.client.config_set("maxmemory", 1)
    (sentinel_config := tmp_path / "sentinel.conf").touch()
    with ExitStack() as stack:
        sentinel = stack.enter_context(RedisServer("--sentinel", config=sentinel_config))
        holder, other = (stack.enter_context(RedisServer.cluster_node()) for _ in range(2))
        holder.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        holder.client.execute_command("CLUSTER MEET", "127.0.0.1", other.port, other.bus_port)
        here = f"127.0.0.1:{server.port}"
        causes = {
            f"redis://least:secret@{here}/predictions": None,
            f"redis://reader:secret@{here}/plain": None,
            f"redis://{here}/0/zero": None,
            f"redis://{here}/3/third": None,
            f"redis://{here}/0%2Fodd": None,
            f"redis://{here}/typo": "there is no stream 'typo' in database 0",
            f"redis://{here}/text": "the key 'text' is not a stream",
            f"redis://writer:secret@{here}/denied": "the Redis user needs ~denied +xinfo|stream +xread",
            sentinel.url: "Redis Sentinel is not supported",
            other.url: f"on another node, 127.0.0.1:{holder.port}. Redis Cluster is not supported",
        }
        sources = {str(number): {"url": url} for number, url in enumerate(causes)}
        config = tmp_path / "config.yml"
        config.write_text(
            yaml.safe_dump({"models": {"m": {"reference": str(reference)}}, "sources": sources})
        )
        daemon = stack.enter_context(Daemon("run", "--config", config))
        daemon.wait_for_metric("records_total", 50)
        for name, cause in zip(sources, causes.values(), strict=True):
            wait_for(lambda cause=cause: (cause or "") in daemon.get("/api/status")[1])
            daemon.wait_for_metric("source_up", cause is None, source=name)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://127.0.0.1:1/primary/predictions", "Redis Sentinel is not supported"),
        ("redis+cluster://127.0.0.1:1/predictions", "Redis Cluster is not supported"),
        ("redis://127.0.0.1:1,127.0.0.1:2/predictions", "Redis Cluster is not supported"),
        ("redis://127.0.0.1:1/predictions?db=one", "db must be a number"),
        ("redis://127.0.0.1:1/predictions?timeuot=1", "unknown option, 'timeuot'"),
    ],
)
def test_urls_that_are_refused(driftwatch, reference, url, cause):
    assert cause in driftwatch("run", url, "--reference", reference, "--dry-run").refusal


def test_large_entries_after_small_ones_come_a_few_at_a_time(server):
    large = jsonl([ROWS[0] | {"padding": "x" * 2**20}])
    server.add(messages(ROWS) * 8 + [large] * 100)
    source, stop, sizes = RedisSource(RedisConfig(url=server.url), {}), Event(), []

    def emit(item):
        if isinstance(item, Records):
            sizes.append(sum(map(len, item.chunk.payloads)))
        elif item.lag == 0:
            stop.set()

    source.read(emit, stop)
    assert sum(sizes) == 8 * sum(map(len, messages(ROWS))) + 100 * len(large)
    assert max(sizes) < 17 * 2**20
