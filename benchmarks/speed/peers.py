"""What driftwatch is timed against: the plainest program for each job. Each runs in a process of its own.

python -m benchmarks.speed.peers NAME ARGUMENT ...
"""

import json
import sys
import time
from collections.abc import Callable, Iterator

import msgspec

_decode = msgspec.json.Decoder().decode


def quapy_script(stream: str, reference: str, window: str) -> None:
    """json.loads and QuaPy's EMQ+BCTS on each window: no intervals, shift rule, misfit test or times."""
    import numpy as np
    import pyarrow.parquet as pq

    from benchmarks.quantifiers.peers import PEERS

    table = pq.read_table(reference)
    columns = [name for name in table.column_names if name.startswith("p_")]
    labels = np.array([columns.index(f"p_{label}") for label in table["label"].to_pylist()])
    predict = PEERS["quapy"]["emq_bcts"](np.column_stack([table[name] for name in columns]), labels)
    rows, size = [], int(window)
    with open(stream, "rb") as lines:  # noqa: PTH123
        for line in lines:
            record = json.loads(line)
            rows.append([record[name] for name in columns])
            if len(rows) == size:
                print(predict(np.array(rows)).tolist())
                rows = []


def bare_http(port: str) -> None:
    """aiohttp decodes each body and answers. Nothing is saved."""
    from aiohttp import web

    async def take(request: web.Request) -> web.Response:
        return web.json_response({"accepted": len(msgspec.json.Decoder().decode_lines(await request.read()))})

    app = web.Application()
    app.router.add_post("/v1/predictions", take)
    web.run_app(app, host="127.0.0.1", port=int(port), access_log=None, print=None)


def bare_redis(port: str, count: str) -> None:
    import redis

    def batches() -> Iterator[list[bytes]]:
        client, last = redis.Redis("127.0.0.1", int(port), protocol=2), b"0"
        while True:
            ((_, entries),) = client.xread({"predictions": last}, 5000)
            last = entries[-1][0]
            yield [fields[b"data"] for _, fields in entries]

    _print_rate(batches(), int(count))


def bare_kafka(address: str, topic: str, count: str) -> None:
    from confluent_kafka import Consumer

    settings = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10, "enable.metrics.push": False}
    consumer = Consumer({"bootstrap.servers": address, "group.id": f"bare-{time.time()}"} | settings)
    consumer.subscribe([topic])
    batches = iter(lambda: [message.value() for message in consumer.consume(10_000, 0.1)], None)
    _print_rate(batches, int(count))
    consumer.close()


def _print_rate(batches: Iterator[list[bytes]], count: int) -> None:
    started, done = time.process_time(), 0
    while done < count:
        for payload in next(batches):
            _decode(payload)
            done += 1
    print(done / (time.process_time() - started))


if __name__ == "__main__":
    peers: list[Callable[..., None]] = [quapy_script, bare_http, bare_redis, bare_kafka]
    {peer.__name__: peer for peer in peers}[sys.argv[1]](*sys.argv[2:])
