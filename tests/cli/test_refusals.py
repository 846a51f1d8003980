"""Exit 2, with one message that names the place and the cause."""

import gzip
import resource
import subprocess
import sys

import numpy as np
import pytest

from driftwatch import limits
from tests.support.model import CLASSES, csv_text, jsonl, records, reference_rows, scores, write

ROWS = records(size=200)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--window", "0"], "--window: a window holds 1 to 1,000,000 records"),
        (["--window", "2000000"], "--window: a window holds 1 to 1,000,000 records"),
        (["--window", "soon"], "neither a number of records nor a span"),
        (["--window", "1h"], "line 2: no timestamp, which windows of 1h need"),
        (["--quantifier", "kdey"], "did you mean 'kdey-"),
        (["--quantifier-option", "tolerance=1"], "emq has no option 'tolerance'"),
        (["--baseline", "ok=0.4,late=0.1,lost=0.1"], "sum to 0.6"),
        (["--baseline", "ok=0.5"], "only one class may be left out"),
        (["--baseline", "ok=0.5,late=0.5"], "leaves no share for class 'lost'"),
        (["--timezone", "Europe/Pariss"], "did you mean 'Europe/Paris'"),
        (["--version-by", "release"], "no field 'release' to say which version"),
        (["--baseline", "ok=0.5,late=0.3,lots=0.2"], "'lots', which is not a class"),
        (["--tolerance", "nan"], "--tolerance"),
        (["--false-alarm-rate", "2"], "--false-alarm-rate"),
        (["--max-segments", "20000"], "--max-segments: input should be less than or equal to 10000"),
        (["--field", "lable=x"], "did you mean 'label'"),
        (["--label-delay", "-1"], "not a whole number"),
        (["--report", "/nowhere/page.html"], "--report: cannot write"),
        (["--reference", "/nowhere.csv"], "/nowhere.csv: No such file"),
        (["--colour"], "unrecognized arguments"),
    ],
)
def test_bad_options(replay, tmp_path, options, cause):
    assert cause in replay(write(tmp_path / "s.csv", ROWS), *options).refusal


def changed(row, **fields):
    rows = reference_rows()
    rows[row] |= fields
    return rows


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (changed(7, p_ok="high"), "r.csv, line 9: a score is missing, null, NaN or not a number"),
        (changed(7, label="lats"), "r.csv, line 9: the label 'lats' is not one of the classes"),
        (changed(7, label=""), "r.csv, line 9: no label"),
        (reference_rows(size=40), "class 'lost' has 4 labelled rows"),
        (reference_rows([0.7, 0.3, 0]), "class 'lost' has no labelled rows"),
        (records(), "needs the true class in the field label"),
        ([{"score": 0.9, "label": row % 2} for row in range(20)], "do not tell the classes apart"),
        ([{"score": row % 2, "label": "ab"[row % 2]} for row in range(20)], "--positive 'a' or 'b'"),
        ([{"yhat": 0.2, "truth": 1}], "Found: 'yhat', 'truth'. Map other names with flags such as --field"),
        (reference_rows(classes=["a", "b", "c" * 300]), "limit of 256 characters"),
        ([{f"p_{k}": 0 for k in range(1001)} | {"label": 0}], "2 to 1,000 classes"),
    ],
)
def test_bad_references(replay, tmp_path, rows, cause):
    refusal = replay(write(tmp_path / "s.csv", ROWS), reference=write(tmp_path / "r.csv", rows)).refusal
    assert cause in refusal
    assert "r.csv" in refusal


def probas(change):
    return jsonl([{"proba": change(scores(row))} for row in ROWS])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "there are no records"),
        (b"a,b\n1,2\n", "Found: 'a', 'b'. Map other names"),
        (csv_text(ROWS).encode("utf-16"), "save it as UTF-8"),
        (csv_text(records(size=10, start=46447.5)).encode(), "a spreadsheet's day number"),
        (b"PK\x03\x04 a workbook", "save it as CSV"),
        (b"PAR1 and then nothing", "Parquet data is cut short"),
        (jsonl([{"predictions": [[0.5, 0.3, 0.2]]}]), "--input-format"),
        (probas(lambda row: np.log(np.add(row, 1e-6)).tolist()), "--scores logits"),
        (probas(lambda row: [100 * each for each in row]), "percentages"),
        (probas(lambda row: [min(1, each + 0.3) for each in row]), "multi-label"),
        (probas(lambda row: {CLASSES[np.argmax(row)]: max(row)}), "--top-k 1"),
        (probas(lambda row: CLASSES[np.argmax(row)]), "--quantifier acc"),
        (
            jsonl([row | {"timestamp": "03/04/2027"} for row in ROWS]),
            "line 1: '03/04/2027' may have its day or its month first; pass --date-order",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_streams(replay, tmp_path, data, cause):
    (stream := tmp_path / "stream").write_bytes(data)
    assert cause in replay(stream).refusal


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * limits.MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (lambda: b" " * 200 * limits.MIB + b"1", "longer than the limit of 16 MiB"),
        (lambda: b'{"proba":' + b"[" * 1_000_000, "nested too deeply"),
        (lambda: b"[" + b"{}," * 4_000_000 + b"{}]", "limit of 500,000 records in one message"),
        (lambda: jsonl([ROWS[0] | {"region": "x" * 1000}]), "limit of 256 characters"),
    ],
    ids=["line", "nesting", "records", "segment"],
)
def test_a_line_past_a_limit_costs_little_and_only_itself(reference, tmp_path, line, cause):
    (stream := tmp_path / "s.gz").write_bytes(gzip.compress(jsonl(ROWS) + line() + b"\n" + jsonl(ROWS), 1))
    command = [
        sys.executable,
        "-m",
        "driftwatch",
        "replay",
        stream,
        "--reference",
        reference,
        "--segment-by",
        "region",
    ]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert "line 201: dropped a record" in done.stderr
    assert cause in done.stderr
    assert "400 records in 1 windows" in done.stdout


def test_endless_data_with_no_line_break_is_refused(reference):
    command = [sys.executable, "-m", "driftwatch", "replay", "/dev/zero", "--reference", reference]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 2
    assert "longer than the limit of 16 MiB" in done.stderr


def test_a_reference_past_the_limit_of_values(replay, tmp_path):
    stream = write(tmp_path / "log.jsonl", ROWS)
    assert replay(stream, "--max-reference-values", 12_000).reports
    assert "limited to 11,999 values" in replay(stream, "--max-reference-values", 11_999).refusal
