"""The demo, through a real Prometheus and a real Alertmanager, to a webhook and the dashboard's queries."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.deploy.demo import stormy_demo
from tests.deploy.stack import impatient_rules, routing_to, webhook
from tests.deploy.tools import DEPLOY
from tests.support.prometheus import RULE_FILES, Alertmanager, Prometheus
from tests.support.servers import wait_for

DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "driftwatch.json").read_text())
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}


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


def interpolate(expr, chosen):
    return re.sub(r"\$\{(\w+):regex\}", lambda match: chosen[match[1]], expr).replace(
        "$__rate_interval", "1m"
    )


def test_every_dashboard_query_returns_data(stack):
    chosen = {"segment": VARIABLES["segment"]["allValue"]}
    for name in ("job", "model", "class"):
        selector = re.fullmatch(rf"label_values\((.+), {name}\)", VARIABLES[name]["query"])[1]
        offered = stack.prometheus.api(f"label/{name}/values", **{"match[]": interpolate(selector, chosen)})
        chosen[name] = re.escape(offered[0])
    queries = [VARIABLES["segment"]["query"].removeprefix("label_values(").removesuffix(", segment)")]
    queries += [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 20
    assert [expr for expr in queries if not stack.prometheus.query(interpolate(expr, chosen))] == []
