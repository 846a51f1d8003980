"""The demo as the Compose file runs it, but on loopback and at full speed."""

import yaml

from tests.deploy.tools import DEPLOY
from tests.support.daemon import Daemon


def stormy_demo():
    command = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["driftwatch"]["command"]
    assert command[1:4:2] == ["--listen", "--public-url"]
    return Daemon(command[0], *command[5:], "--pace", "20000")
