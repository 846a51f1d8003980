"""The package as users install it, outside the checkout."""

import shutil
import subprocess
import sys
import time

import pytest

from tests.support.daemon import Daemon
from tests.support.servers import ROOT, TOOLS, missing, require

UV = TOOLS / "uv" / "bin" / "uv"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_demo_alerts_within_30_seconds(origin, tmp_path):
    if not UV.exists():
        missing("uv")
    source = tmp_path / "source"
    shutil.copytree(ROOT / "driftwatch", source / "driftwatch", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "docs", source / "docs")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    def run(*command):
        subprocess.run(command, cwd=source, check=True)

    if origin == "wheel":
        run(UV, "build", "-q", "--wheel", "-p", sys.executable)
        (package,) = source.glob("dist/*.whl")
    else:
        run("git", "init", "-q")
        run("git", "add", ".")
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Test")
        package = f"git+{source.as_uri()}"
    run(UV, "venv", "-q", "-p", sys.executable, tmp_path / "env")
    run(UV, "pip", "install", "-q", "-p", tmp_path / "env", "-c", ROOT / "requirements.lock", package)
    shutil.rmtree(source)

    started = time.monotonic()
    with Daemon("demo", command=[tmp_path / "env" / "bin" / "driftwatch"], cwd=tmp_path) as demo:
        demo.wait_for_metric("shift_detected", 1, timeout=started + 30 - time.monotonic(), class_="very_late")
        subprocess.run(
            [require("promtool"), "check", "metrics"], input=demo.metrics().text, text=True, check=True
        )
        assert demo.get("/static/vendor/uplot/LICENSE")[0] == 200
        assert 'id="share-shifted"' in demo.get("/docs/runbook.md")[1]
        assert demo.url in demo.log
        assert demo.stop() == 0
