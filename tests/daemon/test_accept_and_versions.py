"""`driftwatch accept` and rollouts, through the real daemon."""

import json

import numpy as np
import pytest

from driftwatch.cli import main
from tests.support.daemon import Daemon
from tests.support.fraud import MONDAY, rows
from tests.support.model import jsonl, write
from tests.support.servers import free_port

TOKEN = {"Authorization": "Bearer secret"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_accept_is_guarded_stored_shown_and_undone(tmp_path, rng, capsys, monkeypatch):
    reference = write(tmp_path / "ref.csv", rows(0.02, 10_000, rng, labelled=True))
    flags = ["--reference", reference, "--model", "pay", "--segment-by", "country", "--state-dir", tmp_path]

    def post(brazil, windows):
        before, when = daemon.metrics()("windows_total", segment=""), {"timestamp": MONDAY + brazil}
        for _ in range(windows):
            body = rows(brazil, 500, rng, country="br", **when) + rows(0.02, 500, rng, country="de", **when)
            assert daemon.post("/v1/predictions", jsonl(body), TOKEN)[0] == 200
        daemon.wait_for_metric("windows_total", before + windows, segment="")
        return daemon.metrics()

    def accept(*arguments):
        return main(["accept", *arguments, "--url", daemon.url]), "".join(capsys.readouterr())

    with Daemon("run", "http", *flags, env={"DRIFTWATCH_TOKEN": "secret"}) as daemon:
        assert daemon.post("/v1/accept?model=pay", b"", TOKEN)[0] == 409
        post(0.02, 4)
        metrics = post(0.25, 6)
        assert metrics("shift_detected", class_="fraud") == 2
        assert metrics("shift_start_timestamp_seconds", segment="br") == MONDAY + 0.25
        assert metrics("shift_from_first_window", segment="br") == 0
        assert metrics("estimated_records_total", segment="br", class_="fraud") == pytest.approx(790, rel=0.1)

        assert daemon.post("/v1/accept?model=pay", b"")[0] == 401
        assert daemon.post("/v1/accept?model=pay", b"", TOKEN | {"Origin": "http://localhost"})[0] == 403
        assert daemon.post("/v1/accept?model=pay&segmnet=br", b"", TOKEN)[0] == 400
        assert daemon.post("/v1/accept?model=pay", {"segment": "br"}, TOKEN)[0] == 400
        assert daemon.get("/v1/accept?model=pay", TOKEN)[0] == 405
        code, text = accept("pay")
        assert (code, "DRIFTWATCH_TOKEN" in text) == (2, True)
        monkeypatch.setenv("DRIFTWATCH_TOKEN", "secret")
        for wrong, cause in ((["pai"], "no model 'pai'"), (["pay", "--segment", "bra"], "no segment 'bra'")):
            code, text = accept(*wrong)
            assert (code, cause in text) == (2, True)
        assert daemon.metrics()("accepted_timestamp_seconds") is None

        code, text = accept("pay", "--segment", "br")
        assert (code, text[:29]) == (0, "pay / br now expects fraud at")
        metrics = daemon.metrics()
        assert (metrics("shift_detected"), metrics("shift_start_timestamp_seconds")) == (0, None)
        daemon.kill()
        daemon.start()
        metrics = post(0.25, 4)
        assert metrics("shift_detected") == 0
        assert [each.labels["segment"] for each in metrics.select("accepted_timestamp_seconds")] == ["br"]
        for segment, share in {"": 0.135, "br": 0.25, "de": 0.02}.items():
            expected = metrics("expected_prevalence_ratio", segment=segment, class_="fraud")
            assert expected == pytest.approx(share, rel=0.15)

        assert accept("pay", "--segment", "br", "--undo")[0] == 0
        assert post(0.25, 2)("shift_detected", class_="fraud") == 2

        absent = f"127.0.0.1:{free_port()}"
        code, text = accept("pay", "--url", absent)
        assert (code, f"no daemon answers at {absent}" in text, "pay now expects" in text) == (2, True, True)


def test_a_version_is_unknown_until_a_reload_gives_its_reference(tmp_path, rng):
    for version in ("v1", "v2"):
        write(tmp_path / f"{version}.csv", rows(0.02, 10_000, rng, version, labelled=True))

    def configure(*versions):
        model = {"reference": {name: f"{name}.csv" for name in versions}, "version_by": "build"}
        config = {"models": {"pay": model}, "sources": {"posts": {"url": "http"}}}
        (tmp_path / "config.yaml").write_text(json.dumps(config))

    def post(share, new):
        before = daemon.metrics()("windows_total")
        body = rows(share, 1000 - new, rng, build="v1") + rows(share, new, rng, "v2", build="v2")
        daemon.post("/v1/predictions", jsonl(body))
        daemon.wait_for_metric("windows_total", before + 1)
        return daemon.metrics()

    configure("v1")
    with Daemon("run", "--config", tmp_path / "config.yaml") as daemon:
        metrics = post(0.02, 200)
        assert [metrics("version_known", version=name) for name in ("v1", "v2")] == [1, 0]
        assert metrics("version_share_ratio", version="v2") == 0.2
        assert (metrics("window_blind"), metrics("shift_detected")) == (0, 0)
        metrics = post(0.02, 1000)
        assert (metrics("window_blind"), metrics("prevalence_ratio")) == (1, None)
        assert metrics("version_records_total", version="v2") == 1200
        started = post(0.2, 0)("shift_start_timestamp_seconds")

        configure("v1", "v2")
        daemon.reload()
        daemon.wait_for_metric("version_known", 1, version="v2")
        metrics = post(0.2, 600)
        assert started is not None
        assert metrics("shift_start_timestamp_seconds") == started
        assert metrics("version_prevalence_ratio", version="v2", class_="fraud") == pytest.approx(
            0.2, abs=0.05
        )
        assert post(0.2, 0)("version_share_ratio", version="v2") == 0
