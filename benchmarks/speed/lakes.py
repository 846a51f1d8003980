"""A partitioned lake on a real S3 server, and Avro on Kafka."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.peak_memory import peak_megabytes
from benchmarks.speed.setup import DRIFTWATCH, Race, cost_of, rate_of
from benchmarks.tables import print_header, print_row
from tests.support.daemon import Daemon
from tests.support.kafka_broker import Broker
from tests.support.s3_server import S3Server
from tests.support.schema_registry import SchemaRegistry


def lake(race: Race) -> None:
    traffic, count = race.traffic(), 10_000_000
    print_header(
        f"{count:,} rows in S3, as Parquet by day and region", ["command", "records a CPU second", "peak MB"]
    )
    with S3Server() as s3:
        table = pa.concat_tables(traffic.tables(count))
        times = table["timestamp"].cast(pa.timestamp("ms", "UTC"))
        table = table.set_column(1, "timestamp", times).append_column("day", pc.cast(times, pa.date32()))
        pq.write_to_dataset(table, race.folder / "lake", ["day", "region"], compression="zstd")
        for path in (race.folder / "lake").rglob("*.parquet"):
            s3.put(str(path.relative_to(race.folder)), path.read_bytes())
        flags = ["s3://lake/lake", "--reference", s3.put("reference", traffic.reference().read_bytes())]
        for options in ([], ["--window", "1h", "--segment-by", "region"]):
            cost = cost_of([*DRIFTWATCH, "replay", *flags, "--format", "jsonl", *options], repeats=1)
            print_row(" ".join(["replay", *options]), count / cost.cpu, cost.megabytes)
        with Daemon("run", *flags) as daemon:
            print_row("run", rate_of([daemon], count), peak_megabytes(daemon.process.pid))


def avro(race: Race) -> None:
    traffic, count = race.traffic(), 1_000_000
    types = {
        "id": "string",
        "timestamp": {"type": "long", "logicalType": "timestamp-millis"},
        "region": "string",
    }
    types |= {f"p_{name}": "double" for name in traffic.pool.classes}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Prediction", "fields": fields}
    records = (
        each | {"timestamp": datetime.fromisoformat(each["timestamp"])} for each in traffic.records(count)
    )
    print_header("Kafka, one record a message, in records a CPU second", ["Avro", "JSON", "ratio"])
    with Broker() as broker, SchemaRegistry() as registry:
        rates = []
        for topic, values in {
            "avro": registry.avro("avro", schema, records),
            "json": traffic.messages(count),
        }.items():
            url = broker.topic(topic, 4)
            broker.produce(topic, values)
            flags = [
                "--reference",
                traffic.reference(),
                *["--schema-registry", registry.url] * (topic == "avro"),
            ]
            with Daemon("run", url, *flags) as daemon:
                rates.append(rate_of([daemon], count))
        print_row(*rates, rates[0] / rates[1])
