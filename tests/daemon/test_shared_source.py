"""One source feeding several models, as multi-label scores need."""

import time

import pytest
import yaml

from tests.support.daemon import Daemon
from tests.support.model import append, draw, jsonl, write
from tests.support.servers import wait_for

SHARES = {"spam": 0.3, "abuse": 0.1}


def scored(size, seed):
    rows = [{"id": index} for index in range(size)]
    for offset, (name, share) in enumerate(SHARES.items()):
        posteriors, labels = draw([1 - share, share], size, seed + offset, separation=3)
        for row, score, label in zip(rows, posteriors[:, 1].tolist(), labels.tolist(), strict=True):
            row |= {f"{name}_score": score, f"is_{name}": label}
    return rows


@pytest.fixture
def config(tmp_path):
    write(tmp_path / "reference.csv", scored(2000, 0))
    models = {
        name: {"reference": "reference.csv", "fields": {"score": f"{name}_score", "label": f"is_{name}"}}
        for name in SHARES
    }

    def with_sources(**sources):
        text = yaml.safe_dump({"models": models, "sources": sources}, sort_keys=False)
        (tmp_path / "config.yml").write_text(text)
        return ["run", "--config", tmp_path / "config.yml"]

    return with_sources


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
def test_each_model_reads_every_record_once_however_the_source_is_written(config, tmp_path, name):
    log = write(tmp_path / name, scored(1000, 10))
    with Daemon(*config(a={"url": name, "model": "spam"}, b={"url": name, "model": "abuse"})) as daemon:
        for model, share in SHARES.items():
            daemon.wait_for_metric("windows_total", 1, model=model)
            estimate = daemon.metrics()("prevalence_ratio", model=model, class_="1")
            assert estimate == pytest.approx(share, abs=0.02)
        assert daemon.stop() == 0
        config(both={"url": name, "model": list(SHARES)})
        append(log, b"{broken\n")
        daemon.start()
        for model in SHARES:
            daemon.wait_for_metric("records_dropped_total", 1, model=model)
        assert daemon.metrics()("records_total") == 0


def test_a_post_counts_its_records_once_and_a_label_names_its_model(config):
    rows = [{key: row[key] for key in ("id", "spam_score", "abuse_score")} for row in scored(1000, 10)]
    with Daemon(*config(posts={"url": "http", "model": list(SHARES)})) as daemon:
        assert daemon.post("/v1/predictions", jsonl(rows)) == (200, {"accepted": 1000, "dropped": 0})
        _, answer = daemon.post("/v1/predictions", {"spam_score": 0.5})
        assert (answer["accepted"], answer["dropped"]) == (0, 1)
        daemon.wait_for_metric("records_total", 1001, model="spam")
        assert daemon.post("/v1/labels", {"id": 1, "label": 1})[1]["dropped"] == 1
        assert daemon.post("/v1/labels?model=abuse", {"id": 1, "label": 1})[1]["accepted"] == 1
        daemon.wait_for_metric("labels_total", 1, model="abuse", outcome="matched")
        assert daemon.metrics()("labels_total", model="spam") == 0


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"model": "spam"}, "b has the same url as a, so each must name another model"),
        ({}, "b has the same url as a, so each must name another model"),
        ({"model": "abuse", "group": "other"}, "only their model may differ"),
        ({"model": ["abuse", "spma"]}, "there is no model 'spma'"),
    ],
)
def test_what_would_count_records_twice_is_refused(driftwatch, config, second, cause):
    url = {"url": "kafka://127.0.0.1:1/topic"}
    assert cause in driftwatch(*config(a=url | {"model": "spam"}, b=url | second), "--dry-run").refusal


OVERLAPS = [
    ("logs/*.jsonl", "logs/eu.jsonl"),
    ("logs/**/*.jsonl", "logs/eu/day-*.jsonl"),
    ("s3://bucket/logs", "s3://bucket/logs/eu/*.parquet"),
    ("kafka://127.0.0.1:1/eu,us", "kafka://127.0.0.1:2,127.0.0.1:1/us"),
    ("kafka://127.0.0.1:1/^scores-.*", "kafka://127.0.0.1:1/scores-eu"),
]


@pytest.mark.parametrize(("wide", "narrow"), OVERLAPS)
def test_a_source_that_takes_in_another_of_its_model_is_refused(driftwatch, config, wide, narrow):
    sources = config(narrow={"url": narrow, "model": "spam"}, wide={"url": wide})
    assert "would count twice" in driftwatch(*sources, "--dry-run").refusal


def test_sources_may_overlap_where_no_record_counts_twice(config, tmp_path):
    write(tmp_path / "eu.jsonl", scored(100, 1))
    write(tmp_path / "us.jsonl", scored(200, 5))
    sources = config(
        everywhere={"url": "*.jsonl", "model": "spam"},
        eu={"url": "eu.jsonl", "model": "abuse"},
        us={"url": "us*.jsonl", "model": "abuse"},
    )
    with Daemon(*sources) as daemon:
        for model in SHARES:
            daemon.wait_for_metric("records_total", 300, model=model)


@pytest.mark.parametrize(("topics", "cause"), [("^(", "topic pattern is not valid"), (",", "names no topic")])
def test_a_kafka_url_must_name_topics(driftwatch, config, topics, cause):
    assert cause in driftwatch(*config(a={"url": f"kafka://127.0.0.1:1/{topics}"}), "--dry-run").refusal


def count_settles_at(daemon, records):
    """Every source has looked at its files since the last of them was read."""
    wait_for(lambda: daemon.metrics()("records_total", model="spam") >= records)
    daemon.wait_for_metric("source_lag_records", 0)
    time.sleep(0.5)
    assert daemon.metrics()("records_total", model="spam") == records


def test_a_file_that_two_sources_reach_counts_once(config, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    write(logs / "a.csv", scored(100, 1))
    (logs / "a-link").symlink_to(write(logs / "b.csv", scored(200, 3)))
    (logs / "a-hard-link").hardlink_to(write(logs / "c.csv", scored(400, 5)))
    sources = {
        name: {"url": url, "model": list(SHARES)}
        for name, url in [("by_name", "logs/a*"), ("by_kind", "logs/*.csv")]
    }
    with Daemon(*config(**sources)) as daemon:
        count_settles_at(daemon, 700)
        later = write(logs / "another.jsonl", scored(50, 7))
        count_settles_at(daemon, 750)
        later = later.rename(logs / "renamed.csv")
        write(logs / "again.csv", scored(10, 9))
        count_settles_at(daemon, 760)
        assert daemon.metrics()("source_up") == 2
        config(by_kind=sources["by_kind"])
        daemon.reload()
        daemon.wait_for_metric("source_up", 1)
        append(later, scored(20, 11)[:1])
        count_settles_at(daemon, 761)
        assert daemon.metrics()("source_lost_records_total") == 0


def test_a_source_is_down_if_it_must_leave_a_file_to_one_that_feeds_fewer_models(config, tmp_path):
    log, eu = write(tmp_path / "eu.jsonl", scored(100, 1)), {"url": "eu.jsonl", "model": "spam"}
    (tmp_path / "link").symlink_to(log)
    with Daemon(*config(eu=eu, other={"url": "link", "model": "abuse"})) as daemon:
        daemon.wait_for_metric("records_total", 200)
        config(eu=eu, other={"url": "link", "model": list(SHARES)})
        daemon.reload()
        wait_for(lambda: "link is read by the source eu" in daemon.get("/api/status")[1])
        assert daemon.metrics()("source_up", source="other") == 0
        append(log, scored(50, 3))
        count_settles_at(daemon, 150)
