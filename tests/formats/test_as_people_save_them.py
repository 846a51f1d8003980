"""A file as a person or a spreadsheet saves it gives the same reports as a clean one."""

import io
import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from tests.support.daemon import Daemon
from tests.support.layouts import assert_right, columns, written
from tests.support.model import CLASSES, MARCH, STORM, csv_text, jsonl, records, reference_rows, scores, write
from tests.support.servers import wait_for

REFERENCE = reference_rows(size=600)
STREAM = records(STORM, 480, labelled=True, start=MARCH, step=3600)


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def lines(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.([\de-]+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "title": lambda text: "Predictions, March 2027\nExported from the warehouse\n\n" + text,
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n", 3) + ",,,\n \n\n",
    "pandas index": lambda text: "".join(
        f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(text.splitlines())
    ),
    "reordered": lines(lambda line: ",".join(reversed(line.split(",")))),
    "trailing separator": lines(lambda line: line + ","),
    "all quoted": lines(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "spaces in the header": header(lambda names: " " + names.replace(",", " , ") + " "),
    "upper-case header": header(str.upper),
    "title-case header": header(lambda names: names.replace("_", " ").title()),
    "notes over two lines": lambda text: header(lambda names: names + ",note")(
        text.replace("\n", ',"a, b\nc"\n').replace(',"a, b\nc"', "", 1)
    ),
    "two exports joined": lambda text: "".join([*(rows := text.splitlines(True))[:99], rows[0], *rows[99:]]),
}


@pytest.fixture
def run(replay, tmp_path):
    def reports(stream, reference, *options):
        for name, text in (("stream", stream), ("reference", reference)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        outcome = replay(tmp_path / "stream", "--window", 240, *options, reference=tmp_path / "reference")
        assert "ropped" not in outcome.err
        return outcome.reports

    return reports


def numbers(reports):
    keys = ("prevalence", "baseline", "actual")
    return [
        sorted((key, name, round(value, 6)) for key in keys for name, value in each[key].items())
        for each in reports
    ]


@pytest.mark.parametrize("form", FORMS)
def test_tables(run, form):
    clean = [csv_text(STREAM), csv_text(REFERENCE)]
    expected, reports = run(*clean), run(*map(FORMS[form], clean))
    assert numbers(reports) == numbers(expected)
    assert [each["end"] for each in reports] == [each["end"] for each in expected]


@pytest.mark.parametrize(
    "form",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n" + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: b"[" + data.strip().replace(b"\n", b",") + b"]",
        lambda data: b"[\n  " + data.strip().replace(b"\n", b",\n  ").replace(b", ", b",\n    ") + b"\n]\n",
    ],
    ids=["byte-order mark", "blank lines", "one array", "indented array"],
)
def test_json(run, form):
    assert run(form(jsonl(STREAM)), form(jsonl(REFERENCE))) == run(jsonl(STREAM), jsonl(REFERENCE))


@pytest.mark.parametrize("text", [csv_text, jsonl])
@pytest.mark.parametrize(
    "spelling", [(0.0, 1.0), (False, True), ("FALSE", "TRUE"), ("0", " 1"), (-1, 1), ("0.0e+00", "1.0e+00")]
)
def test_spellings_of_a_binary_label(run, text, spelling):
    def shares(spelling):
        files = [
            text([{"score": row["p_ok"], "label": spelling[row["label"] == "ok"]} for row in rows])
            for rows in (STREAM, REFERENCE)
        ]
        return [[*each["prevalence"].values(), *each["actual"].values()] for each in run(*files)]

    assert shares(spelling) == shares((0, 1))


@pytest.mark.parametrize(
    "classes",
    [
        ["NA", "no", "007"],
        ["7", "007", "7.5"],
        ["None", "null", "nan"],
        ["café", "猫", "Ünï cödé"],
        ["a.b", "A.B", "x[0]"],
    ],
)
@pytest.mark.parametrize("text", [csv_text, jsonl])
def test_class_names_stay_as_they_are(run, classes, text):
    stream = records(STORM, 480, labelled=True, classes=classes)
    reports = run(text(stream), text(reference_rows(size=600, classes=classes)))
    expected = run(csv_text(STREAM), csv_text(REFERENCE))
    for key in ("prevalence", "actual"):
        assert reports[0][key] == dict(zip(classes, expected[0][key].values(), strict=True))


def test_accents_match_however_they_are_composed(run):
    classes = ["café", "thé", "eau"]
    stream, reference = (
        csv_text(records(labelled=True, classes=classes)),
        csv_text(reference_rows(classes=classes)),
    )
    assert run(unicodedata.normalize("NFD", stream), reference) == run(stream, reference)


SPELLINGS = {
    "ISO": lambda at: at.isoformat(),
    "ISO with a space and no zone": lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
    "another zone": lambda at: at.astimezone(timezone(timedelta(hours=5.5))).isoformat(),
    "BigQuery": lambda at: f"{at:%Y-%m-%d %H:%M:%S.%f} UTC",
    "milliseconds": lambda at: int(at.timestamp() * 1000),
    "nanoseconds": lambda at: int(at.timestamp()) * 10**9,
    "compact": lambda at: f"{at:%Y%m%d%H%M%S}",
    "compact hours": lambda at: f"{at:%Y%m%d%H}",
    "compact hours as a number": lambda at: int(f"{at:%Y%m%d%H}"),
    "compact minutes": lambda at: int(f"{at:%Y%m%d%H%M}"),
    "Apache": lambda at: f"{at:%d/%b/%Y:%H:%M:%S} +0000",
    "Go": lambda at: f"{at + timedelta(hours=1):%Y-%m-%d %H:%M:%S} +0100 CET",
    "Java": lambda at: f"{at + timedelta(hours=1):%Y-%m-%dT%H:%M}+01:00[Europe/Paris]",
    "JavaScript": lambda at: f"{at:%a %b %d %Y %H:%M:%S} GMT+0000 (Coordinated Universal Time)",
    "Apache, in brackets": lambda at: f"[{at:%d/%b/%Y:%H:%M:%S} +0000]",
    "SAS": lambda at: f"{at:%d%b%Y:%H:%M:%S}",
    "Trino": lambda at: f"{at + timedelta(hours=9):%Y-%m-%d %H:%M:%S}.000 Asia/Tokyo",
    "a file's name": lambda at: f"{at:%Y-%m-%d_%H-%M-%S}",
    "Db2": lambda at: f"{at:%Y-%m-%d-%H.%M.%S.%f}",
    "compact microseconds": lambda at: f"{at:%Y%m%d%H%M%S%f}",
    "the time first": lambda at: f"{at:%H:%M:%S %d/%m/%Y}",
    "the weekday first": lambda at: f"{at:%a %d/%m/%y %H:%M}",
    "spaces": lambda at: f"{at:%d %m %Y %H:%M}",
    "short year first": lambda at: f"{at:%y/%m/%d %H:%M}",
    "short year first, with dots": lambda at: f"{at:%y.%m.%d %H:%M}",
    "short year last": lambda at: f"{at:%d-%m-%y %H:%M}",
    "slashes, year first": lambda at: f"{at:%Y/%m/%d %H:%M}",
    "day first": lambda at: f"{at:%d/%m/%Y %H:%M}",
    "month first": lambda at: f"{at.month}/{at.day}/{at:%y %I:%M %p}",
    "dots": lambda at: f"{at:%d.%m.%Y %H:%M}",
    "month by name": lambda at: f"{at:%d %b %Y %H:%M:%S} GMT",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("text", [csv_text, jsonl])
def test_spellings_of_dates(run, spelling, text):
    spelt = [
        row | {"timestamp": SPELLINGS[spelling](datetime.fromtimestamp(row["timestamp"], UTC))}
        for row in STREAM
    ]
    reports = run(text(spelt), jsonl(REFERENCE), "--window", "1d")
    assert reports == run(jsonl(STREAM), jsonl(REFERENCE), "--window", "1d")
    assert reports[3]["start"] == "2027-03-04T00:00:00Z"


@pytest.mark.parametrize(("order", "day"), [("dmy", "2027-04-03"), ("mdy", "2027-03-04")])
def test_date_order_settles_an_ambiguous_date(run, order, day):
    stream = csv_text([row | {"timestamp": "03/04/2027"} for row in STREAM])
    assert run(stream, jsonl(REFERENCE), "--date-order", order)[0]["start"] == f"{day}T00:00:00Z"


def test_minutes_after_a_hyphen_are_no_offset(run):
    stream = csv_text([row | {"timestamp": "2027-03-04-14-05"} for row in STREAM])
    assert run(stream, jsonl(REFERENCE))[0]["start"] == "2027-03-04T14:05:00Z"


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("layout", ["%y%m%d", "%y%m%d%H", "%y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%Y", "%Y%m"])
def test_digits_that_hide_their_year_are_not_read_as_epochs(read, layout, suffix):
    digits = [int(datetime.fromtimestamp(row["timestamp"], UTC).strftime(layout)) for row in STREAM]
    stream = [row | {"timestamp": each} for row, each in zip(STREAM, digits, strict=True)]
    assert "looks like a date in digits" in read(stream, REFERENCE, suffix=suffix).refusal


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("has_gap", [False, True])
def test_day_numbers_of_a_spreadsheet_are_not_read_as_epochs(read, suffix, has_gap):
    rows = records(start=46447.5, step=0.01)
    if has_gap:
        rows[0]["timestamp"] = "" if suffix == ".csv" else None
    assert "a spreadsheet's day number" in read(rows, reference_rows(), suffix=suffix).refusal


@pytest.mark.parametrize("without", [{"proba": None}, {"p_ok": None}, {"other": 1}])
def test_why_a_record_has_no_scores_does_not_depend_on_its_neighbours(replay, tmp_path, without):
    good = [{"proba": scores(row)} for row in records()] + records()
    files = [write(tmp_path / "a.jsonl", [without, *good]), write(tmp_path / "b.jsonl", [without])]
    assert "Dropped 2 records: 2 missing_scores" in replay(files).err


def test_seconds_since_some_start_are_read(read):
    stream = [row | {"timestamp": 270_301 + at} for at, row in enumerate(STREAM)]
    assert read(stream, REFERENCE).reports[0]["start"] == "1970-01-04T03:05:01Z"


def test_a_zone_that_is_only_letters_is_named(read):
    stream = [row | {"timestamp": "2027-03-04 14:00:00 CST"} for row in STREAM]
    assert "CST can stand for several zones" in read(stream, REFERENCE).refusal


def test_one_day_whose_year_may_be_first_or_last_is_refused(run, read):
    stream = csv_text([row | {"timestamp": "27/03/04"} for row in STREAM])
    assert "--date-order dmy or --date-order ymd" in read(stream, REFERENCE).refusal
    assert run(stream, jsonl(REFERENCE), "--date-order", "ymd")[0]["start"] == "2027-03-04T00:00:00Z"


@pytest.mark.parametrize(("in_reference", "in_stream"), [("", "Straße"), ("Straße", "STRASSE")])
def test_segments_that_differ_only_in_letter_case_are_named(read, in_reference, in_stream):
    stream = [row | {"zone": "STRASSE" if at else in_stream} for at, row in enumerate(STREAM)]
    outcome = read(stream, [row | {"zone": in_reference} for row in REFERENCE], "--segment-by", "zone")
    assert outcome.err.count("'Straße' and 'STRASSE' differ only in letter case") == 1


def test_the_daemon_logs_segments_that_differ_only_in_letter_case(reference):
    with Daemon("run", "http", "--reference", reference, "--segment-by", "zone") as daemon:
        for zone in ("eu", "EU", "EU", "us"):
            daemon.post("/v1/predictions", [row | {"zone": zone} for row in records(size=10)])
        wait_for(lambda: daemon.metrics()("records_total") == 40)
        assert daemon.log.count("differ only in letter case") == 1


def test_parquet_from_pandas(run, tmp_path):
    frame = pd.DataFrame(STREAM, index=np.arange(480) * 2).astype({"label": "category"})
    frame["timestamp"] = pd.to_datetime(frame["timestamp"], unit="s", utc=True).dt.tz_convert("+09:00")
    assert run(frame.to_parquet(), jsonl(REFERENCE)) == run(jsonl(STREAM), jsonl(REFERENCE))


@pytest.mark.parametrize("blanks", [0, 5])
@pytest.mark.parametrize("is_category", [False, True])
def test_parquet_names_that_are_stored_as_codes(run, is_category, blanks):
    def tagged(rows):
        return [
            row | {"build": "ab"[at % 2], "zone": None if at < blanks else ("us", "eu")[at % 3 == 0]}
            for at, row in enumerate(rows)
        ]

    def parquet(rows):
        frame = pd.DataFrame(rows)
        for name in ("label", "build", "zone") if is_category else ():
            frame[name] = pd.Categorical(
                frame[name], ["in no row" * 40, *frame[name].dropna().unique()[::-1]]
            )
        return frame.to_parquet(row_group_size=400)

    given, flags = (tagged(STREAM), tagged(REFERENCE)), ("--version-by", "build", "--segment-by", "zone")
    reports = run(*map(parquet, given), *flags)
    assert reports == run(*map(jsonl, given), *flags)
    assert {report["segment"] for report in reports} == {"", "us", "eu"}


def test_numpy_savetxt(read):
    def saved(rows):
        text = io.StringIO()
        np.savetxt(text, [list(row.values()) for row in rows], delimiter=",", header=",".join(rows[0]))
        return text.getvalue()

    assert_right(read(*map(saved, written(columns(range(3)), range(3)))), range(3))


def test_rounded_probabilities_are_rescaled(run):
    rounded = [{"proba": np.round(scores(row), 2).tolist()} for row in STREAM]
    exact = run(jsonl(STREAM), jsonl(REFERENCE))[0]["prevalence"]
    assert run(jsonl(rounded), jsonl(REFERENCE))[0]["prevalence"] == pytest.approx(exact, abs=0.01)


def test_no_row_goes_missing_silently(replay, tmp_path):
    rows = csv_text(records(size=100)).splitlines(keepends=True)
    rows[10], rows[20], rows[30] = '"0.5,0.3,0.2\n', "0.5,0.5\n", "0.5,0.3,0.2,7\n"
    (stream := tmp_path / "s.csv").write_text("".join(rows))
    outcome = replay(stream)
    assert outcome.reports[0]["records"] == 97
    assert re.findall(r"line (\d+): dropped", outcome.err) == ["11", "21", "31"]


def test_classes_gives_the_order_of_a_list(replay, tmp_path):
    def listed(name, rows):
        return write(tmp_path / name, [{"proba": scores(row), "label": row["label"]} for row in rows])

    outcome = replay(listed("s", STREAM), "--classes", ",".join(CLASSES), reference=listed("r", REFERENCE))
    assert outcome.reports[0]["prevalence"]["lost"] == pytest.approx(0.4, abs=0.06)
