"""What Slack and PagerDuty are sent, and what links an alert gets."""

import json
from urllib.request import Request, urlopen

import pytest

from tests.deploy.stack import routing_to, webhook
from tests.support.daemon import Daemon
from tests.support.model import jsonl, records
from tests.support.prometheus import Alertmanager
from tests.support.servers import wait_for

TEXT = {
    "summary": "m: up. Carried by <!channel>.",
    "page_url": "http://a/#model=m",
    "runbook_url": "http://a/r#s",
}


@pytest.mark.parametrize(
    ("receiver", "read", "expected"),
    [
        (
            {"kind": "slack_configs", "key": "api_url"},
            lambda sent: sent["attachments"][0]["text"],
            "m: up. Carried by &lt;!channel&gt;.\n<http://a/#model=m|Page> <http://a/r#s|Runbook>\n",
        ),
        (
            {
                "kind": "pagerduty_configs",
                "routing_key": "k",
                "details": {"text": '{{ template "driftwatch.text" . }}'},
            },
            lambda sent: [
                sent["payload"]["summary"],
                sent["client_url"],
                sent["payload"]["custom_details"]["text"],
            ],
            [
                TEXT["summary"],
                TEXT["page_url"],
                f"{TEXT['summary']}\n\nPage: http://a/#model=m\nRunbook: http://a/r#s\n",
            ],
        ),
    ],
    ids=["Slack", "PagerDuty"],
)
def test_a_receiver_gets_the_text_and_the_links(receiver, read, expected):
    alert = {"labels": {"alertname": "DriftwatchShareShifted", "severity": "critical"}, "annotations": TEXT}
    with webhook() as (url, received), Alertmanager(routing_to(url, **receiver)) as alertmanager:
        body, headers = json.dumps([alert]).encode(), {"Content-Type": "application/json"}
        urlopen(Request(f"{alertmanager.url}/api/v2/alerts", body, headers)).close()
        assert read(wait_for(lambda: received)[0]) == expected


def test_the_daemon_says_where_its_page_is_and_which_segments_are_quiet(reference):
    options = "--segment-by", "arm", "--public-url", "https://example.com/watch/"
    with Daemon("run", "http", "--reference", reference, *options) as daemon:

        def quiet_after(**sizes):
            total = (daemon.metrics()("records_total") or 0) + sum(sizes.values())
            rows = [row for arm, size in sizes.items() for row in records([1, 0, 0], size, arm=arm)]
            assert daemon.post("/v1/predictions", jsonl(rows))[0] == 200
            daemon.wait_for_metric("records_total", total)
            return [each.labels["segment"] for each in daemon.metrics().select("segment_quiet") if each.value]

        for _ in range(3):
            assert quiet_after(main=900, canary=100, rare=1) == []
        assert quiet_after(main=1000) == []
        assert quiet_after(main=1000) == ["canary"]
        assert quiet_after(canary=100) == []
        # It has now shown that it comes in batches.
        assert quiet_after(main=3000) == []
        assert quiet_after(main=2000) == ["canary"]

        assert daemon.metrics()("page_info", url="https://example.com/watch") == 1
        assert [daemon.get(f"/docs/{name}")[0] for name in ("kafka.md", "none.md")] == [200, 404]
