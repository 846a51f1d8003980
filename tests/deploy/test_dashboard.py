"""The Grafana dashboard's queries, on a real Prometheus that scrapes a daemon with every feature in use."""

import json
import re

import numpy as np
import pytest

from tests.deploy.tools import DEPLOY
from tests.support import fraud
from tests.support.daemon import Daemon
from tests.support.model import append, jsonl, write
from tests.support.prometheus import Prometheus
from tests.support.servers import wait_for

DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "driftwatch.json").read_text())
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
QUERIES = {
    (panel["title"], target.get("legendFormat", "")): target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
} | {(mark["name"], ""): mark["expr"] for mark in DASHBOARD["annotations"]["list"]}
WINDOW = 1000


class Board:
    def __init__(self, daemon, prometheus, log):
        self.daemon, self.prometheus, self.log = daemon, prometheus, log
        self.rng, self.records = np.random.default_rng(1), 0
        self.chosen = {"segment": VARIABLES["segment"]["allValue"], "class": "fraud"}
        for name in ("job", "model"):
            self.chosen[name] = re.escape(wait_for(lambda name=name: self.offered(name))[0])

    def offered(self, name):
        selector = re.fullmatch(rf"label_values\((.+), {name}\)", VARIABLES[name]["query"])[1]
        return self.prometheus.api(f"label/{name}/values", **{"match[]": self.interpolate(selector)})

    def interpolate(self, expr):
        expr = re.sub(r"\$\{(\w+):regex\}", lambda match: self.chosen[match[1]], expr)
        return expr.replace("$__rate_interval", "1m")

    def values(self, title, legend=""):
        return [value for _, value in self.prometheus.query(self.interpolate(QUERIES[title, legend]))]

    def serve(self, windows, share_in_br=0.05, labelled=False):
        """Returns the labels by id."""
        rows = []
        for _ in range(windows):
            for country, share in (("br", share_in_br), ("us", 0.05)):
                rows += fraud.rows(share, WINDOW // 2, self.rng, labelled=True, country=country, build="v1")
        rows = [row | {"id": str(self.records + at)} for at, row in enumerate(rows)]
        self.records += len(rows)
        labels = {row["id"]: row["label"] if labelled else row.pop("label") for row in rows}
        append(self.log, jsonl(rows))
        self.daemon.wait_for_metric("records_total", self.records)
        return labels

    def label(self, labels):
        self.daemon.post("/v1/labels", jsonl({"id": name, "label": each} for name, each in labels.items()))


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    known = write(folder / "v1.jsonl", fraud.rows(0.05, 8000, np.random.default_rng(0), labelled=True))
    (log := folder / "log.jsonl").touch()
    options = ["--reference", f"v1={known}", "--version-by", "build", "--segment-by", "country"]
    options += ["--window", WINDOW, "--audit", 30, "--state-dir", folder / "state"]
    with Daemon("run", log, *options) as daemon, Prometheus([daemon.address]) as prometheus:
        yield Board(daemon, prometheus, log)


def test_green_needs_judged_records_and_an_outage_is_neither_green_nor_drawn(board):
    assert board.values("Shares") == []
    board.serve(2, labelled=True)
    wait_for(lambda: board.values("Shares") == board.values("Estimate") == [0])
    assert board.values("Share of $class", "estimate") == [pytest.approx(0.05, abs=0.03)]

    away = board.log.rename(board.log.parent.parent / "away.jsonl")
    wait_for(lambda: board.values("Sources") == [1])
    assert board.values("Shares") == board.values("Share of $class", "estimate") == []
    away.rename(board.log)
    wait_for(lambda: board.values("Shares") == [0])


def test_every_query_returns_data(board):
    board.serve(2, labelled=True)
    assert board.daemon.post("/v1/accept?model=default&segment=us", b"")[0] == 200
    labels = board.serve(4, share_in_br=0.5)
    picks = json.loads(board.daemon.get("/api/audit")[1])
    board.label({pick["id"]: labels[pick["id"]] for pick in picks if pick["id"] in labels})
    wait_for(lambda: board.values("Share of $class", "last audited"))
    board.serve(1, share_in_br=0.5)  # strays in the same window as a match are no problem
    board.label({f"stray {number}": "ok" for number in range(200)})
    board.serve(1, share_in_br=0.5)

    assert (board.offered("segment"), board.offered("class")) == (["br", "us"], ["fraud", "ok"])
    empty = set(QUERIES)

    def all_have_data():
        empty.difference_update([key for key in empty if board.values(*key)])
        return not empty

    try:
        wait_for(all_have_data)
    finally:
        assert not empty
    assert board.values("Shares") == [1]
