"""Idle, stalled and slow clients cost the others nothing."""

import json
import resource
import socket
import ssl
import time
from contextlib import ExitStack, suppress

import pytest

from driftwatch import limits
from driftwatch.config.daemon import Config
from driftwatch.web import connections, uploads
from driftwatch.web.posts import Answer, answer
from driftwatch.web.server import Server
from tests.support.daemon import Daemon
from tests.support.model import jsonl, records
from tests.support.servers import wait_for

ROWS = records(size=10)
PATH = "/v1/predictions"
ACCEPTED = (200, {"accepted": 10, "dropped": 0})


@pytest.fixture
def connect():
    with ExitStack() as clients:

        def to(url, sent=b""):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", int(url.split(":")[2]))))
            client.settimeout(30)
            client.sendall(sent)
            return client

        yield to


def head(length):
    return f"POST {PATH} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


def until_closed(client):
    received = b""
    with suppress(ConnectionError):
        while piece := client.recv(limits.MIB):
            received += piece
    return received


@pytest.mark.parametrize("kind", ["silent", "half a body", "no TLS handshake"])
def test_more_connections_than_descriptors(reference, certificates, connect, kind):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    tls = ssl.create_default_context(cafile=certificates[0]) if "TLS" in kind else None
    options = ["--tls-cert", certificates[1]] if tls else []
    with Daemon("run", "http", "--reference", reference, *options, tls=tls) as daemon:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        for _ in range(1100):
            connect(daemon.url, head(100) + b"{" if kind == "half a body" else b"")
        assert daemon.metrics()("process_open_fds") < 600
        assert daemon.post(PATH, ROWS) == ACCEPTED
        assert daemon.reports() == []
        assert len(daemon.log) < 2000


def test_stalled_uploads_give_way_to_posts_small_and_large(reference, connect):
    with Daemon("run", "http", "--reference", reference) as daemon:
        nearly_all = head(limits.BODY_BYTES) + b" " * (limits.BODY_BYTES - 1)
        stalled = [connect(daemon.url, nearly_all) for _ in range(3)]
        time.sleep(2.1)
        assert daemon.post(PATH, ROWS) == ACCEPTED
        assert stalled[0].recv(12) == b"HTTP/1.1 408"
        largest = jsonl(ROWS).ljust(limits.BODY_BYTES)
        assert daemon.post(PATH, largest) == ACCEPTED
        assert connect(daemon.url, head(limits.BODY_BYTES + 1)).recv(12) == b"HTTP/1.1 413"


class Backstage:
    """Stands in for the daemon behind a real server, whose minutes of patience are cut to a second."""

    def __init__(self):
        self.posts, self.reports_made = [], 0

    def reports(self, models, segment, limit):
        for window in range(limit):
            self.reports_made += 1
            yield json.dumps({"window": window, "padding": " " * 20_000}).encode()


@pytest.fixture
def served(reference, monkeypatch):
    monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 1)
    monkeypatch.setattr(connections, "IDLE_SECONDS", 1.5)
    monkeypatch.setattr(uploads, "BODY_SECONDS", 0.5)
    monkeypatch.delenv("DRIFTWATCH_TOKEN", raising=False)
    config = Config(
        listen="127.0.0.1:0", models={"a": {"reference": reference}}, sources={"s": {"url": "http"}}
    )
    backstage = Backstage()
    server = Server(config, backstage.posts.append, backstage.reports)
    server.start()
    yield server.url, backstage
    server.stop()


def test_a_client_that_keeps_us_waiting_is_closed_and_one_that_we_keep_waiting_is_not(served, connect):
    url, backstage = served
    patient = connect(url, head(2) + b"{}")
    silent = connect(url)
    kept_alive = connect(url, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    half_a_body = connect(url, head(2) + b"{")
    not_reading = connect(url, b"GET /api/reports HTTP/1.1\r\nHost: localhost\r\n\r\n")
    dripping = connect(url, b"GET /healthz HTTP/1.1\r\nX-Slow: ")
    with pytest.raises(ConnectionError):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            dripping.sendall(b"a")
            time.sleep(0.1)
    assert until_closed(silent) == b""
    assert until_closed(kept_alive).endswith(b"ok\n")
    assert until_closed(half_a_body).startswith(b"HTTP/1.1 408")
    time.sleep(1.1)
    assert not until_closed(not_reading).endswith(b"]\r\n0\r\n\r\n")
    assert backstage.reports_made < 1000  # of 10,000: no more than the sockets' buffers hold
    (post,) = wait_for(lambda: backstage.posts)
    assert post.sender == "127.0.0.1"
    answer([post], [Answer(200, {})])
    assert patient.recv(12) == b"HTTP/1.1 200"


def test_a_long_reply_is_whole_and_has_the_headers_of_a_short_one(served, connect):
    reply = until_closed(connect(served[0], b"GET /api/reports?limit=100 HTTP/1.0\r\n\r\n"))
    headers, _, body = reply.partition(b"\r\n\r\n")
    assert [report["window"] for report in json.loads(body)] == list(range(100))
    assert b"X-Content-Type-Options: nosniff" in headers
