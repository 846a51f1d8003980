"""The docs against the product."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from driftwatch.config.daemon import Config, HttpConfig
from driftwatch.config.model import ModelConfig
from driftwatch.config.sources import KINDS
from driftwatch.engine.report import Report
from driftwatch.formats.chunks import REASONS
from tests.support.daemon import Daemon
from tests.support.servers import ROOT, free_port

DOCS = ROOT / "docs"


def undocumented(names, page):
    code = " ".join(re.findall(r"`([^`\n]+)`", (DOCS / page).read_text()))
    return set(names) - set(re.findall(r"\w+", code))


def test_the_walkthroughs_commands_lead_to_an_alert(tmp_path):
    text = (DOCS / "walkthrough.md").read_text().replace("9788", str(free_port()))
    script = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    stop_on_error = "trap 'kill $(jobs -p)' ERR"
    done = subprocess.run(
        ["timeout", "300", "bash", "-ec", f"{stop_on_error}\n{script}"],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"SHIFT .*\b7 \d", done.stdout)) == 3
    assert all(f"    {line}\n" in text for line in done.stdout.splitlines()[-3:])
    assert (tmp_path / "report.html").exists()


def test_every_setting_reason_field_and_metric_is_documented(reference):
    for section in (Config, HttpConfig, ModelConfig, *KINDS):
        assert not undocumented(section.model_fields, "config.md")
    assert not undocumented(REASONS, "formats.md")
    assert not undocumented(Report.__annotations__, "metrics.md")
    with Daemon("run", "http", "--reference", reference) as daemon:
        assert not undocumented(re.findall(r"# TYPE driftwatch_(\w+)", daemon.metrics().text), "metrics.md")


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
