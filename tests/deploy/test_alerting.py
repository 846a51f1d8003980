"""The demo, through a real Prometheus and a real Alertmanager, to a webhook."""

import re
from types import SimpleNamespace

import pytest

from tests.deploy.demo import stormy_demo
from tests.deploy.stack import impatient_rules, routing_to, webhook
from tests.support.prometheus import RULE_FILES, Alertmanager, Prometheus
from tests.support.servers import wait_for


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    rules = impatient_rules(tmp_path_factory.mktemp("rules"))
    with (
        webhook() as (url, notifications),
        stormy_demo() as demo,
        Alertmanager(routing_to(url)) as alertmanager,
        Prometheus([demo.address], rules, alertmanager) as prometheus,
    ):
        wait_for(lambda: notifications, timeout=60)
        yield SimpleNamespace(demo=demo, prometheus=prometheus, notifications=notifications)


def test_the_storm_pages_once_with_the_class_its_share_and_links(stack):
    (notification,) = stack.notifications
    (alert,) = notification["alerts"]
    assert notification["receiver"] == "page"
    assert (alert["labels"]["alertname"], alert["labels"]["model"]) == ("DriftwatchShareShifted", "flights")

    report = [report for report in stack.demo.reports() if not report["segment"]][-1]
    figures = [report[field]["very_late"] for field in ("prevalence", "lower", "upper", "expected")]
    summary = alert["annotations"]["summary"]
    said = re.match(r"flights: very_late is at (\S+)% \((\S+) to (\S+)\), expected (\S+)%", summary)
    assert figures[0] > 0.3
    assert [float(figure) / 100 for figure in said.groups()] == pytest.approx(figures, abs=0.001)
    assert "on_time" not in summary
    assert alert["annotations"]["page_url"] == f"{stack.demo.url}/#model=flights"
    assert alert["annotations"]["runbook_url"] == f"{stack.demo.url}/docs/runbook.md#share-shifted"


def test_every_rule_evaluates_and_no_fault_is_pending(stack):
    rules = [rule for group in stack.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert [rule["name"] for rule in rules if rule["health"] != "ok"] == []
    pending = {labels["alertname"] for labels, _ in stack.prometheus.query("ALERTS")}
    assert pending <= {"DriftwatchShareShifted", "DriftwatchSegmentShareShifted"}


def test_the_daemon_exports_every_metric_that_a_rule_reads(stack):
    read = {name for path in RULE_FILES for name in re.findall(r"driftwatch_\w+", path.read_text())}
    assert read - set(re.findall(r"# TYPE (\w+)", stack.demo.metrics().text)) == set()
