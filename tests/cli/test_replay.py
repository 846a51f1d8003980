import csv
import gzip
import io
import json
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.model import MARCH, STORM, USUAL, csv_text, jsonl, records, reference_rows, scores, write

ROWS = records(labelled=True, start=MARCH) + records(STORM, 1500, 2, labelled=True, start=MARCH + 1000)
COMMAND = [sys.executable, "-m", "driftwatch"]


@pytest.fixture
def stream(tmp_path):
    return write(tmp_path / "stream.jsonl", ROWS)


def test_reports_hold_the_shares_the_shift_and_the_last_short_window(replay, stream):
    calm, storm, short = replay(stream).reports
    assert (calm["model"], calm["segment"], calm["window"], calm["quantifier"]) == ("default", "", 0, "emq")
    assert (calm["start"], calm["end"]) == ("2027-03-01T00:00:00Z", "2027-03-01T00:16:39Z")
    assert calm["actual"] == calm["baseline"] == {"ok": 0.7, "late": 0.2, "lost": 0.1}
    assert (calm["shifted"], storm["shifted"], short["records"]) == ([], ["ok", "lost"], 500)
    assert storm["prevalence"] == pytest.approx(storm["actual"], abs=0.03)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_every_kind_of_file_gives_the_same_reports(replay, stream, tmp_path, suffix, zipped):
    def saved(name, rows):
        path = write(tmp_path / f"{name}{suffix}", rows)
        data = csv_text(rows, "\t").encode() if suffix == ".tsv" else path.read_bytes()
        path.write_bytes(gzip.compress(data) if zipped else data)
        return path

    assert replay(saved("a", ROWS), reference=saved("b", reference_rows())).reports == replay(stream).reports


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_standard_input(replay, stream, reference, tmp_path, suffix):
    command = [*COMMAND, "replay", "-", "--reference", reference, "--format", "jsonl"]
    data = write(tmp_path / f"piped{suffix}", ROWS).read_bytes()
    assert subprocess.run(command, input=data, capture_output=True).stdout.decode() == replay(stream).out


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (lambda row: {"proba": scores(row)}, []),
        (lambda row: {"proba": {"lost": row["p_lost"], "ok": row["p_ok"], "late": row["p_late"]}}, []),
        (lambda row: {"out": {"v": [scores(row)]}}, ["--field", "proba=out.v[0]"]),
        (lambda row: {f"prob_{key[2:]}": row[key] for key in list(row)[:3]}, ["--field", "p_*=prob_*"]),
    ],
)
def test_scores_by_position_name_or_path(replay, stream, tmp_path, shape, options, suffix):
    shaped = write(tmp_path / f"shaped{suffix}", [shape(row) for row in ROWS])
    expected = [report["prevalence"] for report in replay(stream).reports]
    assert [report["prevalence"] for report in replay(shaped, *options).reports] == expected


def test_the_table_shows_shares_shifts_and_the_error_by_the_labels(driftwatch, stream, reference):
    lines = driftwatch("replay", stream, "--reference", reference).out.splitlines()
    assert lines[3].split() == ["baseline", "70.0%", "20.0%", "10.0%"]
    assert "SHIFT" not in lines[4]
    assert re.search(r"% \S+ v .* \^ +SHIFT lost 10.0% -> (3[7-9]|4[0-3])\.\d%$", lines[5])
    assert "2,500 records in 3 windows: 2 shifted" in lines[-2]
    assert all(method in lines[-1] for method in ("estimate (emq) 0.0", "MLPE (no change) 0.1", "counting"))


def test_the_table_and_the_csv_compare_with_the_expected_share(driftwatch, tmp_path):
    """Nights are at 40% and days at 10%, so a night at 25% has fallen, though it is above the baseline."""

    def hour(number, shares, **options):
        return records(shares, 200, number, start=MARCH + 3600 * number, step=18, **options)

    week = [hour(at, STORM if at % 24 < 6 else USUAL, labelled=True) for at in range(7 * 24)]
    known = write(tmp_path / "r.parquet", [*rows for rows in week])
    night = write(tmp_path / "s.csv", [*hour(7 * 24 + at, [0.58, 0.2, 0.22]) for at in range(1, 5)])
    command = "replay", night, "--reference", known, "--window", "1h"
    lines = driftwatch(*command).out.splitlines()
    assert lines[3].split()[-1] == "17.5%"
    assert re.search(r" v +expected \S+ \S+ ((?:3[6-9]|4\d)\.\d%); SHIFT lost \1 -> [12]\d", lines[7])
    *_, lost = csv.DictReader(io.StringIO(driftwatch(*command, "--format", "csv").out))
    assert float(lost["baseline"]) < float(lost["prevalence"]) < float(lost["expected"])


def test_the_csv_has_the_reports_fields_after_the_columns_of_the_first_release(replay, stream):
    report = replay(stream, "--audit", 30).reports[0]
    row, *_ = csv.DictReader(io.StringIO(replay(stream, "--audit", 30, "--format", "csv").out))
    assert ",".join(row).startswith(
        "model,segment,window,records,start,end,class,prevalence,lower,upper,baseline,predicted,actual,"
        "shifted,misfit,judged,"
    )
    for field in ("prevalence", "expected", "quantified", "mean_score"):
        assert float(row[field]) == report[field]["ok"]
    audit = [report["audited"][field]["ok"] for field in ("prevalence", "lower", "upper")]
    assert [float(row[column]) for column in ("audited", "audited_lower", "audited_upper")] == audit
    assert (row["blind"], row["reference"]) == ("false", report["reference"])


def test_the_table_shows_audits_and_gives_no_share_without_a_reference(driftwatch, reference, tmp_path):
    rows = records(labelled=True, build="v1") + records(labelled=True, build="v2")
    options = "--reference", f"v1={reference}", "--version-by", "build", "--audit", 30
    lines = driftwatch("replay", write(tmp_path / "s.csv", rows), *options).out.splitlines()
    assert re.search(r"audited [5-8]\d\.\d% \S+ \S+ by 30 labels$", lines[4])
    assert lines[5].count("no estimate") == 3
    assert lines[5].endswith("100% of the records come from a version with no reference: v2")


def test_names_in_csv_output_do_not_become_formulas(replay, tmp_path):
    classes = ["=1+1", "@SUM(A1)", "-1"]
    reference = write(tmp_path / "r.jsonl", reference_rows(classes=classes))
    stream = write(tmp_path / "s.jsonl", records(classes=classes, region="+cmd|x"))
    out = replay(stream, "--format", "csv", "--segment-by", "region", reference=reference).out
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [row["class"] for row in rows[:3]] == ["'=1+1", "'@SUM(A1)", "-1"]
    assert rows[3]["segment"] == "'+cmd|x"
    assert float(rows[0]["baseline"]) == 0.7


def test_alert_on_may_be_given_once_for_each_class(replay, stream):
    reports = replay(stream, "--alert-on", "lost=up", "--alert-on", "late=both").reports
    assert reports[1]["shifted"] == ["lost"]


def test_labels_reach_the_estimate_only_with_label_delay(replay, stream, tmp_path):
    def shares(path, *options):
        return [report["prevalence"] for report in replay(path, "--window", 100, *options).reports]

    unlabelled = write(tmp_path / "bare.jsonl", [{"proba": scores(row)} for row in ROWS])
    assert shares(stream) == shares(unlabelled)
    assert shares(stream, "--label-delay", 3)[:4] == shares(stream)[:4]
    assert shares(stream, "--label-delay", 3)[4:] != shares(stream)[4:]


def test_a_bad_record_is_logged_with_its_place_and_the_rest_count(replay, stream, tmp_path):
    bad = [
        b"{oops",
        b'{"proba": [NaN, 0.5, 0.5]}',
        b'{"proba": [0.5, 0.5]}',
        b'{"proba": [0.25, 0.25, 0.25, 0.25]}',
        b"null",
        b"\xff",
    ]
    dirty = tmp_path / "dirty.jsonl"
    dirty.write_bytes(jsonl(ROWS[:10]) + b"\n".join(bad) + b"\n" + jsonl(ROWS[10:]))
    outcome = replay(dirty)
    assert outcome.reports == replay(stream).reports
    assert all(f"dirty.jsonl, line {line}: dropped a record" in outcome.err for line in range(11, 17))
    assert "Dropped 6 records: 3 invalid_scores, 2 invalid_json, 1 missing_scores" in outcome.err


def test_a_cut_gzip_file_is_reported_as_far_as_it_goes_and_then_refused(replay, tmp_path):
    (cut := tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(jsonl(ROWS))[:-4000])
    code, out, err = replay(cut)
    assert code == 2
    assert "cut.jsonl.gz: the compressed data is cut short" in err
    assert sum(json.loads(line)["records"] for line in out.splitlines()) > 2000


def test_model_picks_the_records_that_name_it(replay, tmp_path):
    mixed = write(tmp_path / "mixed.jsonl", records(STORM, model="b") + records(model="a"))
    (report,) = replay(mixed, "--model", "a").reports
    assert (report["model"], report["shifted"]) == ("a", [])


def test_a_terminal_gets_a_progress_bar(stream, reference):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "replay", stream, "--reference", reference, "--format", "jsonl"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    assert b"Replaying" in os.read(screen, 4096)
    assert len(done.stdout.splitlines()) == 3


def test_help_loads_no_numerics():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "run", "--help"], capture_output=True, text=True
    )
    assert "--segment-by" in done.stdout
    assert "numpy" not in done.stderr


def test_output_is_utf8_in_any_locale(reference, tmp_path):
    stream = write(tmp_path / "s.jsonl", records(region="Zürich"))
    command = [*COMMAND, "replay", stream, "--reference", reference, "--segment-by", "region"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Zürich".encode() in done.stdout
