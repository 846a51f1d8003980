"""The summary of `replay`, and `--fail-on`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model import MARCH, STORM, USUAL, records, reference_rows, write
from tests.support.servers import ROOT

CALM = records(start=MARCH)
STREAMS = {
    "calm": CALM,
    "shift": CALM + records(STORM, 1000, 2, start=MARCH + 1000),
    "misfit": CALM + [{"p_ok": 0.4, "p_late": 0.3, "p_lost": 0.3}] * 1000,
    "drops": [*CALM, {"proba": None}],
    "unjudged": CALM[:40],
}


@pytest.mark.parametrize("kind", ["shift", "misfit", "drops", "unjudged"])
def test_fail_on_exits_3_only_for_what_is_named_and_happened(replay, tmp_path, kind):
    stream = write(tmp_path / "stream.jsonl", STREAMS[kind])
    failed = replay(stream, "--fail-on", kind)
    assert (failed.code, failed.err.splitlines()[-1]) == (3, f"driftwatch: failed on {kind}")
    assert failed.out == replay(stream).out
    assert replay(stream, "--fail-on", "misfit" if kind == "drops" else "drops").code == 0
    assert replay(write(stream, CALM), "--fail-on", "shift,misfit,drops,unjudged").code == 0


def test_a_shift_in_one_segment_alone_fails_and_is_named(replay, tmp_path):
    rows = [row | {"region": "north"} for row in records(size=20_000)]
    for at, row in enumerate(records(STORM, 200, 2)):
        rows.insert(100 * at, row | {"region": "south"})
    outcome = replay(write(tmp_path / "s.jsonl", rows), "--segment-by", "region", "--fail-on", "shift")
    assert outcome.code == 3
    assert "No shift. No class shifted" in outcome.err
    assert "Segment south: Shifted. lost reached" in outcome.err


def test_a_segment_carries_a_shift_that_is_over_before_its_own_window_closes(replay, tmp_path):
    def window(shares, seed):
        return records(shares, 500, seed, region="north") + records(shares, 500, seed + 9, region="south")

    rows = window([0.2, 0.2, 0.6], 1) + [*records(size=1000, seed=seed, region="east") for seed in range(6)]
    outcome = replay(write(tmp_path / "s.jsonl", rows + window(USUAL, 2)), "--segment-by", "region")
    assert [each["shifted"] for each in outcome.reports if not each["segment"]][-2:] == [[], []]
    assert re.search(r"lost reached .* Carried by (north, south|south, north)\.", outcome.err)


def test_the_summary_and_the_report_give_the_same_sentence(replay, tmp_path):
    outcome = replay(write(tmp_path / "s.jsonl", STREAMS["shift"]), "--report", tmp_path / "r.html")
    state, sentence = outcome.err.strip().splitlines()[0].split(". ", 1)
    assert state == "Shifted"
    assert sentence.endswith("in the shift of 1 March 2027 00:16 to 00:33 UTC.")
    assert sentence in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("kind", "code"), [("calm", 0), ("shift", 3)])
def test_the_manuals_nightly_job(tmp_path, kind, code):
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "references.md").read_text(), re.DOTALL)
    write(tmp_path / "reference.csv", reference_rows())
    (day := tmp_path / "logs" / "2027-03-01").mkdir(parents=True)
    write(day / "part-0.jsonl", STREAMS[kind])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"DAY": day.name, "PATH": path}
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    assert (tmp_path / "2027-03-01.html").exists()


def test_an_unknown_condition_is_refused(replay, tmp_path):
    outcome = replay(write(tmp_path / "s.jsonl", CALM), "--fail-on", "shifts")
    assert (outcome.code, "shift, misfit" in outcome.err.replace(",m", ", m")) == (2, True)
