"""Time windows in the daemon, with several sources and the wall clock."""

import time
from collections import Counter
from datetime import datetime

import pytest

from tests.support.daemon import Daemon
from tests.support.model import LAST_YEAR, USUAL, append, jsonl, records, write
from tests.support.servers import wait_for


def dated(times, **fields):
    rows = records(USUAL, len(times) + 10, **fields)
    return [row | {"timestamp": each} for row, each in zip(rows, times, strict=False)]


def sizes(daemon, late=False):
    return [report["records"] for report in daemon.reports("segment=&limit=10000") if report["late"] == late]


@pytest.fixture
def configured(tmp_path, reference):
    def daemon(sources, **model):
        settings = {"models": {"m": {"reference": str(reference), **model}}, "sources": sources}
        (tmp_path / "config.yml").write_bytes(jsonl([settings]))
        return Daemon("run", "--config", tmp_path / "config.yml")

    return daemon


def test_posts_of_today_do_not_close_the_windows_of_a_backlog(tmp_path, configured):
    backlog = write(tmp_path / "log.jsonl", dated([LAST_YEAR + each * 0.36 for each in range(200_000)]))
    with configured({"log": {"url": str(backlog)}, "web": {"url": "http"}}, window="1h") as daemon:
        while daemon.metrics()("source_behind", source="log"):
            daemon.post("/v1/predictions", dated([time.time()] * 20))
        wait_for(lambda: len(sizes(daemon)) >= 19)
        assert sizes(daemon)[:19] == [10_000] * 19
        assert daemon.metrics()("late_records_total") == 0


@pytest.mark.parametrize("start", [LAST_YEAR, None], ids=["history", "today"])
def test_times_ahead_of_the_wall_clock_close_nothing(start, configured):
    start = start or time.time() // 86400 * 86400
    with configured({"web": {"url": "http"}}, window="1d", max_wait="3s") as daemon:
        ahead = dated([time.time() + 3 * 86400] * 400)
        daemon.post("/v1/predictions", dated([start] * 300) + ahead + dated([start] * 300))
        wait_for(lambda: sizes(daemon, late=True))
        assert (sizes(daemon), sizes(daemon, late=True)) == ([600], [400])


def test_a_stream_whose_clock_is_all_ahead_is_still_monitored(configured):
    with configured({"web": {"url": "http"}}, window="1h", max_wait="1s") as daemon:
        daemon.post("/v1/predictions", dated([time.time() + 5 * 3600] * 200))
        assert wait_for(lambda: sizes(daemon)) == [200]


def test_a_record_years_ahead_of_the_wall_clock_is_a_counted_drop(configured):
    with configured({"web": {"url": "http"}}, window="1h") as daemon:
        daemon.post("/v1/predictions", dated(["2099-01-01T00:00:00Z", LAST_YEAR]))
        daemon.wait_for_metric("records_dropped_total", 1, reason="future_timestamp")
        assert daemon.metrics()("records_total") == 1


def test_a_slow_file_holds_windows_open_and_a_finished_one_lets_them_go(tmp_path, configured):
    fast, slow = (write(tmp_path / f"{name}.jsonl", dated(range(LAST_YEAR, LAST_YEAR + 30))) for name in "ab")
    with configured({"logs": {"url": str(tmp_path / "*.jsonl")}}, window="1m") as daemon:
        daemon.wait_for_metric("records_total", 60)
        append(fast, dated(range(LAST_YEAR + 30, LAST_YEAR + 330)))
        daemon.wait_for_metric("records_total", 360)
        append(slow, dated(range(LAST_YEAR + 30, LAST_YEAR + 150)))
        wait_for(lambda: len(sizes(daemon)) == 5)
        assert sizes(daemon) == [120, 120, 90, 60, 60]


def test_late_records_are_reported_and_counted_but_move_no_gauge(configured):
    with configured({"web": {"url": "http"}}, window="1m", max_wait="2s") as daemon:
        daemon.post("/v1/predictions", dated([LAST_YEAR + each / 5 for each in range(900)]))
        wait_for(lambda: len(sizes(daemon)) == 3)
        before = daemon.metrics().select("prevalence_ratio")
        daemon.post("/v1/predictions", records([0, 0, 1], 100, start=LAST_YEAR, step=0))
        assert wait_for(lambda: sizes(daemon, late=True)) == [100]
        metrics = daemon.metrics()
    assert (metrics("late_records_total"), metrics("records_dropped_total")) == (100, 0)
    assert (metrics.select("prevalence_ratio"), metrics("shift_detected")) == (before, 0)


def test_live_windows_close_while_one_source_is_a_year_behind(tmp_path, configured):
    stuck = write(tmp_path / "stuck.jsonl", dated([LAST_YEAR] * 10))
    with configured({"log": {"url": str(stuck)}, "web": {"url": "http"}}, window="1s") as daemon:

        def windows_of_today():
            append(stuck, dated([LAST_YEAR]))
            daemon.post("/v1/predictions", dated([time.time()] * 50))
            ends = [report["end"] for report in daemon.reports() if not report["late"]]
            return Counter(datetime.fromisoformat(end).timestamp() > LAST_YEAR for end in ends)[True]

        wait_for(lambda: windows_of_today() >= 3)


@pytest.mark.parametrize("padding", [0], ids=["labels read faster"])
def test_labels_and_records_keep_pace_through_a_backlog(padding, tmp_path, configured):
    rows = [row | {"id": index} for index, row in enumerate(records(USUAL, 1000, labelled=True) * 400)]
    labels = [{"id": row["id"], "label": row.pop("label"), "note": "x" * padding} for row in rows]
    sources = {
        "log": {"url": str(write(tmp_path / "log.jsonl", rows))},
        "truth": {"url": str(write(tmp_path / "labels.jsonl", labels)), "labels": True},
    }
    with configured(sources, window=10_000, label_retention=200_000) as daemon:
        daemon.wait_for_metric("labelled_windows_total", 40)
