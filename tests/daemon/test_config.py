import json
import re

import pytest
import yaml

from driftwatch.config.daemon import Config
from tests.support.daemon import Daemon
from tests.support.model import STORM, append, jsonl, records, reference_rows, scores, write
from tests.support.servers import ROOT, wait_for

MODEL = "models: {a: {reference: r.csv}}\n"
SOURCE = "sources: {s: {url: s.jsonl}}\n"


@pytest.fixture
def dry_run(driftwatch, tmp_path):
    write(tmp_path / "r.csv", reference_rows())

    def run(text):
        (tmp_path / "config.yml").write_bytes(text.encode())
        return driftwatch("run", "--config", tmp_path / "config.yml", "--dry-run")

    return run


@pytest.mark.parametrize("example", sorted((ROOT / "config").glob("*.yml")), ids=lambda path: path.name)
def test_each_example_loads(dry_run, example, tmp_path, monkeypatch, certificates):
    text = example.read_text()
    for name in re.findall(r"reference: (\S+)", text):
        write(tmp_path / name, reference_rows(region="eu"))
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "value")
    for name in re.findall(r"\$\{file:(\S+)\}|(\S+\.pem)", text):
        (tmp_path / "".join(name)).write_bytes(certificates[1].read_bytes())
    assert dry_run(text).out.startswith("All is well")


def test_the_schema_is_current():
    assert json.loads((ROOT / "config" / "schema.json").read_text()) == Config.model_json_schema(), (
        "make schema"
    )


def test_a_config_as_windows_saves_it_with_class_names_that_look_like_other_things(dry_run, tmp_path):
    write(tmp_path / "odd.csv", reference_rows(classes=["no", "007", "null"]))
    lines = [
        "\ufeffmodels:",
        " 1:",
        "  reference: odd.csv",
        "  max-wait: 5m",
        "  baseline: {no: .5, 007: .3, null: .2}",
    ]
    text = "\r\n".join([*lines, ""])
    assert dry_run(text + SOURCE).code == 0


def test_options_of_other_kinds_may_be_left_empty(dry_run):
    assert dry_run(MODEL + "sources: {s: {url: s.jsonl, group: null, kafka: {}, password: ''}}").code == 0


BOMB = "".join(
    f"k{level}: &k{level} [{', '.join([f'*k{level - 1}' if level else 'x'] * 9)}]\n" for level in range(12)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected the keys models and sources"),
        (MODEL, "sources: is required"),
        (
            SOURCE + "models: {a: {reference: r.csv, windw: 5}}",
            "models.a: unknown key 'windw' (did you mean 'window'?)",
        ),
        (
            SOURCE + "models: {a: {reference: r.csv, max_wait: soon}}",
            "models.a.max_wait: 'soon' is not a duration",
        ),
        (SOURCE + MODEL + MODEL, "line 3: the key 'models' is given twice"),
        (SOURCE + "models:\n\ta: 1", "line 3"),
        (MODEL + "sources: {s: {url: x, model: aa}}", "no model 'aa' (did you mean 'a'?)"),
        (MODEL + "sources: {s: {url: 'kafak://h:1/t'}}", "did you mean 'kafka'"),
        (MODEL + "sources: {s: {url: '${NOT_SET}'}}", "the environment variable NOT_SET is not set"),
        (MODEL + "sources: {s: {url: 'redis://:hunter2@h:1'}}", "write it as redis://HOST:PORT/STREAM"),
        (
            MODEL + "sources: {s: {url: 'kafka://127.0.0.1:1/t', kafka: {sasl.pasword: hunter2}}}",
            "sasl.pasword",
        ),
        (MODEL + "sources: {s: {url: x, group: g}}", "sources.s: group applies only to a kafka:// source"),
        (MODEL + "sources: {s: {url: 'kafka://h/t', ca-file: c}}", "ca_file applies only to a redis://"),
        (MODEL + "sources: {s: {url: 'kafka://h/t', grop: g}}", "sources.s: unknown key 'grop' (did you"),
        (MODEL + "sources: {s: {url: 'kafka://h'}}", "sources.s.url: write it as kafka://"),
        (MODEL + "sources: {s: {model: a}}", "sources.s.url: is required"),
        (BOMB, "with aliases expanded"),
        ("a: " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_key_and_no_secret(dry_run, text, cause):
    refusal = dry_run(text).refusal
    assert cause in refusal
    assert "hunter2" not in refusal


def test_routing_and_reloading(reference, tmp_path):
    config, log = tmp_path / "config.yml", tmp_path / "log.jsonl"

    def configure(**models):
        models = {name: {"reference": str(reference), **settings} for name, settings in models.items()}
        config.write_text(yaml.safe_dump({"models": models, "sources": {"log": {"url": "log.jsonl"}}}))

    nested = {"fields": {"proba": "out.scores"}}
    configure(a={}, b=nested)
    storm = [{"model": "b", "out": {"scores": scores(row)}} for row in records(STORM, 1500)]
    append(log, records(size=1500, model="a") + storm + records(size=10, model="c") + records(size=10))
    append(log, b"[]\n\xff\n" + jsonl([{"model": "a", "proba": "junk"}]))
    with Daemon("run", "--config", config) as daemon:
        daemon.wait_for_metric("shift_detected", 1, model="b", class_="lost")
        metrics = daemon.metrics()
        assert metrics("shift_detected", model="a") == 0
        assert [metrics("records_dropped_total", model=name) for name in ("a", "b", "")] == [1, 0, 21]

        config.write_text("models: [")
        daemon.reload()
        daemon.wait_for_metric("config_last_reload_successful", 0)
        append(log, storm[:100])
        daemon.wait_for_metric("records_total", 1600, model="b")

        configure(b=nested | {"tolerance": 0.5}, c={})
        daemon.reload()
        daemon.wait_for_metric("config_last_reload_successful", 1)
        assert 'model="a"' not in daemon.metrics().text
        append(log, storm[:400] + records(model="c"))
        wait_for(lambda: daemon.reports("model=c"))
        assert [(each["records"], each["shifted"]) for each in daemon.reports("model=b")] == [
            (1000, ["ok", "lost"]),
            (1000, []),
        ]


def test_a_new_reference_starts_fresh_evidence_and_keeps_the_open_window(tmp_path):
    reference, log = (
        write(tmp_path / "r.csv", reference_rows()),
        write(tmp_path / "s.jsonl", records(STORM, 1500)),
    )
    with Daemon("run", log, "--reference", reference) as daemon:
        daemon.wait_for_metric("shift_detected", 2)
        write(reference, reference_rows(STORM))
        daemon.reload()
        daemon.wait_for_metric("shift_detected", None)
        append(log, records(STORM, 500))
        daemon.wait_for_metric("windows_total", 2)
        assert daemon.metrics()("shift_detected") == 0


def test_a_reload_notices_times_or_segments_that_are_added_to_the_reference(tmp_path):
    def fingerprint():
        return daemon.metrics().select("reference_info")[0].labels["fingerprint"]

    reference = write(tmp_path / "reference.csv", reference_rows())
    with Daemon("run", "http", "--reference", reference, "--segment-by", "region") as daemon:
        seen = [fingerprint()]
        for added in ({"start": 0}, {"start": 0, "region": "eu"}):
            write(reference, reference_rows(**added))
            daemon.reload()
            seen.append(wait_for(lambda: fingerprint() not in seen and fingerprint()))
    assert len(set(seen)) == 3
