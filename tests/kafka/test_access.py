"""What a worker needs of the cluster, and what it says when it lacks that."""

import pytest
import yaml

from tests.support.daemon import Daemon
from tests.support.kafka_broker import PASSWORD
from tests.support.model import messages, records
from tests.support.servers import wait_for

ROWS = [row | {"id": index} for index, row in enumerate(records(size=100, labelled=True))]


@pytest.fixture
def daemon_as(broker, certificates, reference, tmp_path):
    def start(user, **sources):
        login = {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(certificates[0]),
            "sasl.mechanism": "PLAIN",
            "sasl.username": user,
            "sasl.password": PASSWORD,
        }
        for source in sources.values():
            source |= {"url": f"kafka://{broker.secure_address}/{source['url']}", "kafka": login}
        models = {"m": {"reference": str(reference), "window": 100}}
        (tmp_path / "config.yml").write_text(yaml.safe_dump({"models": models, "sources": sources}))
        return Daemon("run", "--config", tmp_path / "config.yml")

    return start


def fill(broker, *topics):
    for topic in topics:
        broker.topic(topic)
        broker.produce(topic, messages(ROWS))


def test_reading_the_topics_and_the_one_group_is_all_that_is_needed(broker, daemon_as):
    fill(broker, "least", "least-labels")
    for kind, name in [("TOPIC", "least"), ("TOPIC", "least-labels"), ("GROUP", "team")]:
        broker.allow("least", "READ", kind, name)
    sources = {"records": {"url": "least", "group": "team"}, "labels": {"url": "^least-l", "labels": True}}
    with daemon_as("least", **sources) as daemon:
        daemon.wait_for_metric("actual_prevalence_ratio", 0.1, class_="lost")
        daemon.wait_for_metric("source_up", 2)
        assert daemon.stop() == 0
        assert "commit failed" not in daemon.log


def test_a_source_is_up_only_while_all_that_it_names_can_be_read(broker, daemon_as):
    fill(broker, "good", "hidden", "listed", "grouped")
    for operation, name in [("READ", "good"), ("READ", "typo"), ("READ", "grouped"), ("DESCRIBE", "listed")]:
        broker.allow("partial", operation, "TOPIC", name)
    sources = {
        "typo": {"url": "good,typo"},
        "hidden": {"url": "hidden"},
        "listed": {"url": "listed"},
        "group": {"url": "grouped", "group": "closed"},
    }
    causes = [
        "there is no topic typo yet",
        "not authorized to read the topic hidden",
        "not authorized to read the topic listed",
        "not authorized to read the group closed",
    ]
    with daemon_as("partial", **sources) as daemon:
        wait_for(lambda: all(cause in daemon.get("/api/status")[1] for cause in causes))
        daemon.wait_for_metric("records_total", 100)
        daemon.wait_for_metric("source_up", 0)
        daemon.wait_for_metric("source_lag_records", None)
        assert "source is up" not in daemon.log
        fill(broker, "typo")
        for kind, name in [("TOPIC", "hidden"), ("TOPIC", "listed"), ("GROUP", "closed")]:
            broker.allow("partial", "READ", kind, name)
        daemon.wait_for_metric("records_total", 500)
        daemon.wait_for_metric("source_up", 4)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("oauth_cb=x", "oauth_cb takes a Python object"),
        ("stats_cb=x", "stats_cb takes a Python object"),
        ("logger=x", "logger takes a Python object"),
        ("sasl.mechanism=AWS_MSK_IAM", "MSK's IAM login is not supported"),
        ("sasl.mechanisms=OAUTHBEARER", "MSK's IAM login is not supported"),
        ("sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;", "MSK's IAM login"),
        ("enable.auto.commit=true", "driftwatch's own"),
        ("group.protocol=newest", "group.protocol"),
    ],
)
def test_settings_that_are_refused(driftwatch, reference, setting, cause):
    options = ["--reference", reference, "--kafka", setting, "--dry-run"]
    assert cause in driftwatch("run", "kafka://127.0.0.1:1/topic", *options).refusal
