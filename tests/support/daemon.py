"""The real daemon in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import free_port, wait_for


class Metrics:
    """`metrics("records_total", model="a")` is the sum of the matching samples, or None if there are none."""

    def __init__(self, text):
        self.text = text
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def select(self, name, **labels):
        name = name if name.startswith(("driftwatch_", "process_")) else f"driftwatch_{name}"
        wanted = {key.rstrip("_"): value for key, value in labels.items()}.items()
        return [each for each in self.samples if each.name == name and wanted <= each.labels.items()]

    def __call__(self, name, **labels):
        samples = self.select(name, **labels)
        return sum(each.value for each in samples) if samples else None


class Daemon:
    def __init__(self, *arguments, env=None, stdin=None, command=None, tls=None, **popen):
        self.address = f"127.0.0.1:{free_port()}"
        self.url, self.tls = f"{'https' if tls else 'http'}://{self.address}", tls
        self._folder = tempfile.TemporaryDirectory()
        self.log_path = Path(self._folder.name) / "log"
        self.command = [*(command or [sys.executable, "-m", "driftwatch"]), *map(str, arguments)]
        self.command += ["--listen", self.address]
        env = os.environ | {"XDG_STATE_HOME": self._folder.name} | (env or {})
        self.options = {"env": env, "stdin": stdin or subprocess.DEVNULL, **popen}

    def __enter__(self):
        return self.start()

    def __exit__(self, error, *_):
        if self.process.poll() is None:
            self.kill()
        if error:
            print(self.log[-5000:])
        self._folder.cleanup()

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        try:
            wait_for(lambda: self.process.poll() is not None or self.get("/healthz")[0] == 200, 90)
        except AssertionError:
            self.kill()
            raise
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(40)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    @property
    def log(self):
        return self.log_path.read_text()

    def get(self, path, headers=None):
        """The status and the text."""
        return self._send(urllib.request.Request(self.url + path, headers=headers or {}))

    def post(self, path, body, headers=None):
        """The status and the JSON answer."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        status, text = self._send(urllib.request.Request(self.url + path, data, headers or {}))
        return status, json.loads(text)

    def _send(self, request):
        try:
            with urllib.request.urlopen(request, timeout=90, context=self.tls) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def metrics(self):
        return Metrics(self.get("/metrics")[1])

    def reports(self, query=""):
        return json.loads(self.get(f"/api/reports?{query}")[1])

    def wait_for_metric(self, name, value, timeout=30, **labels):
        try:
            wait_for(lambda: self.metrics()(name, **labels) == value, timeout)
        except AssertionError:
            raise AssertionError(f"{name} is {self.metrics()(name, **labels)}, not {value}") from None
