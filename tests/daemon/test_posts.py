import gzip
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from driftwatch import limits
from tests.support.daemon import Daemon
from tests.support.model import STORM, csv_text, jsonl, records, scores
from tests.support.servers import wait_for

ROWS = records(size=10)
PATH = "/v1/predictions"
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def daemon(reference):
    with Daemon("run", "http", "--reference", reference) as running:
        yield running


def counts(accepted, dropped=0):
    return 200, {"accepted": accepted, "dropped": dropped}


def test_one_record_an_array_lines_and_gzip(daemon):
    assert daemon.post(PATH, ROWS[0]) == counts(1)
    assert daemon.post(PATH, ROWS) == counts(10)
    assert daemon.post(PATH, jsonl(ROWS)) == counts(10)
    assert daemon.post(PATH, gzip.compress(jsonl(ROWS)), GZIP) == counts(10)
    assert daemon.post(PATH, []) == counts(0)


def test_bad_records_are_named_and_the_rest_count(daemon):
    status, answer = daemon.post(PATH, [ROWS[0], {"proba": [0.5, 0.5]}, None])
    assert (status, answer["accepted"], answer["dropped"]) == (200, 1, 2)
    assert "2 scores, but the model has 3 classes" in answer["errors"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"", {}, 400, "empty"),
        (b"{oops", {}, 400, "not JSON"),
        (csv_text(ROWS).encode(), {}, 400, "row of CSV"),
        (b"0.7\t0.2\t0.1\n0.1\t0.2\t0.7\n", {}, 400, "row of CSV"),
        (b'"p_ok";"p_late";"p_lost"\r\n0,7;0,2;0,1\r\n', {}, 400, "row of CSV"),
        (b"score\n0.1\n0.7\n", {}, 400, "not JSON"),
        (b"not gzip at all", GZIP, 400, "not JSON"),
        (gzip.compress(jsonl(ROWS))[:-30], GZIP, 400, "cut short"),
        (gzip.compress(b" " * 200 * limits.MIB, 1), GZIP, 413, "16 MiB"),
        (b'{"proba":' + b"[" * 100_000, {}, 413, "nested too deeply"),
        (b"{}", {"Origin": "https://example.org"}, 403, "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(daemon, body, headers, status, cause):
    answered, answer = daemon.post(PATH, body, headers)
    assert answered == status
    assert cause in answer["error"]


def test_another_sites_name_for_this_address_reads_nothing(daemon):
    assert daemon.get("/api/reports", {"Host": "example.org"})[0] == 403


def test_too_much_at_once_is_turned_away_and_scrapes_go_on(daemon):
    host, port = daemon.address.split(":")
    with ExitStack() as unfinished:
        clients = [unfinished.enter_context(socket.create_connection((host, int(port)))) for _ in range(4)]
        head = f"POST {PATH} HTTP/1.1\r\nHost: x\r\nContent-Length: {limits.BODY_BYTES}\r\n\r\n"
        for client in clients:
            client.sendall(head.encode() + b" " * 13 * limits.MIB)
        (refused,), _, _ = select.select(clients, [], [], 30)
        assert refused.recv(12) in (b"HTTP/1.1 429", b"HTTP/1.1 408")  # 408 if it took seconds
        assert daemon.get("/metrics")[0] == 200
    wait_for(lambda: daemon.post(PATH, ROWS) == counts(10))


def test_200_means_on_disk_and_a_retry_counts_once(reference):
    batch, key = records(size=600), {"Idempotency-Key": "batch-1"}
    with Daemon("run", "http", "--reference", reference) as daemon:
        with ThreadPoolExecutor(8) as clients:
            assert list(clients.map(lambda _: daemon.post(PATH, batch, key), range(8))) == [counts(600)] * 8
        daemon.kill()
        daemon.start()
        assert daemon.post(PATH, batch, key) == counts(600)
        assert daemon.post(PATH, ROWS, key)[0] == 422
        assert daemon.post(PATH, records(size=1300)) == counts(1300)
        assert len(wait_for(daemon.reports)) == 1


def test_a_token_and_tls(reference, certificates):
    authority, server = certificates
    trust, env = ssl.create_default_context(cafile=authority), {"DRIFTWATCH_TOKEN": "s3cret"}
    with Daemon("run", "http", "--reference", reference, "--tls-cert", server, env=env, tls=trust) as daemon:
        for path in (PATH, "/v1/labels"):
            assert daemon.post(path, ROWS)[0] == 401
            assert daemon.post(path, ROWS, {"Authorization": "Bearer s3cret-not"})[0] == 401
        assert daemon.post(PATH, ROWS, {"Authorization": "Bearer s3cret"}) == counts(10)
        assert "s3cret" not in daemon.log + daemon.get("/metrics")[1] + daemon.get("/api/status")[1]


def test_off_loopback_posting_needs_a_token_or_an_opt_out(driftwatch, reference, monkeypatch):
    monkeypatch.delenv("DRIFTWATCH_TOKEN", raising=False)
    command = ["run", "http", "--reference", reference, "--listen", "0.0.0.0:9788", "--dry-run"]
    assert "DRIFTWATCH_TOKEN" in driftwatch(*command).refusal
    assert driftwatch(*command, "--allow-anonymous").code == 0


def test_kserves_logger_with_late_labels(reference):
    rows = records(STORM, 100, labelled=True)
    event = {"Ce-Id": "r1", "Ce-Time": "2027-01-02T10:00:00.123456789Z", "Ce-Inferenceservicename": "trips"}
    options = ["--input-format", "kserve", "--model", "trips", "--node", "predictor", "--window", 100]
    with Daemon("run", "http", "--reference", reference, *options) as daemon:

        def log(body, kind, component="predictor"):
            headers = {"Ce-Type": f"org.kubeflow.serving.inference.{kind}", "Ce-Component": component}
            return daemon.post(PATH, body, event | headers)

        response = {"model_name": "model", "predictions": list(map(scores, rows))}
        assert log({"instances": [[1, 2]]}, "request") == counts(0)
        assert log(response, "response", "transformer") == counts(0)
        assert log(response, "response") == counts(100)
        labels = [{"id": f"r1#{index}", "label": row["label"]} for index, row in enumerate(rows)]
        assert daemon.post("/v1/labels", labels) == counts(100)
        daemon.wait_for_metric("actual_prevalence_ratio", 0.4, class_="lost")
        assert daemon.reports()[0]["start"] == "2027-01-02T10:00:00.123456Z"
