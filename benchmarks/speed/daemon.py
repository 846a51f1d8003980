"""The daemon, with state on, beside the bare transport."""

import asyncio
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from threading import Thread

import msgspec
import numpy as np
import psutil
import yaml

from benchmarks.peak_memory import peak_megabytes
from benchmarks.speed.setup import PEER, Race, cpu_seconds, rate_of, records_taken
from benchmarks.speed.traffic import Traffic
from benchmarks.tables import print_header, print_row
from tests.support.daemon import Daemon
from tests.support.kafka_broker import Broker
from tests.support.redis_server import RedisServer
from tests.support.servers import free_port, is_listening, wait_for

_COLUMNS = ["source", "driftwatch", "bare", "ratio"]


def _daemon(traffic: Traffic, source: object, *options: object) -> Daemon:
    return Daemon("run", source, "--reference", traffic.reference(), *options)


def _bare_rate(*arguments: object) -> float:
    return float(subprocess.run([*PEER, *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout)


def bodies_of(messages: list[bytes], size: int) -> list[bytes]:
    return [b"\n".join(messages[start : start + size]) for start in range(0, len(messages), size)]


def post(address: str, bodies: Iterator[bytes], clients: int, path: str = "predictions") -> float:
    """Returns the seconds that it took."""

    async def client() -> None:
        reader, writer = await asyncio.open_connection(*address.split(":"))
        for body in bodies:
            writer.write(
                b"POST /v1/%b HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b"
                % (path.encode(), len(body), body)
            )
            assert (answer := await reader.readuntil(b"}")).startswith(b"HTTP/1.1 200"), answer
        writer.close()

    async def together() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    started = time.perf_counter()
    asyncio.run(together())
    return time.perf_counter() - started


def http(race: Race) -> None:
    traffic, port = race.traffic(), free_port()
    singles = traffic.messages(1_000_000)
    batches, singles = bodies_of(singles, 1000), singles[:50_000]
    print_header("HTTP", _COLUMNS)
    with _daemon(traffic, "http") as daemon, subprocess.Popen([*PEER, "bare_http", str(port)]) as bare:
        try:
            wait_for(lambda: is_listening(port))
            ours = rate_of([daemon], 1_000_000, lambda: post(daemon.address, iter(batches), 4))
            spent = cpu_seconds(bare.pid)
            post(f"127.0.0.1:{port}", iter(batches), 4)
            theirs = 1_000_000 / (cpu_seconds(bare.pid) - spent)
            print_row("batches of 1,000, records a CPU second", ours, theirs, ours / theirs)
            for clients, count in ((64, 50_000), (8, 10_000), (1, 3000)):
                ours, theirs = (
                    count / post(each, iter(singles[:count]), clients)
                    for each in (daemon.address, f"127.0.0.1:{port}")
                )
                print_row(
                    f"single records from {clients} clients, posts a second", ours, theirs, ours / theirs
                )
            labels = [
                msgspec.json.encode({"id": f"request-{row}", "label": traffic.pool.classes[0]})
                for row in range(200_000, 1_000_000)
            ]
            spent = cpu_seconds(daemon.process.pid)
            post(daemon.address, iter(bodies_of(labels, 1000)), 4, "labels")
            print_row(
                "late labels in batches of 1,000, a CPU second",
                len(labels) / (cpu_seconds(daemon.process.pid) - spent),
                "",
                "",
            )
        finally:
            bare.kill()


def files(race: Race) -> None:
    traffic = race.traffic()
    print_header("A followed file, in records a CPU second", ["file", "driftwatch"])
    for kind in ("jsonl", "csv", "parquet"):
        with _daemon(traffic, traffic.file(kind, 2_000_000)) as daemon:
            print_row(kind, rate_of([daemon], 2_000_000))


def redis(race: Race) -> None:
    traffic, count = race.traffic(), 1_000_000
    print_header("Redis, one record an entry, in records a CPU second", _COLUMNS)
    with RedisServer() as server:
        server.add(traffic.messages(count))
        with _daemon(traffic, server.url) as daemon:
            ours = rate_of([daemon], count)
        theirs = _bare_rate("bare_redis", server.port, count)
        print_row("a backlog", ours, theirs, ours / theirs)


def kafka(race: Race) -> None:
    traffic, count = race.traffic(), 3_000_000
    messages = traffic.messages(count)
    print_header("Kafka, one record a message on 4 partitions, in records a CPU second", _COLUMNS)
    with Broker() as broker:
        for name, workers, options in (("one", 1, []), ("two", 2, []), ("timed", 1, ["--window", "1m"])):
            url = broker.topic(name, 4)
            with ExitStack() as stack:
                flags = ["--group", name, "--kafka", "session.timeout.ms=120000", *options]
                daemons = [stack.enter_context(_daemon(traffic, url, *flags)) for _ in range(workers)]
                for daemon in daemons:
                    wait_for(lambda daemon=daemon: "partitions assigned" in daemon.log)

                def make_backlog(topic: str = name, daemons: list[Daemon] = daemons) -> None:
                    for daemon in daemons:
                        daemon.process.send_signal(signal.SIGSTOP)
                    broker.produce(topic, messages)
                    for daemon in daemons:
                        daemon.process.send_signal(signal.SIGCONT)

                ours, peak = rate_of(daemons, count, make_backlog), peak_megabytes(daemons[0].process.pid)
            theirs = _bare_rate("bare_kafka", broker.address, name, count)
            print_row(
                f"{workers} worker(s) {' '.join(options)}, peak {peak:.0f} MB", ours, theirs, ours / theirs
            )


def kafka_backlog(race: Race) -> None:
    """Partitions that are read equally fast pass through time at very different speeds."""
    count = 6_000_000
    print_header(
        "A Kafka backlog with time windows, on 8 partitions that each hold half as much as the last",
        ["window", "records a CPU second", "peak MB", "late records"],
    )
    traffic, parts = race.traffic(), np.random.default_rng(0).geometric(0.5, count).clip(max=8) - 1
    with Broker() as broker:
        url, producer = broker.topic("uneven", 8), broker.producer()
        for record, partition in zip(traffic.records(count), parts.tolist(), strict=True):
            producer.produce("uneven", msgspec.json.encode(record), partition=partition)
        assert producer.flush(300) == 0
        for options in (["--window", "1m"], ["--window", "1h", "--segment-by", "region"]):
            with _daemon(traffic, url, *options) as daemon:
                rate, late = rate_of([daemon], count), daemon.metrics()("late_records_total")
                print_row(" ".join(options), rate, peak_megabytes(daemon.process.pid), late)


def scrapes(race: Race) -> None:
    traffic, config = race.traffic(), race.folder / "fleet.yml"
    model = {"reference": str(traffic.reference()), "segment_by": "region", "window": 100}
    config.write_text(
        yaml.safe_dump({"models": {f"m{n}": model for n in range(100)}, "sources": {"s": {"url": "http"}}})
    )
    records = [
        msgspec.json.encode(each | {"model": f"m{row // 1000 % 100}"})
        for row, each in enumerate(traffic.records(200_000))
    ]
    bodies = bodies_of(records, 1000)
    with Daemon("run", "--config", config) as daemon:
        post(daemon.address, iter(bodies), 4)
        (load := Thread(target=post, args=[daemon.address, islice(cycle(bodies), 2000), 4])).start()
        times = []
        while load.is_alive():
            started = time.perf_counter()
            text = daemon.get("/metrics")[1]
            times.append(1000 * (time.perf_counter() - started))
            time.sleep(0.2)
        print_header(
            "Scrapes of 100 models of 10 segments, under full load",
            ["series", "median ms", "worst ms", "peak MB"],
        )
        print_row(
            text.count("\n"), sorted(times)[len(times) // 2], max(times), peak_megabytes(daemon.process.pid)
        )


def endurance(race: Race) -> None:
    traffic = race.traffic()
    bodies = cycle(bodies_of(traffic.messages(2_000_000), 5000))
    print_header("One model over HTTP", ["records", "MB now", "MB at peak"])
    with _daemon(traffic, "http") as daemon:
        pid = daemon.process.pid
        for _ in range(5):
            post(daemon.address, islice(bodies, 2000), 4)
            time.sleep(1)
            print_row(
                records_taken([daemon]), psutil.Process(pid).memory_info().rss / 1e6, peak_megabytes(pid)
            )


def idle(race: Race) -> None:
    traffic = race.traffic()
    print_header("Idle for 20 seconds", ["source", "% of a core"])
    with RedisServer() as server, Broker() as broker, ExitStack() as stack:
        sources = {
            "file": traffic.file("jsonl", 2000),
            "http": "http",
            "redis": server.url,
            "kafka": broker.topic("idle", 4),
        }
        pids = [stack.enter_context(_daemon(traffic, source)).process.pid for source in sources.values()]
        time.sleep(5)
        before = list(map(cpu_seconds, pids))
        time.sleep(20)
        for name, pid, spent in zip(sources, pids, before, strict=True):
            print_row(name, 5 * (cpu_seconds(pid) - spent))
