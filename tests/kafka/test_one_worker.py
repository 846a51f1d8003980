import json
import time

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.support.daemon import Daemon
from tests.support.kafka_broker import PASSWORD, USER
from tests.support.model import LAST_YEAR, STORM, jsonl, messages, records, scores, write
from tests.support.servers import wait_for

ROWS = records(size=2500) + records(STORM, 2500, seed=2)


@pytest.fixture
def worker(reference):
    return lambda url, *options: Daemon("run", url, "--reference", reference, *options)


def committed(broker, group, topic):
    consumer = Consumer(broker.settings | {"group.id": group})
    try:
        return consumer.committed([TopicPartition(topic, 0)], 30)[0].offset
    finally:
        consumer.close()


def undated(reports):
    return [report | dict.fromkeys(["start", "end", "since"]) for report in reports]


def test_a_lone_worker_continues_exactly_and_commits_no_open_record(broker, worker, replay, tmp_path):
    url = broker.topic("lone")
    broker.produce("lone", messages(ROWS[:1500]))
    with worker(url, "--group", "lone") as daemon:
        daemon.wait_for_metric("records_total", 1500)
        wait_for(lambda: committed(broker, "lone", "lone") == 1000)
        assert daemon.stop() == 0
        broker.produce("lone", messages(ROWS[1500:3200]))
        daemon.start().wait_for_metric("windows_total", 3)
        daemon.kill()
        broker.produce("lone", messages(ROWS[3200:]))
        daemon.start().wait_for_metric("windows_total", 5, timeout=60)
        assert undated(daemon.reports()) == undated(replay(write(tmp_path / "all.jsonl", ROWS)).reports)
        daemon.wait_for_metric("source_lag_records", 0)


def test_a_pattern_garbage_tombstones_and_transactions(broker, worker):
    for topic in ("mixed-a", "mixed-b", "unmixed"):
        broker.topic(topic, 2)
        broker.produce(topic, [jsonl(ROWS[:100]), None, b"\x08\x01garbage"], timestamp=10**12)
    producer = broker.producer(**{"transactional.id": "mixed"})
    producer.init_transactions(60)
    for finish in (producer.abort_transaction, producer.commit_transaction):
        producer.begin_transaction()
        producer.produce("mixed-a", jsonl(ROWS[:50]), timestamp=10**12 + 1500)
        producer.flush(60)
        finish(60)
    with worker(f"kafka://{broker.address}/^mixed-.*", "--window", 250) as daemon:
        (report,) = wait_for(daemon.reports)
        assert (report["start"], report["end"]) == ("2001-09-09T01:46:40Z", "2001-09-09T01:46:41.500000Z")
        daemon.wait_for_metric("source_lag_records", 0)
        metrics = daemon.metrics()
        assert (metrics("records_total"), metrics("source_behind")) == (250, 0)
        assert [metrics("records_dropped_total", reason=each) for each in ("tombstone", "invalid_json")] == [
            2,
            2,
        ]


def test_offsets_lost_to_retention_are_counted(broker, worker):
    url = broker.topic("short")
    broker.produce("short", messages(ROWS[:100]))
    with worker(url) as daemon:
        daemon.wait_for_metric("records_total", 100)
        daemon.stop()
        broker.produce("short", messages(ROWS[100:400]))
        for deletion in broker.admin.delete_records([TopicPartition("short", 0, 350)]).values():
            deletion.result(60)
        daemon.start().wait_for_metric("records_total", 50)
        assert daemon.metrics()("source_lost_records_total") == 250
        assert '"lost": 250' in daemon.log


def test_time_windows_wait_for_a_slow_partition_but_not_for_an_idle_one(broker, worker):
    url = broker.topic("backlog", 4)
    for partition, step in enumerate([0.5, 1, 10]):
        rows = records(size=int(36_000 / step), start=LAST_YEAR, step=step, padding="x" * 100)
        broker.produce("backlog", messages(rows), partition=partition)
    with worker(url, "--window", "1h") as daemon:
        daemon.wait_for_metric("windows_total", 9)
        assert [report["records"] for report in daemon.reports()] == [7200 + 3600 + 360] * 9
        assert daemon.metrics()("records_dropped_total") == 0


@pytest.mark.parametrize(
    ("server", "prefix", "kind", "id_header"),
    [("kserve", "ce_", "org.kubeflow.serving", "id"), ("seldon", "", "io.seldon.serving", "requestid")],
)
def test_a_loggers_headers_and_labels_from_a_topic(broker, worker, server, prefix, kind, id_header):
    url, labels = broker.topic(server, 2), broker.topic(f"{server}-labels", 3)
    producer = broker.producer()
    for index, row in enumerate(records(STORM, 100, labelled=True)):
        body = {"predictions": [scores(row)]} if server == "kserve" else {"data": {"ndarray": [scores(row)]}}
        for event in ("request", "response"):
            headers = {
                "type": f"{kind}.inference.{event}",
                id_header: f"r{index}",
                "inferenceservicename": "a",
            }
            producer.produce(
                server, json.dumps(body), headers={prefix + key: value for key, value in headers.items()}
            )
        producer.produce(f"{server}-labels", json.dumps({"id": f"r{index}", "label": row["label"]}))
    producer.flush(60)
    with worker(url, "--labels", labels, "--input-format", server, "--model", "a", "--window", 100) as daemon:
        daemon.wait_for_metric("actual_prevalence_ratio", 0.4, class_="lost")
        assert daemon.metrics()("records_total") == 100


@pytest.mark.parametrize("password", [PASSWORD, f"{PASSWORD}-not"])
def test_sasl_and_tls(broker, worker, certificates, password):
    broker.topic(topic := f"secure-{len(password)}")
    broker.produce(topic, messages(ROWS[:100]))
    settings = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": certificates[0],
        "sasl.mechanism": "PLAIN",
        "sasl.username": USER,
        "sasl.password": password,
    }
    flags = [f"--kafka={key}={value}" for key, value in settings.items()]
    with worker(f"kafka://{broker.secure_address}/{topic}", *flags) as daemon:
        if password == PASSWORD:
            daemon.wait_for_metric("records_total", 100)
        else:
            wait_for(lambda: "Authentication failed" in daemon.get("/api/status")[1])
            assert daemon.metrics()("source_up") == 0
        assert PASSWORD not in daemon.log + daemon.get("/metrics")[1] + daemon.get("/api/status")[1]


def test_daemons_share_a_topic_only_when_told_to(broker, worker):
    url = broker.topic("unshared", 2)
    with worker(url) as first, worker(url) as second:
        time.sleep(1)
        broker.produce("unshared", messages(ROWS))
        first.wait_for_metric("records_total", 5000)
        second.wait_for_metric("records_total", 5000)
