"""A fraud model from its first canary to its second reference, through the real servers."""

import re
import time
from itertools import count
from urllib.request import urlopen

import numpy as np
import yaml
from scipy.special import expit, logit

from tests.deploy.stack import impatient_rules, routing_to, webhook
from tests.support.daemon import Daemon
from tests.support.model import append, write
from tests.support.prometheus import Alertmanager, Prometheus
from tests.support.servers import wait_for

WINDOW, USUAL, RISEN = 1000, 0.02, 0.2
COUNTRIES = ["br", "de", "fr", "us"]
# Waits for what the life includes. Those for a daemon that is down stay, as a restart's length does.
SHORTENED = [
    ("for: 10m", "for: 2s"),
    ("for: 30m", "for: 2s"),
    ("firing_for: 5m", "firing_for: 1s"),
    ("[3m]", "[2s]"),
    ("[5m]", "[2s]"),
]


class Traffic:
    """v2 ranks as v1 does, and is far surer of fraud."""

    def __init__(self):
        self.rng, self.ids = np.random.default_rng(0), count()

    def rows(self, size, v2=0.0, br=USUAL):
        countries = self.rng.choice(COUNTRIES, size)
        is_fraud = self.rng.random(size) < np.where(countries == "br", br, USUAL)
        is_v2 = self.rng.random(size) < v2
        log_odds = logit(USUAL) + 3 * (self.rng.normal(size=size) + 3 * is_fraud - 1.5)
        scores = expit(np.where(is_v2, 1.3 * log_odds + 3, log_odds))
        return [
            {
                "id": next(self.ids),
                "score": score,
                "country": country,
                "build": f"v{1 + new}",
                "label": ["ok", "fraud"][label],
            }
            for score, country, new, label in zip(
                scores.tolist(), countries.tolist(), is_v2.tolist(), is_fraud.tolist(), strict=True
            )
        ]


def test_a_models_life_is_one_page_that_names_the_segment(driftwatch, tmp_path):
    traffic, log, labels, config = Traffic(), tmp_path / "log.jsonl", [], tmp_path / "config.yml"
    reading = {"positive": "fraud", "segment_by": "country", "version_by": "build"}

    def configure(**references):
        model = {"reference": references, "window": WINDOW, **reading}
        config.write_text(
            yaml.safe_dump(
                {"state_dir": "state", "models": {"pay": model}, "sources": {"log": {"url": log.name}}}
            )
        )

    def reload(**references):
        before = daemon.metrics().select("reference_info")
        configure(**references)
        daemon.reload()
        wait_for(lambda: daemon.metrics().select("reference_info") != before)

    def live(windows, **mix):
        """The model's new reports, once Prometheus has had longer than an alert takes to judge them."""
        rows = traffic.rows(windows * WINDOW, **mix)
        labels.extend({"id": row["id"], "label": row.pop("label")} for row in rows)
        append(log, rows)
        wait_for(lambda: len(daemon.reports("segment=&limit=1000")) == len(labels) // WINDOW)
        judged = time.time() + 1
        wait_for(lambda: prometheus.query(f"timestamp(driftwatch:current:info{{segment=''}}) > {judged}"), 60)
        return daemon.reports("segment=&limit=1000")[-windows:]

    def stays_calm(windows, **mix):
        reports = live(windows, **mix)
        assert [each["window"] for each in reports if each["shifted"] or each["misfit"]] == []
        assert prometheus.query('ALERTS{alertname=~".*Shifted", alertstate="pending"}') == []
        return reports

    def sent(receiver, status="firing"):
        return [
            alert
            for each in notifications
            if each["receiver"] == receiver
            for alert in each["alerts"]
            if alert["status"] == status
        ]

    write(tmp_path / "v1.csv", traffic.rows(20_000))
    write(tmp_path / "v2.csv", traffic.rows(20_000, v2=1))
    configure(v1="v1.csv")
    log.touch()
    with (
        webhook() as (url, notifications),
        Alertmanager(routing_to(url)) as alertmanager,
        Daemon("run", "--config", config) as daemon,
        Prometheus(
            [daemon.address], impatient_rules(tmp_path, *SHORTENED), alertmanager, "500ms"
        ) as prometheus,
    ):
        stays_calm(8)

        # A canary that nobody announced is a ticket, until it has a reference.
        stays_calm(4, v2=0.1)
        assert (
            wait_for(lambda: sent("ticket"))[0]["annotations"]["summary"]
            == "pay: version v2 has no reference."
        )
        reload(v1="v1.csv", v2="v2.csv")
        stays_calm(4, v2=0.1)
        wait_for(lambda: sent("ticket", "resolved"))

        switched, rolled_back = stays_calm(8, v2=1), stays_calm(8)
        assert (list(switched[-1]["versions"]), list(rolled_back[-1]["versions"])) == (["v2"], ["v1"])
        assert sent("page") == []

        risen_from = len(labels)
        live(12, br=RISEN)
        text = wait_for(lambda: sent("page"))[0]["annotations"]
        assert re.fullmatch(
            r"pay: fraud is at [5-8]\S*% \(\S+ to \S+\), expected [12]\S*%, since \d+ \w+ \d\d:\d\d UTC\. "
            r"About \S+ more cases of fraud an hour\. Carried by br \([12]\d\S*%, expected [12]\S*%\)\.",
            text["summary"],
        )
        assert text["page_url"] == f"{daemon.url}/#model=pay"
        assert text["runbook_url"] == f"{daemon.url}/docs/runbook.md#share-shifted"
        for link, content in (
            (text["page_url"], b"<title>"),
            (text["runbook_url"], b'<h2 id="share-shifted">'),
        ):
            with urlopen(link) as response:
                assert content in response.read()

        assert driftwatch("accept", "pay", "--segment", "br", "--url", daemon.url).code == 0
        stays_calm(8, br=RISEN)
        wait_for(lambda: sent("page", "resolved"))

        assert daemon.stop() == 0
        daemon.start()
        assert stays_calm(8, br=RISEN)[-1]["expected"]["fraud"] > 2 * USUAL

        flags = [each for key, value in reading.items() for each in (f"--{key.replace('_', '-')}", value)]
        settled = write(tmp_path / "labels.csv", labels[risen_from:])
        recent = tmp_path / "recent.jsonl"
        recent.write_text("".join(log.read_text().splitlines(keepends=True)[risen_from:]))
        made = driftwatch("reference", recent, "--labels", settled, *flags, "-o", tmp_path / "new.parquet")
        assert made.code == 0, made.err
        reload(v1="new.parquet")
        last = stays_calm(8, br=RISEN)[-1]
        assert last["baseline"]["fraud"] > 2 * USUAL
        assert last["reference"] != rolled_back[-1]["reference"]

        assert prometheus.query('ALERTS{alertstate="firing"}') == []
        assert len(sent("page")) == 1
        assert [each["labels"]["alertname"] for each in sent("ticket")] == ["DriftwatchVersionUnknown"]
