"""Topics that change under a worker."""

import time
from threading import Event, Thread

import pytest
from confluent_kafka import Consumer, TopicPartition

from driftwatch.config.sources import KafkaConfig
from driftwatch.sources.kafka import kafka_source
from driftwatch.sources.source import Handover, Records, Status
from tests.support.daemon import Daemon
from tests.support.model import messages, records
from tests.support.servers import wait_for

WAYS = {
    "alone": [],
    "classic": ["--group", "classic"],
    "consumer": ["--group", "consumer", "--kafka", "group.protocol=consumer"],
}


@pytest.mark.parametrize("way", WAYS)
def test_a_topic_that_is_made_anew_is_read_from_its_start(broker, reference, way):
    topic = f"anew-{way}"

    def make_anew(size):
        broker.delete(topic)
        broker.topic(topic)
        broker.produce(topic, messages(records(size=size)))

    url = broker.topic(topic)
    broker.produce(topic, messages(records(size=100)))
    with Daemon("run", url, "--reference", reference, "--window", 50, *WAYS[way]) as daemon:
        daemon.wait_for_metric("records_total", 100)
        daemon.stop()
        make_anew(300)
        daemon.start().wait_for_metric("records_total", 300)
        make_anew(500)
        daemon.wait_for_metric("records_total", 800, timeout=60)
        daemon.wait_for_metric("source_lag_records", 0)
        wait_for(lambda: sum(report["records"] for report in daemon.reports()) == 900)
        assert daemon.metrics()("source_lost_records_total") == 0


class Reading:
    """A source in a thread, and all that it has told."""

    def __init__(self, url, position=None, **options):
        self.source = kafka_source(KafkaConfig(url=url, **options), position or {}, "worker")
        self.told, self._stop = [], Event()
        self._thread = Thread(target=self.source.read, args=[self._emit, self._stop])

    def _emit(self, item):
        self.told.append(item)
        if isinstance(item, Handover):
            item.saved.set_result(True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    @property
    def chunks(self):
        return [item.chunk for item in self.told if isinstance(item, Records) and item.chunk]

    @property
    def values(self):
        return [value for chunk in self.chunks for value in chunk.payloads]

    @property
    def status(self):
        return next((item for item in reversed(self.told) if isinstance(item, Status)), Status("none yet"))


def numbered(start, stop):
    return [b"%d" % number for number in range(start, stop)]


@pytest.mark.parametrize("group", [None, "format-1"])
def test_a_position_and_a_commit_of_format_1_are_continued(broker, group):
    url = broker.topic(topic := f"format-1-{group}")
    broker.produce(topic, numbered(0, 100))
    if group:
        consumer = Consumer(broker.settings | {"group.id": group})
        consumer.commit(offsets=[TopicPartition(topic, 0, 20, "driftwatch worker")], asynchronous=False)
        consumer.close()
    with Reading(url, {f"{topic}/0": 60}, group=group) as reading:
        wait_for(lambda: reading.status.lag == 0)
    assert reading.values == numbered(60, 100)


@pytest.mark.parametrize("group", [None, "growing"])
def test_partitions_are_unread_before_their_first_records_and_while_paused(broker, group):
    url = broker.topic(topic := f"growing-{group}")
    broker.produce(topic, numbered(0, 10))
    with Reading(url, group=group) as reading:
        wait_for(lambda: reading.status.lag == 0)
        first = frozenset(reading.chunks[0].partitions.tolist())
        reading.source.pause(first)
        time.sleep(1)
        broker.produce(topic, numbered(20, 30), partition=0)
        broker.grow(topic, 2)
        broker.produce(topic, numbered(10, 20), partition=1)
        wait_for(lambda: reading.status == Status(lag=10, behind=True, unread=first))
        assert reading.values == numbered(0, 20)
        reading.source.pause(frozenset())
        wait_for(lambda: reading.status.lag == 0)
    assert reading.values == numbered(0, 30)
    announced = set()
    for item in reading.told:
        if isinstance(item, Status):
            announced |= item.unread
        elif isinstance(item, Records) and item.chunk:
            assert set(item.chunk.partitions.tolist()) <= announced


def test_large_messages_after_small_ones_come_a_few_at_a_time(broker):
    url = broker.topic("large")
    broker.produce("large", numbered(0, 10_000) + [bytes(900_000)] * 40)
    with Reading(url) as reading:
        wait_for(lambda: reading.status.lag == 0)
    assert len(reading.values) == 10_040
    assert max(sum(map(len, chunk.payloads)) for chunk in reading.chunks) < 5 * 2**20


def test_a_topic_that_is_added_to_the_url_is_all_that_is_read(broker, reference, tmp_path):
    url, options = broker.topic("first", 2), ["--reference", reference, "--state-dir", tmp_path]
    broker.topic("second")
    broker.produce("first", messages(records(size=300)))
    broker.produce("second", messages(records(size=100)))
    for source, new in (url, 300), (f"{url},second", 100):
        with Daemon("run", source, *options) as daemon:
            daemon.wait_for_metric("source_lag_records", 0)
            daemon.wait_for_metric("records_total", new)
            daemon.stop()
