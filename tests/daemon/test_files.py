import gzip
import json
import os
import shutil
import subprocess
import time

import pytest

from tests.support.daemon import Daemon
from tests.support.following import logrotate
from tests.support.model import LAST_YEAR, STORM, append, csv_text, jsonl, records, write
from tests.support.servers import require, wait_for

ROWS = records(size=1000)


@pytest.fixture
def follow(reference):
    return lambda source, *options, **popen: Daemon(
        "run", source, "--reference", reference, *options, **popen
    )


def settles_at(daemon, count):
    """Reaches this many records, and reads none twice a little later."""
    daemon.wait_for_metric("records_total", count)
    time.sleep(0.7)
    assert (daemon.metrics()("records_total"), daemon.metrics()("records_dropped_total")) == (count, 0)


def age(*paths):
    for path in paths:
        os.utime(path, (time.time() - 10,) * 2)


def test_a_growing_file_from_before_it_exists_to_sigterm(follow, replay, tmp_path):
    log = tmp_path / "log.jsonl"
    with follow(log) as daemon:
        daemon.wait_for_metric("source_up", 0)
        assert daemon.get("/readyz")[0] == 200
        data = jsonl(ROWS + records(STORM))
        append(log, data[:30_001])  # ends within a line
        daemon.wait_for_metric("records_total", data[:30_001].count(b"\n"))
        assert daemon.metrics()("prevalence_ratio") is None
        append(log, data[30_001:])
        daemon.wait_for_metric("shift_detected", 1, class_="lost")
        reports, metrics = daemon.reports(), daemon.metrics()
        assert reports == replay(log).reports
        assert daemon.reports("limit=1") == reports[1:]
        assert daemon.reports("model=other") == []
        assert metrics("prevalence_ratio", class_="lost") == reports[1]["prevalence"]["lost"]
        assert (metrics("source_up"), metrics("records_dropped_total"), metrics("windows_total")) == (1, 0, 2)
        subprocess.run([require("promtool"), "check", "metrics"], input=metrics.text, text=True, check=True)
        assert daemon.stop() == 0
        logged = [json.loads(line)["message"] for line in daemon.log.splitlines()]
        assert (logged[-2], logged[-1]) == ("shift", "stopped")


def test_truncation(follow, tmp_path):
    log = write(tmp_path / "log.jsonl", ROWS[:5])
    with follow(log) as daemon:
        daemon.wait_for_metric("records_total", 5)
        write(log, ROWS[5:7])
        settles_at(daemon, 7)
        write(log, ROWS[7:50])  # now longer than what had been read
        settles_at(daemon, 50)


@pytest.mark.parametrize("pattern", ["log.jsonl", "log.jsonl*"])
def test_rotation_by_renaming_copying_and_compressing(follow, tmp_path, pattern):
    log = write(tmp_path / "log.jsonl", ROWS[:10])
    first, second = tmp_path / "log.jsonl.1", tmp_path / "log.jsonl.2"
    with follow(tmp_path / pattern) as daemon:
        daemon.wait_for_metric("records_total", 10)
        log.rename(first)
        write(log, ROWS[10:20])
        daemon.wait_for_metric("records_total", 20)
        append(first, ROWS[20:30])  # the writer had not reopened yet
        settles_at(daemon, 30)

        daemon.stop()
        append(log, ROWS[30:40])
        shutil.copy(log, second)
        write(log, ROWS[40:50])
        (zipped := tmp_path / "log.jsonl.1.gz").write_bytes(gzip.compress(first.read_bytes()))
        first.unlink()
        age(second, zipped)
        daemon.start()
        settles_at(daemon, 20)


def test_a_glob_takes_new_files_of_every_kind(follow, tmp_path):
    (tmp_path / "day1").mkdir()
    write(tmp_path / "day1" / "a.csv", ROWS[:100])
    with follow(tmp_path / "**" / "*") as daemon:
        daemon.wait_for_metric("records_total", 100)
        append(tmp_path / "day1" / "a.csv", csv_text(ROWS[100:200]).partition("\n")[2].encode())
        write(tmp_path / "b.parquet", ROWS[200:300])
        (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(jsonl(ROWS[300:400])))
        settles_at(daemon, 400)
        daemon.stop()
        append(tmp_path / "day1" / "a.csv", b"0.5,0.3,0.2\n")
        daemon.start()
        settles_at(daemon, 1)


def test_files_that_cover_the_same_hours_share_their_time_windows(follow, tmp_path):
    for worker in range(3):
        write(tmp_path / f"{worker}.jsonl", records(size=36_000, start=LAST_YEAR))
    with follow(tmp_path / "*.jsonl", "--window", "1h") as daemon:
        daemon.wait_for_metric("windows_total", 9)
        assert [report["records"] for report in daemon.reports()] == [3 * 3600] * 9
        assert daemon.metrics()("records_dropped_total") == 0


def test_standard_input_and_a_window_that_waits_too_long(follow):
    with follow("-", "--max-wait", "1s", stdin=subprocess.PIPE) as daemon:
        daemon.process.stdin.write(jsonl(ROWS[:50]) + b"garbage\n")
        daemon.process.stdin.flush()
        (report,) = wait_for(daemon.reports)
        assert report["records"] == 50
        daemon.wait_for_metric("records_dropped_total", 1, reason="invalid_json")
        assert "standard input, line 51" in daemon.log
        assert daemon.stop() == 0


def test_segments_are_capped_and_idle_ones_expire(follow, tmp_path):
    log = write(
        tmp_path / "log.jsonl", [row | {"region": f'"r\n{index % 5}'} for index, row in enumerate(ROWS)]
    )
    options = ["--segment-by", "region", "--max-segments", 3, "--window", 100, "--segment-expiry", "3s"]
    with follow(log, *options) as daemon:
        daemon.wait_for_metric("windows_total", 2, segment='"r\n2')
        assert daemon.metrics()("segment_overflow_records_total") == 400
        wait_for(lambda: len(daemon.metrics().select("windows_total")) == 1)
        assert daemon.metrics()("windows_total", segment="") == 10


def test_late_labels_from_a_file_fill_in_reports_and_score_the_methods(follow, tmp_path):
    rows = [row | {"id": f"r{index}"} for index, row in enumerate(records(STORM, 2000, labelled=True))]
    labels = [{"id": row["id"], "label": row.pop("label")} for row in rows]
    with follow(write(tmp_path / "log.jsonl", rows), "--labels", tmp_path / "labels.csv") as daemon:
        daemon.wait_for_metric("windows_total", 2)
        daemon.stop()
        write(tmp_path / "labels.csv", labels[:1500])
        daemon.start()
        daemon.wait_for_metric("labels_total", 1500, outcome="matched")
        lost = sum(each["label"] == "lost" for each in labels[:1000]) / 1000
        wait_for(lambda: daemon.reports()[0]["actual"])
        assert [each["actual"] and each["actual"]["lost"] for each in daemon.reports()] == [lost, None]
        error = {
            each.labels["method"]: each.value for each in daemon.metrics().select("estimate_error_ratio")
        }
        assert error["quantifier"] < min(error["mlpe"], error["mean_posterior"])


def test_a_change_in_confidence_is_a_change_point(follow, tmp_path):
    log = write(tmp_path / "log.jsonl", records(size=20_000))
    with follow(log) as daemon:
        daemon.wait_for_metric("windows_total", 20)
        assert daemon.metrics()("change_points_total") == 0
        append(log, [{"proba": [0.5, 0.3, 0.2]}] * 3000)
        daemon.wait_for_metric("windows_total", 23)
        assert daemon.metrics()("change_points_total", signal="confidence") >= 1
        assert daemon.metrics()("misfit_detected") == 1


@pytest.mark.parametrize("hole", [100, 40 * 2**20])
def test_nul_bytes_after_copytruncate_are_skipped(follow, replay, tmp_path, hole):
    log = tmp_path / "log.jsonl"
    with log.open("wb", buffering=0) as writer, follow(log) as daemon:
        writer.write(jsonl(ROWS[:10]))
        daemon.wait_for_metric("records_total", 10)
        os.truncate(log, 0)
        writer.seek(hole)  # a writer that does not append goes on where it was
        writer.write(jsonl(ROWS[10:20]))
        daemon.wait_for_metric("records_total", 20)
        writer.write(b"\0" * 50 + jsonl(ROWS[20:30]) + b"\0" * 50 + jsonl(ROWS[30:40]))
        settles_at(daemon, 40)
    assert [report["records"] for report in replay(log).reports] == [30]


def test_a_csv_log_keeps_its_header_through_rotation(follow, replay, tmp_path):
    header, *lines = csv_text(ROWS + records(STORM), ";").encode().splitlines(keepends=True)
    log = tmp_path / "log.csv"
    append(log, b"".join([header, *lines[:100]]))
    with follow(log, "--state-dir", tmp_path / "state") as daemon:
        daemon.wait_for_metric("records_total", 100)
        logrotate(log, "copytruncate")
        append(log, b"".join(lines[100:200]))
        settles_at(daemon, 200)
        daemon.stop()
        for first, how in ((200, "copytruncate"), (300, "rename")):
            logrotate(log, how)
            append(log, b"".join(lines[first : first + 100]))
        daemon.start()
        daemon.wait_for_metric("records_total", 200)
        append(log, b"".join(lines[400:1000]))
        daemon.wait_for_metric("records_total", 800)
        logrotate(log)
        append(log, csv_text([dict(reversed(row.items())) for row in records(STORM)], ";").encode())
        settles_at(daemon, 1800)
        assert daemon.reports() == replay(write(tmp_path / "whole.csv", ROWS + records(STORM))).reports


def test_json_as_python_dumps_it_is_read_as_replay_reads_it(follow, replay, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(ROWS))  # with no final newline
    (tmp_path / "b.json").write_text(json.dumps(records(STORM), indent=2))
    age(tmp_path / "a.json", tmp_path / "b.json")  # or the second is read while the first may still grow
    with follow(tmp_path / "*.json") as daemon:
        settles_at(daemon, 2000)
        assert daemon.metrics()("source_lag_records") == 0
        assert daemon.reports() == replay([tmp_path / "a.json", tmp_path / "b.json"]).reports


def test_utf_16_is_refused_as_replay_refuses_it(follow, replay, tmp_path):
    (log := tmp_path / "log.jsonl").write_text(jsonl(ROWS).decode(), "utf-16")
    assert "save it as UTF-8" in replay(log).refusal
    with follow(log) as daemon:
        wait_for(lambda: "save it as UTF-8" in daemon.log)
        daemon.wait_for_metric("source_up", 0)


def test_an_edited_pattern_reads_only_what_is_new(follow, tmp_path):
    def run(pattern, new):
        with follow(tmp_path / pattern, "--state-dir", tmp_path / "state") as daemon:
            settles_at(daemon, new)
            assert daemon.metrics()("source_lost_records_total") == 0
            daemon.stop()

    first, second = write(tmp_path / "a.jsonl", ROWS[:300]), write(tmp_path / "b.jsonl", ROWS[300:500])
    run("a.jsonl", 300)
    append(first, ROWS[500:550])
    run("*.jsonl", 250)
    append(first, ROWS[550:560])
    append(second, ROWS[560:600])
    run("a.jsonl", 10)
