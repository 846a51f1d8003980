"""This checkout against an earlier release of driftwatch, turn and turn about, each with its defaults."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.speed.daemon import bodies_of, post
from benchmarks.speed.replay import SMALL
from benchmarks.speed.setup import DRIFTWATCH, Race, rate_of
from benchmarks.speed.traffic import Traffic
from benchmarks.tables import print_header, print_row
from tests.support.daemon import Daemon
from tests.support.kafka_broker import Broker
from tests.support.redis_server import RedisServer

_CHECKOUT = Path(__file__).parents[2]
_TURNS = 5


def against_release(race: Race) -> None:
    _race(race, ((each, _paths(each)) for each in map(race.traffic, race.pools)))


def replay_against_release(race: Race) -> None:
    _race(race, ((each, _replays(each)) for each in map(race.traffic, race.pools)))


def sources_against_release(race: Race) -> None:
    traffic, count = race.traffic(), 1_000_000
    with RedisServer() as redis, Broker() as broker:
        urls = {"A followed file": traffic.file("jsonl", count), "Redis": redis.url}
        urls["Kafka"] = broker.topic("release", 4)
        redis.add(messages := traffic.messages(count))
        broker.produce("release", messages)
        paths = {name: partial(_backlog_rate, traffic, url, count) for name, url in urls.items()}
        _race(race, [(traffic, paths)])


def _race(race: Race, entries: Iterable[tuple[Traffic, Mapping[str, Callable[[Path], float]]]]) -> None:
    release = _exported(race.release, race.folder / "release")
    print_header(f"Against {race.release}, in records a CPU second", ["pool", "path", "now", "then", "ratio"])
    for traffic, paths in entries:
        for name, rate_in in paths.items():
            turns = [(rate_in(_CHECKOUT), rate_in(release)) for _ in range(_TURNS)]
            now, then = map(max, zip(*turns, strict=True))
            print_row(traffic.pool.name, name, now, then, now / then)


def _records_for(traffic: Traffic) -> int:
    return min(1_000_000, 4_000_000 // len(traffic.pool.classes) // 1000 * 1000)


def _replays(traffic: Traffic) -> dict[str, Callable[[Path], float]]:
    count = _records_for(traffic)
    return {
        "JSON Lines": partial(_replay_rate, traffic, "jsonl", count, []),
        "JSON Lines, windows of 100": partial(_replay_rate, traffic, "jsonl", count // 2, ["--window", 100]),
        "CSV": partial(_replay_rate, traffic, "csv", count, []),
        "Parquet": partial(_replay_rate, traffic, "parquet", count, []),
    }


def _paths(traffic: Traffic) -> dict[str, Callable[[Path], float]]:
    count = _records_for(traffic)
    few, messages = count // 10, traffic.messages(count)
    return {
        "Monitor, batches of 1,000": partial(_monitor_rate, traffic, count, 1000, []),
        "Monitor, one record a call": partial(_monitor_rate, traffic, few, 1, []),
        "The same, with id and time": partial(_monitor_rate, traffic, few // 2, 1, ["id", "timestamp"]),
        "HTTP, batches of 1,000": partial(_http_rate, traffic, messages, 1000, 4),
        "HTTP, single records from 8 clients": partial(_http_rate, traffic, messages[:5000], 1, 8),
    }


def _exported(commit: str, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    archive = subprocess.run(["git", "-C", _CHECKOUT, "archive", commit], stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def _from(source: Path) -> list[object]:
    """Goes before a Python command, so that it imports the driftwatch in this folder."""
    return ["env", f"PYTHONPATH={source}", "PYTHONSAFEPATH=1"]


def _replay_rate(traffic: Traffic, kind: str, count: int, options: list[object], source: Path) -> float:
    streams = traffic.file(kind, SMALL), traffic.file(kind, count)
    options = ["--reference", traffic.reference(), "--format", "jsonl", *options]
    return (count - SMALL) / _printed_by("replay_rate.py", [*streams, *options], source)


def _monitor_rate(traffic: Traffic, count: int, size: int, columns: list[str], source: Path) -> float:
    arguments = [traffic.reference(), traffic.file("parquet", count), size, *columns]
    return _printed_by("monitor_rate.py", arguments, source)


def _printed_by(script: str, arguments: list[object], source: Path) -> float:
    command = map(str, [*_from(source), sys.executable, Path(__file__).with_name(script), *arguments])
    return float(subprocess.run(list(command), capture_output=True, check=True).stdout)


def _daemon(traffic: Traffic, url: object, source: Path) -> Daemon:
    return Daemon("run", url, "--reference", traffic.reference(), command=[*_from(source), *DRIFTWATCH])


def _http_rate(traffic: Traffic, messages: list[bytes], size: int, clients: int, source: Path) -> float:
    bodies = bodies_of(messages, size)
    with _daemon(traffic, "http", source) as daemon:
        return rate_of([daemon], len(messages), lambda: post(daemon.address, iter(bodies), clients))


def _backlog_rate(traffic: Traffic, url: object, count: int, source: Path) -> float:
    with _daemon(traffic, url, source) as daemon:
        return rate_of([daemon], count)
