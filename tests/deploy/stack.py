"""The shipped rules and routing with their waits shortened, and a receiver for what they send."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import yaml

from tests.deploy.tools import DEPLOY
from tests.support.prometheus import RULE_FILES


@contextmanager
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def impatient_rules(folder, *replacements):
    """The wait for a shift is adjusted as the docs say."""
    for path in RULE_FILES:
        text = path.read_text()
        for old, new in [("&shift_must_last 10m", "&shift_must_last 2s"), *replacements]:
            text = text.replace(old, new)
        (folder / path.name).write_text(text)
    return [folder / path.name for path in RULE_FILES]


def routing_to(url, kind="webhook_configs", key="url", **more):
    folder = DEPLOY / "alertmanager"
    config = yaml.safe_load((folder / "alertmanager.yml").read_text())
    config["templates"] = [str(folder / name) for name in config["templates"]]
    config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
    for receiver in config["receivers"]:
        receiver[kind] = [{key: url, **more}]
    return config
