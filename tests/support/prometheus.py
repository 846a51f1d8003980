"""A real Prometheus and a real Alertmanager on free loopback ports."""

import json
import subprocess
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from tests.support.servers import ROOT, free_port, require, wait_for

RULE_FILES = sorted((ROOT / "deploy" / "prometheus" / "rules").glob("*.yml"))


class _Server(ABC):
    """What the two have in common: a YAML config, a storage folder and `/-/ready`."""

    def __init__(self, program, config):
        self._program = require(program)
        self._config = config
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    @abstractmethod
    def _options(self, storage): ...

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        (folder / "config.yml").write_text(yaml.safe_dump(self._config))
        command = [
            self._program,
            f"--config.file={folder / 'config.yml'}",
            f"--web.listen-address={self.address}",
            *self._options(folder / "data"),
        ]
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_for(lambda: self._process.poll() is not None or self._get("/-/ready"))
            assert self._process.poll() is None, (folder / "log").read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def _get(self, path):
        with urlopen(self.url + path, timeout=10) as response:
            return response.read()


class Alertmanager(_Server):
    def __init__(self, config):
        super().__init__("prometheus-alertmanager", config)

    def _options(self, storage):
        return [f"--storage.path={storage}", "--cluster.listen-address="]


class Prometheus(_Server):
    """Scrapes `targets` ("host:port") as the job `driftwatch`, and evaluates the rules, every second.

    Prometheus takes about five seconds to pick up its targets, so wrap the first query in `wait_for`.
    """

    def __init__(self, targets, rule_files=RULE_FILES, alertmanager=None, interval="1s"):
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": [{"job_name": "driftwatch", "static_configs": [{"targets": list(targets)}]}],
        }
        if alertmanager:
            managers = [{"static_configs": [{"targets": [alertmanager.address]}]}]
            config["alerting"] = {"alertmanagers": managers}
        super().__init__("prometheus", config)

    def _options(self, storage):
        return [f"--storage.tsdb.path={storage}", "--rules.alert.resend-delay=1s"]

    def api(self, endpoint, **parameters):
        try:
            return json.loads(self._get(f"/api/v1/{endpoint}?{urlencode(parameters)}"))["data"]
        except HTTPError as error:
            raise AssertionError(f"{endpoint} {parameters}: {error.read().decode()}") from error

    def query(self, expr):
        """The instant vector, as a list of (labels, value)."""
        return [(row["metric"], float(row["value"][1])) for row in self.api("query", query=expr)["result"]]
