"""Records that were late or lost are not judged, so many of them leave nothing green."""

import json
import time

from tests.support.daemon import Daemon
from tests.support.model import jsonl, records
from tests.support.redis_server import RedisServer
from tests.support.servers import wait_for


def doubts(daemon):
    """By segment, what keeps it from being green."""
    streams = json.loads(daemon.get("/api/status")[1])["streams"]
    return {each["segment"]: each["brief"] for each in streams if each["states"] != ["No shift"]}


def test_much_lateness_is_unknown_where_it_is_until_windows_close_without_it(reference):
    an_hour_ago = 60 * (time.time() // 60 - 60)

    def send(minute, late_in=None):
        start = an_hour_ago + 60 * minute
        rows = records(size=3000, start=start, step=0.02, region="big")
        rows += records(size=200, start=start, step=0.3, region="small")
        rows.sort(key=lambda row: row["timestamp"])
        for at, row in enumerate(each for each in rows if each["region"] == late_in):
            row["timestamp"] -= 3600 * (at % 4 == 0)
        daemon.post("/v1/predictions", rows)
        wait_for(lambda: sum(not each["late"] for each in daemon.reports("segment=")) == minute)

    with Daemon(
        "run", "http", "--reference", reference, "--window", "1m", "--segment-by", "region"
    ) as daemon:
        send(0)
        for minutes, late_in, unknown in (
            (range(1, 4), "small", {"small"}),
            (range(4, 8), "big", {"", "big"}),
            (range(8, 12), None, set()),
        ):
            for minute in minutes:
                send(minute, late_in)
            wait_for(lambda unknown=unknown: doubts(daemon).keys() == unknown)
            assert all("of recent records came too late" in each for each in doubts(daemon).values())


def test_records_that_are_trimmed_unread_are_unknown_until_a_window_has_none(reference):
    with RedisServer() as server, Daemon("run", server.url, "--reference", reference) as daemon:
        server.add([jsonl(records())])
        wait_for(lambda: not doubts(daemon))
        with server.client.pipeline() as at_once:
            for row in records(size=1100):
                at_once.xadd("predictions", {"data": json.dumps(row)}, maxlen=100, approximate=False)
            at_once.execute()
        assert "of recent records were deleted from" in wait_for(lambda: doubts(daemon))[""]
        server.add([jsonl(records(size=1900))])
        wait_for(lambda: not doubts(daemon))
