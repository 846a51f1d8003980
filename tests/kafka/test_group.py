"""Several workers in one group. Each batch of records is a segment, so that reports account for them all."""

import time
from collections import Counter
from contextlib import ExitStack
from itertools import count
from threading import Event, Thread

import pytest

from tests.support.daemon import Daemon
from tests.support.kafka_broker import Broker
from tests.support.model import STORM, messages, records
from tests.support.prometheus import Prometheus
from tests.support.servers import wait_for

PARTITIONS, BATCH = 6, 120
SHARE = 'driftwatch:prevalence:ratio{segment="",class="lost"}'
VERDICT = 'driftwatch:shift_detected:bool{segment="",class="lost"}'


class Load(Thread):
    """Produces numbered batches, each spread over all the partitions, until `finish`."""

    def __init__(self, broker):
        super().__init__(daemon=True)
        self.producer, self.sent, self._done = broker.producer(), Counter(), Event()

    def run(self):
        for number in count():
            batch = str(number // 40)
            for index, value in enumerate(messages(records(STORM, BATCH, number, batch=batch))):
                self.producer.produce("load", value, partition=index % PARTITIONS)
            self.sent[batch] += BATCH
            if self._done.wait(0.05):
                return

    def finish(self):
        self._done.set()
        self.join()
        assert self.producer.flush(120) == 0


class LiveLoad(Thread):
    """Records dated now. Each second of each partition is a segment, so no repeat can hide a loss."""

    def __init__(self, broker, topic):
        super().__init__(daemon=True)
        self.broker, self.topic, self.partitions = broker, topic, PARTITIONS
        self.sent, self._done = Counter(), Event()

    def run(self):
        rows, producers = records(size=20), {}
        while not self._done.wait(0.05):
            partitions, now = self.partitions, time.time()
            if partitions not in producers:  # only a new producer knows of a new partition at once
                producers[partitions] = self.broker.producer()
            for partition in range(partitions):
                batch = f"{partition} at {int(now)}"
                for value in messages([row | {"batch": batch, "timestamp": now} for row in rows]):
                    producers[partitions].produce(self.topic, value, partition=partition)
                self.sent[batch] += len(rows)
        self.unsent = sum(producer.flush(120) for producer in producers.values())

    def finish(self):
        self._done.set()
        self.join()
        assert self.unsent == 0


def reported(workers, late=(False, True)):
    counts = Counter()
    for worker in workers:
        for report in worker.reports("limit=50000"):
            if report["late"] in late:
                counts[report["segment"]] += report["records"]
    del counts[""]
    return counts


def is_reading(worker):
    before = worker.metrics()("records_total")
    return wait_for(lambda: worker.metrics()("records_total") > before + 1000, 90)


def test_joins_a_graceful_stop_a_crash_and_a_broker_restart(reference):
    with Broker() as broker, ExitStack() as stack:
        url = broker.topic("load", PARTITIONS)
        options = ["--group", "shared", "--segment-by", "batch", "--max-wait", "3s", "--max-segments", 1000]

        def join():
            worker = stack.enter_context(Daemon("run", url, "--reference", reference, *options))
            assert is_reading(worker)
            return worker

        (load := Load(broker)).start()
        first, second, third = workers = [join(), join(), join()]
        assert second.stop() == 0
        assert is_reading(second.start())
        load.finish()
        wait_for(lambda: reported(workers) == load.sent, 60)  # graceful handovers repeat nothing

        sent, load = load.sent, Load(broker)
        load.start()
        assert is_reading(third)
        third.kill()
        time.sleep(12)  # the session times out, and the others take over
        assert is_reading(third.start())  # with stale state
        broker.stop()
        first.wait_for_metric("source_up", 0)
        asked = time.monotonic()
        assert first.get("/metrics")[0] == 200
        assert time.monotonic() - asked < 2  # a scrape does not wait for the broker
        broker.start()
        assert all(map(is_reading, workers))
        for worker in workers:
            worker.wait_for_metric("source_up", 1, timeout=15)
        load.finish()
        sent += load.sent
        wait_for(lambda: not sent - reported(workers), 90)
        assert (reported(workers) - sent).total() < sent.total() / 10

        # A last burst fills one window of each worker, and one of a worker that has all of it.
        time.sleep(4)  # for the open windows to close
        lone = stack.enter_context(
            Daemon("run", broker.topic("copy"), "--reference", reference, "--window", 3000)
        )
        prometheus = stack.enter_context(Prometheus([worker.address for worker in workers]))
        wait_for(lambda: len(prometheus.query("driftwatch_build_info")) == 3)
        burst = messages(records([0.2, 0.2, 0.6], 3000))
        broker.produce("copy", burst)
        for partition in range(PARTITIONS):
            broker.produce("load", burst[partition::PARTITIONS], partition=partition)
        share = wait_for(lambda: lone.metrics()("prevalence_ratio", class_="lost"))
        time.sleep(5)  # for scrapes and rules
        ((_, merged),) = prometheus.query(SHARE)
        print(f"merged share {merged:.4f}, a single worker's {share:.4f}")
        assert merged == pytest.approx(share, abs=0.01)
        assert [value for _, value in prometheus.query(VERDICT)] == [1]


def test_time_windows_lose_nothing_through_a_kill_and_an_added_partition(broker, reference):
    url = broker.topic("live", PARTITIONS)
    options = ["--group", "live", "--kafka", "session.timeout.ms=6000", "--segment-by", "batch"]
    options += ["--window", "2s", "--grace", "1s", "--max-wait", "3s", "--segment-expiry", "10s"]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                Daemon("run", url, "--reference", reference, "--max-segments", 1000, *options)
            )
            for _ in range(3)
        ]
        *survivors, killed = workers
        wait_for(lambda: all("partitions assigned" in worker.log for worker in workers), 60)
        (load := LiveLoad(broker, "live")).start()
        stack.callback(load.finish)
        wait_for(lambda: all(worker.metrics()("windows_total", segment="") >= 2 for worker in workers), 60)

        def reports_on_time(partitions):
            """Every partition's records from now on are in their own windows."""
            since = time.time()

            def fresh():
                batches = (batch.split(" at ") for batch in reported(survivors, late=[False]))
                return {partition for partition, second in batches if int(second) > since}

            return wait_for(lambda: len(fresh()) == partitions, 90)

        killed.kill()
        assert reports_on_time(PARTITIONS)
        broker.grow("live", PARTITIONS + 1)
        load.partitions += 1
        assert reports_on_time(PARTITIONS + 1)
        load.finish()
        killed.start()  # for the reports that it had saved
        wait_for(lambda: not load.sent - reported(workers), 90)
        assert [worker.metrics()("records_dropped_total") for worker in workers] == [0, 0, 0]
        assert (reported(workers) - load.sent).total() < load.sent.total() / 5


def test_a_worker_drops_the_series_of_a_model_that_moved(broker, reference, tmp_path):
    url, config = broker.topic("keyed", 2), tmp_path / "config.yml"
    models = f"models: {{a: {{reference: {reference}}}, b: {{reference: {reference}}}}}"
    config.write_text(f"{models}\nsources: {{s: {{url: '{url}', group: keyed}}}}")

    def produce():
        for partition, model in enumerate("ab"):
            broker.produce("keyed", messages(records(model=model)), partition=partition)

    def exported(worker):
        return {sample.labels["model"] for sample in worker.metrics().select("prevalence_ratio")}

    produce()
    with Daemon("run", "--config", config) as first:
        wait_for(lambda: exported(first) == {"a", "b"})
        with Daemon("run", "--config", config) as second:
            wait_for(lambda: len(exported(first)) == 1)
            produce()
            wait_for(lambda: exported(second) == {"a", "b"} - exported(first))
            assert second.metrics()("records_total") == 1000
