"""Where columns are not found, the message lists those that were, and its flags read the file."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.advice import advised
from tests.support.daemon import Daemon
from tests.support.layouts import PETS, RISKS, assert_right, columns, written
from tests.support.model import MARCH, csv_text, records

BITS = [0, 1]


def logit(p):
    return float(np.log((p + 1e-6) / (1 - p + 1e-6)))


def with_features(layout):
    """Columns that might be mistaken for labels and scores."""
    rng = np.random.default_rng(0)

    def noise():
        return {"id": int(rng.integers(1e9)), "is_new": int(rng.integers(2)), "usage": round(rng.random(), 3)}

    return lambda row, top: noise() | layout(row, top)


# The classes, a record, and what the reference calls its label.
FILES = {
    "a prefix": (PETS, columns(PETS, "prob_{}"), "truth"),
    "bare classes": (PETS, lambda row, top: columns(PETS, "{}")(row, top) | {"best": top}, "species"),
    "tidymodels": (PETS, lambda row, top: {".pred_class": top} | columns(PETS, ".pred_{}")(row, top), "pet"),
    "tidymodels, with its own label": (PETS, columns(PETS, ".pred_{}"), ".truth"),
    "classes from 1, columns from 0": ([1, 2, 3], columns(range(3)), "label"),
    "H2O": (BITS, lambda row, top: {"predict": top, "p0": row[0], "p1": row[1]}, "y"),
    "numbered columns": (sorted(PETS), columns(range(3), "out{}"), "kind"),
    "a list in its own order": (PETS, lambda row, _: {"output": str(row).replace(",", "")}, "label"),
    "logits": (PETS, lambda row, top: columns(PETS, "{}_logit")(np.log(np.add(row, 1e-6)), top), "actual"),
    "a score": (BITS, lambda row, top: {"flag": top, "risk": row[1]}, "defaulted"),
    "a score of the first class": (BITS, lambda row, _: {"safety": row[0]}, "defaulted"),
    "a score of a named class": (RISKS, lambda row, _: {"risk": row[1]}, "outcome"),
    "a margin": (BITS, lambda row, _: {"raw_score": logit(row[1])}, "target"),
    "a probability called prediction": (BITS, lambda row, _: {"prediction": row[1]}, "label"),
    "predicted classes": (PETS, lambda row, top: {"bert_pred": top}, "true_label"),
    "a language model": (PETS, lambda row, top: {"answer": top, "certainty": max(row)}, "gold"),
    "ranked classes": (PETS, lambda row, top: {"class_1": top, "rank": 1, "prob_1": max(row)}, "label"),
    "a probability called confidence": (
        BITS,
        lambda row, top: {"prediction": top, "confidence": row[1]},
        "label",
    ),
    "PyCaret 2": (BITS, lambda row, top: {"Label": top, "Score": max(row)}, "Approved"),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("name", FILES)
def test_a_references_advice_reads_it_and_its_stream(read, name, suffix):
    classes, layout, label = FILES[name]
    files = written(with_features(layout), classes, label)
    assert_right(read(*files, *advised(read(*files, suffix=suffix).refusal), suffix=suffix), classes)


@pytest.mark.parametrize(
    ("classes", "layout"),
    [
        (PETS, columns(PETS, "prob_{}")),
        (PETS, lambda row, _: {"reply": {"scores": row}}),
        (PETS, lambda row, top: {"reply": [columns(PETS, "{}")(row, top)]}),
        (PETS, lambda row, top: {"answer": top, "conf": max(row)}),
        (PETS, lambda row, top: {"prediction": top, "confidence": max(row)}),
        (PETS, lambda row, top: {"label": top, "score": max(row)}),
        (PETS, lambda row, top: {"prediction": top}),
        (PETS, lambda row, top: {"answer": top}),
        (PETS, lambda row, _: {"predictions": [row]}),
        (RISKS, lambda row, _: {"bad_probability": row[1]}),
        (RISKS, lambda row, top: {"answer": top, "conf": max(row)}),
        (BITS, lambda row, top: {"label": top, "score": max(row)}),
        (BITS, lambda row, top: {"flag": top, "risk": row[1]}),
        (BITS, lambda row, top: {"score": top}),
        (BITS, lambda row, top: {"prediction": top, "score": row[0]}),
        (BITS, lambda row, top: {"prediction": top, "proba": max(row)}),
        (BITS, lambda row, top: {"prediction": top, "confidence": row[1]}),
        (PETS, lambda row, top: {"prediction": top, "proba": row[::-1]}),
        (PETS, lambda row, _: {"reply": {"ids": [7, 8, 9], "displayNames": PETS[::-1], "scores": row[::-1]}}),
    ],
)
def test_a_streams_advice_reads_it(read, classes, layout):
    stream, reference = written(with_features(layout), classes)[0], written(columns(classes), classes)[1]
    assert_right(read(stream, reference, *advised(read(stream, reference).refusal)), classes)


def test_advice_overrides_a_wrong_flag(read):
    files = written(lambda row, top: {"bert_pred": top}, PETS, "true_label")
    wrong = ["--field", "label=true_label", "--field", "score=bert_pred"]
    assert_right(read(*files, *wrong, *advised(read(*files, *wrong).refusal)), PETS)


@pytest.mark.parametrize(
    "layout",
    [lambda row, _: {"score": 100 * row[1]}, lambda row, _: {"p_0": 100 * row[0], "p_1": 100 * row[1]}],
)
def test_percentages_are_named_and_not_taken_for_logits(read, layout):
    refusal = read(*written(layout, BITS)).refusal
    assert "percentages" in refusal
    assert "To read it" not in refusal


def test_the_time_is_found_where_windows_need_it(read):
    stream, reference = written(columns(PETS), PETS)
    stream = [{"time_ms": 12.5, "created_at": MARCH + at} | row for at, row in enumerate(stream)]
    flags = advised(read(stream, reference, "--window", "1h").refusal)
    assert flags == ["--field", "timestamp=created_at"]
    assert_right(read(stream, reference, "--window", "1h", *flags), PETS)


def test_a_prediction_is_never_advised_as_the_label(read):
    stream, _ = written(lambda row, top: {"best": top} | columns(PETS)(row, top), PETS)
    refusal = read(stream, stream).refusal
    assert "Found: 'best', 'p_dog', 'p_cat', 'p_fox'" in refusal
    assert "label=best" not in refusal


def test_predicted_classes_at_a_threshold_of_their_own(read):
    stream, reference = written(lambda row, _: {"prediction": int(row[1] > 0.9), "score": row[1]}, BITS)
    stream, flags = [{"prediction": row["prediction"]} for row in stream], []
    for _ in range(2):
        flags += advised(read(stream, reference, *flags).refusal)
    assert flags == ["--quantifier", "acc", "--scores", "labels"]
    assert_right(read(stream, reference, *flags), BITS)


def test_a_post_is_answered_with_the_flags(reference):
    rows = [{key.replace("p_", "prob_"): p for key, p in row.items()} for row in records(size=20)]
    with Daemon("run", "http", "--reference", reference) as daemon:
        _, answer = daemon.post("/v1/predictions", rows)
    assert advised(answer["errors"][0]) == ["--field", "p_*=prob_*"]


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda row: {key.upper(): p for key, p in row.items()},
        lambda row: {"message": json.dumps(row)},
        lambda row: {key: {"double": p} for key, p in row.items()},
    ],
    ids=["capitals", "JSON in a string", "Avro's unions as JSON"],
)
@pytest.mark.parametrize("save", [list, csv_text])
def test_a_name_that_is_advised_for_the_stream_leaves_the_reference_readable(read, wrapped, save):
    stream, reference = written(columns(PETS), PETS)
    files = list(map(wrapped, stream)), save(reference)
    assert_right(read(*files, *advised(read(*files).refusal)), PETS)


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_a_table_that_pandas_saved_as_one_object_is_named(read, orient):
    stream, reference = map(pd.DataFrame, written(columns(PETS), PETS))
    good = stream.to_json(orient="records"), reference.to_json(orient="records")
    assert "orient='records'" in read(stream.to_json(orient=orient), good[1]).refusal
    assert "orient='records'" in read(good[0], reference.to_json(orient=orient)).refusal
    assert_right(read(*good), PETS)
