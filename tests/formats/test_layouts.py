"""Scores as libraries and warehouses write them are read with no flag, or with the obvious ones."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.advice import advised
from tests.support.layouts import PETS, RISKS, assert_right, columns, written
from tests.support.model import CLASSES, USUAL, csv_text, records, scores, write

DIGITS, BITS = [0, 1, 2], [0, 1]


def ranked(row, classes=PETS):
    return sorted(zip(classes, row, strict=True), key=lambda pair: -pair[1])


LAYOUTS = {
    "BigQuery ML": (PETS, lambda row, _: {"proba": [{"label": k, "prob": p} for k, p in ranked(row)]}),
    "names beside a sorted list": (
        PETS,
        lambda row, _: {"labels": [k for k, _ in ranked(row)], "proba": [p for _, p in ranked(row)]},
    ),
    "names and scores in one object": (PETS, lambda row, _: {"proba": {"scores": row, "names": PETS}}),
    "scikit-learn's names": (PETS, lambda row, _: {"classes_": PETS, "proba": row}),
    "names joined by commas": (PETS, lambda row, _: {"classes": ",".join(PETS), "proba": row}),
    "names as numpy prints them": (PETS, lambda row, _: {"classes": str(np.array(PETS)), "proba": row}),
    "a ranking beside a list": (
        DIGITS,
        lambda row, _: {"proba": row, "best": [k for k, _ in ranked(row, DIGITS)]},
    ),
    "pairs under any keys": (PETS, lambda row, _: {"proba": [{"Tag": k, "P": p} for k, p in ranked(row)]}),
    "fastText": (PETS, lambda row, top: {"prediction": f"__label__{top}", "confidence": max(row)}),
    "joined by pipes": (DIGITS, lambda row, _: {"proba": "|".join(f"{p:.5f}" for p in row)}),
    "joined by commas": (DIGITS, lambda row, _: {"proba": ",".join(f"{p:.5f}" for p in row)}),
    "LABEL_n": (
        DIGITS,
        lambda row, _: {"proba": [{"label": f"LABEL_{k}", "score": p} for k, p in ranked(row, DIGITS)]},
    ),
    "LABEL_n for stars": (
        [1, 2, 3],
        lambda row, _: {"proba": {f"LABEL_{k}": p for k, p in ranked(row, DIGITS)}},
    ),
    "numpy": (DIGITS, lambda row, _: {"proba": str(np.array(row))}),
    "numpy's repr": (DIGITS, lambda row, _: {"proba": repr(np.array(row, np.float32))}),
    "numpy's scalars": (DIGITS, lambda row, _: {"proba": str(list(np.array(row)))}),
    "PostgreSQL": (DIGITS, lambda row, _: {"proba": "{" + ",".join(map(str, row)) + "}"}),
    "a Python dict": (DIGITS, lambda row, _: {"proba": str(dict(enumerate(row)))}),
    "a number as text": (BITS, lambda row, _: {"score": str(row[1])}),
    "one score in proba": (BITS, lambda row, _: {"proba": round(row[1]) if max(row) > 0.99 else row[1]}),
    "just past 1": (BITS, lambda row, _: {"score": 1.00001 if row[1] > 0.99 else row[1]}),
    "just under 0": (BITS, lambda row, _: {"score": -0.00001 if row[1] < 0.01 else row[1]}),
    "one class's column": (RISKS, lambda row, _: {"p_bad": row[1]}),
    "one column and a p-value": (RISKS, lambda row, _: {"p_good": row[0], "p_value": 0.03}),
    "a p-value": (BITS, lambda row, _: {"p_0": row[0], "p_1": row[1], "p_value": 0.03}),
    "a score and two p-values": (BITS, lambda row, _: {"score": row[1], "p_value": 0.03, "p_adj": 0.1}),
    "a confidence": (PETS, lambda row, top: {"prediction": top, "confidence": max(row)}),
    "a confidence called score": (PETS, lambda row, top: {"prediction": top, "score": max(row)}),
    "a confidence of two classes": (BITS, lambda row, top: {"prediction": top, "score": max(row)}),
    "PyCaret": (RISKS, lambda row, top: {"prediction_label": top, "prediction_score": max(row)}),
    "a confidence in words": (PETS, lambda row, top: {"prediction": top, "confidence": "high"}),
    "a high threshold": (BITS, lambda row, _: {"prediction": int(row[1] > 0.9), "score": row[1]}),
    "a decision beside a score": (BITS, lambda row, top: {"prediction": "ny"[top], "score": row[1]}),
}


def as_csv(rows):
    quoted = [{key: '"' + str(value).replace('"', '""') + '"' for key, value in row.items()} for row in rows]
    return csv_text(quoted)


@pytest.mark.parametrize("save", [list, as_csv])
@pytest.mark.parametrize("name", LAYOUTS)
def test_without_flags(read, name, save):
    classes, layout = LAYOUTS[name]
    assert_right(read(*map(save, written(layout, classes))), classes)


@pytest.mark.parametrize(
    ("classes", "layout", "flags"),
    [
        (BITS, lambda row, top: {"predict": top, "p0": row[0], "p1": row[1]}, ["--field", "p_*=p*"]),
        (PETS, lambda row, top: columns(PETS, "{}")(row, top) | {"guess": top.title()}, ["--field", "p_*=*"]),
        (PETS, lambda row, _: {"kinds": PETS, "proba": row}, ["--field", "classes=kinds"]),
        (BITS, lambda row, _: {"p_churn": row[1]}, ["--field", "p_1=p_churn"]),
        (BITS, lambda row, top: {"prediction": top, "score": max(row)}, ["--top-k", 1]),
        (BITS, lambda row, top: {"prediction": top, "score": max(row)}, ["--quantifier", "acc"]),
        (PETS, lambda row, top: {"prediction": top, "score": max(row)}, ["--quantifier", "acc"]),
        (
            BITS,
            lambda row, top: {"prediction_label": top, "prediction_score": max(row)},
            ["--field", "score=prediction_score"],
        ),
    ],
)
def test_with_the_flags_that_one_would_try(read, classes, layout, flags):
    assert_right(read(*map(as_csv, written(layout, classes)), *flags), classes)


def test_a_stream_with_confidences_beside_a_reference_with_one_score(read):
    stream, _ = written(lambda row, top: {"prediction": top, "score": max(row)}, BITS)
    assert_right(read(stream, written(lambda row, _: {"score": row[1]}, BITS)[1]), BITS)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize(("classes", "numbers"), [([1, 2], BITS), (BITS, [1, 2]), ([1, 2, 3], DIGITS)])
def test_columns_that_count_from_another_start(read, classes, numbers, suffix):
    stream, _ = written(columns(numbers), classes)
    assert_right(read(stream, written(columns(classes), classes)[1], suffix=suffix), classes)


@pytest.mark.parametrize("save", [list, as_csv])
def test_names_under_any_other_key_are_not_passed_over(read, save):
    stream, _ = written(lambda row, _: {"proba": [row[1], row[0], row[2]], "order": sorted(PETS)}, PETS)
    files = save(stream), written(columns(PETS), PETS)[1]
    assert_right(read(*files, *advised(read(*files).refusal)), PETS)


@pytest.mark.parametrize(
    ("record", "flags"),
    [
        (lambda row: {"out": {"proba": row}, "classes": PETS[::-1]}, ["--field", "proba=out.proba"]),
        (
            lambda row: {"predictions": [{"scores": row, "displayNames": PETS[::-1]}]},
            ["--input-format", "kserve"],
        ),
        (
            lambda row: {"outputs": {"scores": [row], "kinds": PETS[::-1]}},
            ["--input-format", "tf-serving", "--field", "classes=kinds"],
        ),
    ],
)
def test_names_win_over_position(read, record, flags):
    stream, _ = written(lambda row, _: record(row[::-1]), PETS)
    assert_right(read(stream, written(columns(PETS), PETS)[1], *flags), PETS)


def as_decimals(row):
    return [(name, Decimal(f"{p:.5f}")) for name, p in ranked(row)]


@pytest.mark.parametrize(
    "column",
    [
        lambda rows: pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(rows)),
        lambda rows: pa.array([str(row).encode() for row in rows], pa.binary()),
        lambda rows: pa.array(map(as_decimals, rows), pa.map_(pa.string(), pa.decimal128(6, 5))),
    ],
    ids=["a tensor", "text as bytes", "a map of decimals"],
)
def test_parquets_other_types(replay, tmp_path, column):
    stream, reference = written(columns(PETS), PETS)
    table = {"proba": column(list(map(scores, stream))), "region": [b"eu"] * 600}
    table["id"] = pa.array([b"\xff"] * 600, pa.binary_view())
    pq.write_table(pa.table(table), path := tmp_path / "s.parquet")
    reference = write(tmp_path / "r.csv", reference)
    assert_right(replay(path, reference=reference), PETS)
    assert replay(path, "--segment-by", "region", reference=reference).reports[-1]["segment"] == "eu"


def test_hugging_faces_own_names_for_classes(read):
    stream, _ = written(LAYOUTS["LABEL_n"][1], DIGITS)
    outcome = read(
        [row["proba"] for row in stream], written(columns(PETS), PETS)[1], "--input-format", "huggingface"
    )
    assert_right(outcome, PETS)


@pytest.mark.parametrize(
    ("odd", "is_read"),
    [(1.0, True), (1, True), ("1.0", True), ("100%", True), (None, False), (True, False), ([1.0], False)],
)
def test_an_odd_score_among_many_classes_touches_no_other_record(read, odd, is_read):
    classes, shares = list("abcdefgh"), [1 / 8] * 8
    reference = records(shares, 800, 0, classes=classes, labelled=True)
    stream, sure = records(shares, 400, classes=classes), {f"p_{name}": 0.0 for name in classes}
    clean = read(stream + [sure | {"p_c": 1.0}] * is_read, reference, suffix=".csv").reports
    assert read([*stream, sure | {"p_c": odd}], reference).reports == clean
    assert clean[0]["records"] == 400 + is_read


def test_names_that_first_come_in_a_later_file(replay, tmp_path):
    by_file = [[None], ["eu"], ["eu", "us", None], ["", "größe", 'a"b'], list(map(str, range(40))), [7, "eu"]]
    files = [
        [row | {"zone": zones[at % len(zones)]} for at, row in enumerate(records(size=80, labelled=True))]
        for zones in by_file
    ]
    for row in files[0] + files[1]:
        row["label"] = CLASSES[0]
    (folder := tmp_path / "log").mkdir()
    for at, rows in enumerate(files):
        write(folder / f"{at}.jsonl", rows)
    whole = write(tmp_path / "whole.jsonl", [row for rows in files for row in rows])
    reports = replay(folder, "--segment-by", "zone").reports
    assert reports == replay(whole, "--segment-by", "zone").reports
    sizes = {report["segment"]: report["records"] for report in reports}
    assert (sizes[""], sizes["eu"], sizes["größe"], sizes["7"]) == (480, 147, 27, 42)


def test_a_first_record_with_no_score_costs_only_itself(read):
    stream, reference = written(lambda row, top: {"prediction": top, "score": row[1]}, BITS)
    assert_right(read([{"prediction": 1}, *stream], reference), BITS)


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_r_gives_its_row_names_no_heading(read, separator):
    def table(rows):
        lines = [[f'"{name}"' for name in rows[0]]]
        lines += [[f'"{3 * at + 1}"', *map(str, row.values())] for at, row in enumerate(rows)]
        return "".join(separator.join(line) + "\n" for line in lines)

    assert_right(read(*map(table, written(columns(PETS), PETS))), PETS)


def test_each_header_names_the_rows_below_it(read):
    stream, reference = written(columns(PETS), PETS)
    turned = [dict(reversed(row.items())) for row in stream[200:]]
    assert_right(read(csv_text(stream[:200]) + csv_text(turned), reference), PETS)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_a_column_of_a_new_class_is_named(read, suffix):
    stream, _ = written(columns(PETS), PETS)
    refusal = read(stream, written(columns(PETS[:2]), PETS[:2])[1], suffix=suffix).refusal
    assert "the column 'p_fox' holds the probability of a class that the reference lacks" in refusal


def test_a_key_of_a_new_class_is_named(read):
    stream, _ = written(lambda row, _: {"proba": dict(zip(PETS, row, strict=True))}, PETS)
    refusal = read(stream, written(columns(PETS[:2]), PETS[:2])[1]).refusal
    assert "the key 'fox' holds the probability of a class that the reference lacks" in refusal


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_missing_header_is_named(read, separator):
    stream, reference = written(columns(PETS), PETS)
    bare = [csv_text(rows, separator).partition("\n")[2] for rows in (stream, reference)]
    assert "It has no header" in read(bare[0], reference).refusal
    assert "It has no header" in read(stream, bare[1]).refusal


def test_string_views_with_several_models(replay, read, tmp_path):
    stream, reference = written(columns(PETS), PETS)
    read(stream, reference)
    table = pa.Table.from_pylist(stream + stream[:50])
    table = table.append_column("model", pa.array(["a"] * 600 + ["b"] * 50, pa.string_view()))
    pq.write_table(table, tmp_path / "views.parquet")
    assert_right(replay(tmp_path / "views.parquet", "--model", "a", reference=tmp_path / "r.jsonl"), PETS)


@pytest.mark.parametrize("kind", ["parquet", "rows", "tensors"])
def test_names_under_an_unusual_name_are_not_passed_over(replay, tmp_path, kind):
    rows = [{"outcomes": CLASSES[::-1], "proba": scores(row)[::-1]} for row in records(USUAL, 1000)]
    if kind == "parquet":
        given = [write(tmp_path / "log.parquet", [row | {"tokens": ["a", "b"]} for row in rows])]
    else:
        as_tensors = [
            {"outputs": [{"name": key, "shape": [1, 3], "data": row[key]} for key in row]} for row in rows
        ]
        responses = [{"predictions": [row]} for row in rows] if kind == "rows" else as_tensors
        given = [write(tmp_path / "log.jsonl", responses), "--input-format", "kserve"]
    assert "pass --field classes=outcomes" in replay(*given).refusal
    (report,) = replay(*given, "--field", "classes=outcomes").reports
    assert list(map(report["prevalence"].get, CLASSES)) == pytest.approx(USUAL, abs=0.04)
