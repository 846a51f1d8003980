"""Two workers of one group, each of which audits its own records and reads all the labels."""

import json
from contextlib import ExitStack

import pytest

from tests.support.daemon import Daemon
from tests.support.model import messages, records
from tests.support.prometheus import Prometheus
from tests.support.servers import wait_for


def test_each_worker_picks_from_its_own_records_and_the_merged_share_is_right(broker, reference):
    url, labels = broker.topic("audited", 2), broker.topic("audited-labels")
    options = ["--group", "auditors", "--labels", labels, "--window", 500, "--audit", 100, "--max-wait", "1h"]
    with ExitStack() as stack:
        workers = [stack.enter_context(Daemon("run", url, "--reference", reference, *options)) for _ in "ab"]
        prometheus = stack.enter_context(Prometheus([worker.address for worker in workers]))

        def each_has_one_partition():
            before = [worker.metrics()("records_total") for worker in workers]
            for partition in range(2):
                broker.produce("audited", messages(records(size=10)), partition=partition)
            wait_for(lambda: sum(worker.metrics()("records_total") for worker in workers) >= sum(before) + 20)
            return [worker.metrics()("records_total") - 10 for worker in workers] == before

        wait_for(each_has_one_partition, 60)
        truth = {}

        def send(first, size):
            for partition in range(2):
                rows = records(size=size, seed=first + partition, labelled=True)
                for at, row in enumerate(rows, first):
                    row["id"] = f"{partition}-{at}"
                    truth[row["id"]] = "lost" if at % 3 == 0 else row["label"]  # so it is at 40%
                    del row["label"]
                broker.produce("audited", messages(rows), partition=partition)

        def picks(worker):
            return [each["id"] for each in json.loads(worker.get("/api/audit")[1])]

        send(0, 3000)
        wait_for(lambda: all(len(picks(worker)) >= 600 for worker in workers))
        picked = list(map(picks, workers))
        assert sorted("".join({each[0] for each in own}) for own in picked) == ["0", "1"]
        answers = [{"id": each, "label": truth[each]} for own in picked for each in own]
        broker.produce("audited-labels", messages(answers))
        for worker in workers:
            worker.wait_for_metric("labels_total", len(answers), outcome="received")
        send(3000, 500)
        for worker in workers:
            worker.wait_for_metric("shift_rests_on_labels", 1, class_="lost")
            assert worker.metrics()("labels_problem") == 0

        def merged(name):
            return [value for _, value in prometheus.query(f'driftwatch:{name}{{class="lost"}}')]

        wait_for(lambda: merged("shift_detected:bool") == [1])
        for name in ("prevalence:ratio", "audited_prevalence:ratio"):
            wait_for(lambda name=name: merged(name) == [pytest.approx(0.4, abs=0.1)])
