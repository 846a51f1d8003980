"""Each deploy file against its own validator."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from tests.deploy.tools import DEPLOY, attempt, run
from tests.page.traffic import reference
from tests.support.prometheus import RULE_FILES
from tests.support.servers import ROOT, free_port

SCRIPTS = Path(sys.executable).parent
CHART = DEPLOY / "helm" / "driftwatch"
KAFKA = ("--values", DEPLOY / "helm" / "values-kafka.yaml")
EVERY_OPTION = (
    *KAFKA,
    "--set=existingSecret=secrets,state.storageClassName=fast,config.http.tls_cert=/tls/tls.crt",
    "--set=nodeSelector.disk=ssd,tolerations[0].operator=Exists,imagePullSecrets[0].name=pull,podAnnotations.a=b",
    "--set=extraVolumes[0].name=tls,extraVolumes[0].secret.secretName=tls",
    "--set=extraVolumeMounts[0].name=tls,extraVolumeMounts[0].mountPath=/tls",
)


def manifests(*options):
    rendered = yaml.safe_load_all(run("helm", "template", "shop", CHART, *options))
    return {manifest["kind"]: manifest for manifest in rendered if manifest}


def test_prometheus_accepts_its_config_and_finds_the_rules():
    output = run("promtool", "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    assert f"{len(RULE_FILES)} rule files found" in output


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "page"), ("warning", "ticket")])
def test_alertmanager_routes_by_severity(severity, receiver):
    config = DEPLOY / "alertmanager" / "alertmanager.yml"
    run("amtool", "check-config", config)
    routed = run("amtool", "config", "routes", "test", f"--config.file={config}", f"severity={severity}")
    assert routed.strip() == receiver


def test_compose_mounts_what_exists_and_publishes_on_loopback_only():
    config = json.loads(run("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format=json"))
    services = config["services"].values()
    assert {port["host_ip"] for service in services for port in service["ports"]} == {"127.0.0.1"}
    assert all(Path(mount["source"]).exists() for service in services for mount in service.get("volumes", []))


def test_the_dockerfile_copies_only_what_is_in_its_context():
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines()]
    copied = {name for words in lines if words[:1] == ["COPY"] and words[1][0] != "-" for name in words[1:-1]}
    assert copied == {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"}
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_the_systemd_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "driftwatch.service"
    shipped = (DEPLOY / "systemd" / unit.name).read_text()
    unit.write_text(shipped.replace("/opt/driftwatch/bin", str(SCRIPTS)))
    verdict = attempt("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_the_dashboard_is_what_its_script_builds():
    built = run(sys.executable, ROOT / "scripts" / "build_dashboard.py")
    assert built == (DEPLOY / "grafana" / "dashboards" / "driftwatch.json").read_text()


@pytest.mark.parametrize("options", [(), EVERY_OPTION], ids=["defaults", "every option"])
def test_the_chart_makes_valid_kubernetes_objects(tmp_path, options):
    run("helm", "lint", "--strict", CHART, *options)
    # The validator has no schemas for the Prometheus Operator's kinds.
    built_in = [
        manifest for manifest in manifests(*options).values() if "coreos" not in manifest["apiVersion"]
    ]
    assert len(built_in) == 3
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(built_in))
    run(str(SCRIPTS / "kubernetes-validate"), "--strict", tmp_path / "all.yaml")


def test_the_daemon_accepts_the_pods_arguments_and_config(tmp_path):
    made = manifests(*KAFKA)
    config = made["ConfigMap"]["data"]["config.yml"]
    (tmp_path / "config.yml").write_text(
        config.replace("/references/fraud.csv", reference(tmp_path)).replace(
            "kafka:9092", f"127.0.0.1:{free_port()}"
        )
    )
    (container,) = made["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    arguments = [re.sub("/(etc|var/lib)/driftwatch", str(tmp_path), word) for word in container["args"]]
    local = [word.replace("0.0.0.0", "127.0.0.1") for word in arguments]
    run(sys.executable, "-m", "driftwatch", *local, "--dry-run")


def test_the_service_monitor_finds_the_pods():
    made = manifests(*KAFKA)
    monitor, service, pod = (
        made["ServiceMonitor"]["spec"],
        made["Service"],
        made["StatefulSet"]["spec"]["template"],
    )
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert service["metadata"]["name"] == "shop-driftwatch"


def test_the_chart_ships_the_same_rules():
    shipped = [group for path in RULE_FILES for group in yaml.safe_load(path.read_text())["groups"]]
    assert manifests(*KAFKA)["PrometheusRule"]["spec"]["groups"] == shipped


def test_the_chart_adjusts_the_wait_and_the_runbook():
    settings = "--set=prometheusRule.shiftFor=25m,prometheusRule.runbookUrl=https://example.com/runbook"
    groups = manifests(*KAFKA, settings)["PrometheusRule"]["spec"]["groups"]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]
    adjusted = {rule["alert"] for rule in alerts if rule.get("for") == "25m"}
    assert adjusted == {"DriftwatchShareShifted", "DriftwatchSegmentShareShifted"}
    assert all(
        rule["annotations"]["runbook_url"].startswith("https://example.com/runbook#") for rule in alerts
    )


@pytest.mark.parametrize("change", ["url=redis://redis:6379/predictions", "group=null"])
def test_the_chart_refuses_replicas_that_would_each_read_everything(change):
    refusal = attempt("helm", "template", CHART, *KAFKA, f"--set=config.sources.predictions.{change}")
    assert refusal.returncode != 0
    assert "config.sources.predictions to be a kafka:// url with a group" in refusal.stderr


def with_values(folder, text):
    (folder / "values.yaml").write_text(text)
    return "--values", folder / "values.yaml"


def test_whole_numbers_and_quoted_names_in_the_values_stay_as_typed(tmp_path):
    values = """
        image: {tag: 20270104}
        podAnnotations: {build: 20270104}
        config:
          models: {fraud: {positive: "yes", label_retention: 20000000}}
          sources: {labels: {url: "kafka://127.0.0.1:1/labels", labels: true}}
    """
    made = manifests(*KAFKA, *with_values(tmp_path, values))
    pod = made["StatefulSet"]["spec"]["template"]
    assert pod["spec"]["containers"][0]["image"].endswith(":20270104")
    assert pod["metadata"]["annotations"]["build"] == "20270104"
    model = yaml.load(made["ConfigMap"]["data"]["config.yml"], yaml.BaseLoader)["models"]["fraud"]
    assert (model["positive"], model["label_retention"]) == ("yes", "20000000")


def test_a_config_given_as_text_reaches_the_daemon_as_typed(tmp_path):
    text = "models:\n  on: {positive: yes, classes: [007, 1.10]}\nhttp: {tls_cert: /tls/tls.crt}\n"
    (tmp_path / "config.yml").write_text(text)
    made = manifests(f"--set-file=configText={tmp_path / 'config.yml'}")
    assert made["ConfigMap"]["data"]["config.yml"] == text
    (container,) = made["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert (container["args"][0], container["livenessProbe"]["httpGet"]["scheme"]) == ("run", "HTTPS")


@pytest.mark.parametrize(
    ("values", "name"),
    [
        ("config: {models: {m: {positive: yes}}}", "config.models.m.positive"),
        ("config: {models: {m: {classes: [maybe, no]}}}", "config.models.m.classes.1"),
        ("config: {sources: {s: {model: on}}}", "config.sources.s.model"),
        ("image: {tag: 1.10}", "image.tag"),
        ("nodeSelector: {spot: no}", "nodeSelector.spot"),
    ],
)
def test_the_chart_refuses_what_helm_has_changed_beyond_recall(tmp_path, values, name):
    refusal = attempt("helm", "template", CHART, *with_values(tmp_path, values))
    assert refusal.returncode != 0
    assert re.search(f"{name}: Helm reads this as .* Put it in quotes", refusal.stderr)
