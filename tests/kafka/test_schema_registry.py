import gzip
import json
from datetime import UTC, datetime

from confluent_kafka.schema_registry import SchemaReference

from tests.support.daemon import Daemon
from tests.support.model import LAST_YEAR, STORM, messages, records, scores, write
from tests.support.schema_registry import SchemaRegistry
from tests.support.servers import wait_for

ROWS = records(STORM, 1000, start=LAST_YEAR)
TIME = {"name": "timestamp", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]}
FLAT = {
    "type": "record",
    "name": "Flat",
    "fields": [TIME, *({"name": name, "type": "double"} for name in ("p_lost", "p_ok", "p_late"))],
}
SCORES = {
    "type": "record",
    "name": "shop.Scores",
    "fields": [{"name": "values", "type": {"type": "array", "items": "double"}}],
}
NESTED = {"type": "record", "name": "Nested", "fields": [TIME, {"name": "output", "type": "shop.Scores"}]}


def dated(row):
    return row | {"timestamp": datetime.fromtimestamp(row["timestamp"], UTC)}


def test_avro_and_json_of_several_schemas_give_the_reports_of_a_file(
    broker, reference, replay, certificates, tmp_path
):
    with SchemaRegistry(certificates) as registry:
        registry.frame("shop/scores", json.dumps(SCORES), "AVRO")
        nested = [dated(row) | {"output": {"values": scores(row)}} for row in ROWS[300:600]]
        as_json, protobuf = registry.frame("j", "{}", "JSON"), registry.frame("p", "message P {}", "PROTOBUF")
        flat = registry.avro("flat", FLAT, map(dated, ROWS[:300]))
        values = [
            *flat,
            *(protobuf + b"\0\x09\x01", flat[0][:-3], flat[0] + b"more", b"\0\0\0\1\0unknown"),
            *registry.avro("nested", NESTED, nested, [SchemaReference("shop.Scores", "shop/scores", 1)]),
            *(as_json + each for each in messages(ROWS[600:800])),
            *map(gzip.compress, messages(ROWS[800:900])),
            *messages(ROWS[900:]),
        ]
        url = broker.topic("registered")
        broker.produce("registered", values)
        flags = ["--schema-registry", registry.url, "--kafka", f"ssl.ca.location={certificates[0]}"]
        with Daemon("run", url, "--reference", reference, "--field", "proba=output.values", *flags) as daemon:
            assert wait_for(daemon.reports, 60) == replay(write(tmp_path / "all.jsonl", ROWS)).reports
            assert daemon.metrics()("records_dropped_total") == 4
            for cause in ("Protobuf is not read", "not Avro of its schema", "no schema number 256"):
                assert cause in daemon.log
            assert "word" not in daemon.log + daemon.get("/api/status")[1].replace("words", "")


def test_records_wait_for_a_registry_that_is_down_even_through_a_restart(broker, reference):
    with SchemaRegistry() as registry:
        url = broker.topic("waiting")
        broker.produce("waiting", registry.avro("waiting", FLAT, map(dated, ROWS)))
        registry.is_down = True
        with Daemon("run", url, "--reference", reference, "--schema-registry", registry.url) as daemon:
            wait_for(lambda: "503" in daemon.get("/api/status")[1], 60)
            assert daemon.metrics()("source_up") == 0
            assert daemon.stop() == 0
            daemon.start()
            registry.is_down = False
            daemon.wait_for_metric("records_total", 1000, timeout=60)
            daemon.wait_for_metric("source_up", 1)
            assert daemon.metrics()("records_dropped_total") == 0


def test_avro_without_a_registry_asks_for_one(broker, reference):
    with SchemaRegistry() as registry:
        url = broker.topic("unregistered")
        broker.produce("unregistered", registry.avro("unregistered", FLAT, map(dated, ROWS[:3])))
    with Daemon("run", url, "--reference", reference) as daemon:
        wait_for(lambda: "--schema-registry URL" in daemon.log, 60)
