"""Time windows in the daemon, with several sources and the wall clock."""

import os
import time
from collections import Counter
from datetime import datetime

import pytest

from tests.support.daemon import Daemon
from tests.support.model import CLASSES, LAST_YEAR, USUAL, append, jsonl, messages, records, scores, write
from tests.support.redis_server import RedisServer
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


def test_late_records_are_counted_long_before_their_report(configured):
    with configured({"web": {"url": "http"}}, window="1h") as daemon:
        daemon.post("/v1/predictions", dated([*range(LAST_YEAR, LAST_YEAR + 9000, 3), *[LAST_YEAR] * 20]))
        daemon.wait_for_metric("late_records_total", 20)
        assert sizes(daemon, late=True) == []


def test_records_that_vote_a_clock_back_into_their_own_windows_are_not_counted_as_late(configured):
    times = [LAST_YEAR + each / 5 + 86_400 * (1000 <= each < 1400) for each in range(3000)]
    with configured({"web": {"url": "http"}}, window="1m", max_wait="1s") as daemon:
        daemon.post("/v1/predictions", dated(times))
        wait_for(lambda: sum(sizes(daemon)) == 3000)
        assert daemon.metrics()("late_records_total") == 0


def test_live_windows_close_while_one_source_is_a_year_behind(tmp_path, configured):
    stuck = write(tmp_path / "stuck.jsonl", dated([LAST_YEAR] * 10))
    with configured({"log": {"url": str(stuck)}, "web": {"url": "http"}}, window="1s") as daemon:

        def windows_of_today():
            append(stuck, dated([LAST_YEAR]))
            daemon.post("/v1/predictions", dated([time.time()] * 50))
            ends = [report["end"] for report in daemon.reports() if not report["late"]]
            return Counter(datetime.fromisoformat(end).timestamp() > LAST_YEAR for end in ends)[True]

        wait_for(lambda: windows_of_today() >= 3)


def test_a_backlog_that_is_slow_to_read_keeps_its_windows_beside_a_fast_one_and_posts(tmp_path, configured):
    times = [LAST_YEAR + each * 0.36 for each in range(400_000)]  # more than is let wait for a slow source
    fast = write(tmp_path / "fast.parquet", dated(times))
    slow = write(tmp_path / "slow.jsonl", dated(times[::20], padding=" " * 4000))
    sources = {"fast": {"url": str(fast)}, "slow": {"url": str(slow)}, "web": {"url": "http"}}
    with configured(sources, window="1h") as daemon:
        while daemon.metrics()("source_behind"):
            daemon.post("/v1/predictions", dated([time.time()] * 20))
        wait_for(lambda: len(sizes(daemon)) >= 39)
        assert sizes(daemon)[:39] == [10_500] * 39
        assert (daemon.metrics()("late_records_total"), daemon.metrics()("records_dropped_total")) == (0, 0)


@pytest.mark.parametrize("files", [12, 48], ids=["large", "small"])
def test_a_backlog_of_many_files_is_reported_in_order_whichever_was_written_first(
    files, tmp_path, configured
):
    """Their first chunks alone hold more windows than may be open."""
    for part in reversed(range(files)):
        times = [LAST_YEAR + 4800 // files * part + each / 4 for each in range(19_200 // files)]
        os.utime(write(tmp_path / f"{part}.log", dated(times)), (LAST_YEAR - part,) * 2)
    with configured({"logs": {"url": str(tmp_path / "*.log")}}, window="1s") as daemon:
        wait_for(lambda: (daemon.metrics()("windows_total") or 0) >= 4000)
        reports = daemon.reports("limit=10000")[:4000]
    starts = [datetime.fromisoformat(each["start"]).timestamp() - LAST_YEAR for each in reports]
    assert (starts, {each["records"] for each in reports}) == (list(range(4000)), {4})


@pytest.mark.parametrize("kind", ["labels read faster", "records read faster", "labels of others too"])
def test_labels_and_records_keep_pace_through_a_backlog(kind, tmp_path, configured):
    """Both are in several files, and are far more than may wait."""
    rows = records(USUAL, 1000, labelled=True) * 40
    slow = {"note": " " * 150}
    for part in range(4):
        ids = range(40_000 * part, 40_000 * (part + 1))
        log = [{"id": at, "proba": scores(row)} for at, row in zip(ids, rows, strict=True)]
        labels = [{"id": at, "label": row["label"]} for at, row in zip(ids, rows, strict=True)]
        if kind == "labels of others too":
            labels = [each for label in labels for each in (label, label | {"id": -1 - label["id"]})]
        note = slow if kind == "records read faster" else {"note": " " * 100}
        write(tmp_path / f"labels-{part}.jsonl", [each | note for each in labels])
        write(tmp_path / f"log-{part}.jsonl", [each | ({} if note is slow else slow) for each in log])
    sources = {
        "log": {"url": str(tmp_path / "log-*")},
        "truth": {"url": str(tmp_path / "labels-*"), "labels": True},
    }
    with configured(sources, window=4000, label_retention=60_000, classes=CLASSES) as daemon:
        daemon.wait_for_metric("labelled_windows_total", 40)


def test_windows_wait_for_a_redis_that_cannot_be_read(configured):
    def send(first, last):
        rows = dated([LAST_YEAR + each / 5 for each in range(5 * first, 5 * last)])
        server.add(messages(rows))
        daemon.post("/v1/predictions", rows)

    with RedisServer() as server:
        server.client.execute_command("ACL SETUSER watcher on >secret ~* +@all")
        sources = {"redis": {"url": server.url.replace("//", "//watcher:secret@")}, "web": {"url": "http"}}
        with configured(sources, window="1m") as daemon:
            send(0, 30)
            daemon.wait_for_metric("records_total", 300)
            server.client.execute_command("ACL SETUSER watcher -@all")
            daemon.wait_for_metric("source_up", 0, source="redis")
            send(30, 200)
            time.sleep(6)  # after which a partition that is merely idle holds nothing open
            server.client.execute_command("ACL SETUSER watcher +@all")
            wait_for(lambda: len(sizes(daemon)) == 3)
            assert sizes(daemon) == [600] * 3
