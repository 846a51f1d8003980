import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwatch.engine.batch import Batch
from driftwatch.new_reference import join
from tests.support.advice import advised
from tests.support.model import CLASSES, MARCH, STORM, USUAL, records, scores, write


def traffic(shares=USUAL, size=3000, first_id=0, **options):
    rows = records(shares, size, labelled=True, **options)
    return [row | {"id": first_id + number} for number, row in enumerate(rows)]


@pytest.fixture
def make(driftwatch, tmp_path):
    """Runs the command on a log of `rows`, with the labels of those that are `labelled`."""

    def run(rows, *options, labelled=None, out="new.jsonl", shape=lambda row: row):
        log = [shape({key: value for key, value in row.items() if key != "label"}) for row in rows]
        labels = [{"id": row["id"], "label": row["label"]} for row in (labelled or rows)[::-1]]
        files = write(tmp_path / "log.jsonl", log), "--labels", write(tmp_path / "labels.csv", labels)
        return driftwatch("reference", *files, "-o", tmp_path / out, *options)

    return run


def written(tmp_path):
    return [json.loads(line) for line in (tmp_path / "new.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("out", ["new.csv", "new.tsv", "new.parquet", "new.jsonl"])
def test_a_new_reference_makes_the_new_shares_ordinary(make, replay, tmp_path, out):
    rows = traffic(STORM, 6000, start=MARCH, country="fr")
    done = make(rows, "--segment-by", "country", labelled=rows[::2], out=out)
    assert done.code == 0, done.err
    assert done.out.startswith(
        f"Wrote 3,000 rows to {tmp_path / out}, from 1 March 2027 00:00 to 01:39 UTC.\n50%"
    )
    stream = write(tmp_path / "s.jsonl", records(STORM, 3000, seed=5, country="fr"))
    reports = replay(stream, "--segment-by", "country", reference=tmp_path / out).reports
    assert [report["shifted"] for report in reports] == [[]] * 6
    assert list(reports[0]["baseline"]) == CLASSES
    assert reports[0]["baseline"]["lost"] == pytest.approx(0.4, abs=0.02)


def test_each_record_gets_its_own_label_and_no_id(make, tmp_path):
    rows = traffic(size=500)
    assert make(rows).code == 0
    new = written(tmp_path)
    assert [row["label"] for row in new] == [row["label"] for row in rows]
    assert np.allclose([scores(row) for row in new], [scores(row) for row in rows], atol=1e-4)
    assert "id" not in new[0]


def test_a_serving_log_of_logits_gives_a_flat_reference(make, reference, tmp_path):
    def response(row):
        logits = np.log(np.array(scores(row)) + 1e-9).tolist()
        return {"id": str(row["id"]), "outputs": [{"name": "y", "shape": [1, 3], "data": logits}]}

    rows, flags = traffic(size=500), ("--input-format", "kserve", "--scores", "logits")
    assert make(rows, *flags, "--reference", reference, shape=response).code == 0
    assert np.allclose([scores(row) for row in written(tmp_path)], [scores(row) for row in rows], atol=1e-4)


def test_predicted_classes_alone(make, tmp_path):
    def predicted(row):
        return {"id": row["id"], "prediction": CLASSES[np.argmax(scores(row))]}

    assert make(traffic(size=500), shape=predicted).code == 0
    assert set(written(tmp_path)[0]) == {"prediction", "label"}


@pytest.mark.parametrize(
    "has_label",
    [
        lambda row: row["p_lost"] > 0.3,
        lambda row: row["p_lost"] < 0.9,
        lambda row: row["label"] != "lost" or row["id"] % 2,
        lambda row: row["p_lost"] > 0.5 or row["id"] % 5 == 0,
    ],
    ids=["reviewed", "blocked", "one class is slow to settle", "reviewed beside a random sample"],
)
def test_labels_that_follow_the_scores_are_refused(make, tmp_path, has_label):
    rows = traffic()
    refusal = make(rows, labelled=list(filter(has_label, rows))).refusal
    assert "do not cover the scores evenly" in refusal
    assert not (tmp_path / "new.jsonl").exists()


@pytest.mark.parametrize("seed", range(5))
def test_a_small_random_sample_is_even(make, seed):
    rows, rng = traffic(), np.random.default_rng(seed)
    assert make(rows, labelled=[row for row in rows if rng.random() < 0.1]).code == 0


def test_a_period(make, tmp_path):
    before, after = traffic(start=MARCH - 86400), traffic(STORM, first_id=3000, start=MARCH)
    for options, labelled, lost in [
        (["--since", "2027-03-01"], None, 1200),
        (["--until", "1 March 2027"], None, 300),
        ([], before, 300),
    ]:
        assert make(before + after, *options, labelled=labelled).code == 0
        assert [row["label"] for row in written(tmp_path)].count("lost") == lost


def test_versions_repeats_corrections_and_labels_yet_to_come(make, tmp_path):
    old, new = traffic(size=500, build="b"), traffic(size=500, first_id=500, build="a")
    canary = traffic(size=20, first_id=1000, build="c")
    labelled = [old[0] | {"label": "lost"}, *old, *new, *canary, {"id": 9999, "label": ""}]
    done = make(old + old[:7] + new + canary, "--version-by", "build", labelled=labelled)
    assert "Left out version c: lost has 2 labels" in done.out
    assert "Left out 7 records that the log repeats." in done.out
    assert [row["build"] for row in written(tmp_path)] == ["b"] * 500 + ["a"] * 500
    assert (old[0]["label"], written(tmp_path)[0]["label"]) == ("ok", "lost")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"labelled": traffic(size=300, first_id=7000)},
            "none of the 300 records has an id among the 300",
        ),
        ({"shape": lambda row: row | {"id": None}}, "no record has an id"),
        (
            {"labelled": [row | {"label": "gone"} for row in traffic(size=300)]},
            "'gone' is not one of the classes",
        ),
        ({"labelled": traffic(size=300)[:20]}, "needs at least 5 of each class"),
        ({"out": "labels.csv"}, "is one of the inputs"),
        ({"out": "new.xlsx"}, "must end in one of .csv"),
        ({"options": ["--since", "2027-01-01"]}, "no record has a timestamp"),
        ({"options": ["--since", "soonish"]}, "--since: "),
        (
            {"options": ["--segment-by", "c"], "shape": lambda row: row | {"c": "=1+1"}, "out": "new.csv"},
            "as a formula",
        ),
    ],
)
def test_refusals(make, change, cause):
    keywords = {key: value for key, value in change.items() if key != "options"}
    assert cause in make(traffic(size=300), *change.get("options", []), **keywords).refusal


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=8))
def test_a_sample_is_bounded_ordered_and_even(sizes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(join, "_MOST_ROWS", 1000)
        sample = join.Sample(2)
    for numbers in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        sample.add(Batch(np.array([numbers, numbers], float)))
    kept = sample.rows().scores[0]
    assert min(sum(sizes), 400) <= len(kept) <= 1000
    assert (np.diff(kept) > 0).all()
    assert abs((kept < sum(sizes) / 2).sum() - len(kept) / 2) <= 1 + 0.1 * len(kept)


def with_id(layout):
    return lambda row: {"id": row["id"]} | layout(scores(row))


def top_class(name):
    return with_id(lambda row: {name: CLASSES[np.argmax(row)], "confidence": max(row)})


@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        (top_class("prediction"), []),
        (top_class("label"), ["--field", "prediction=label"]),
    ],
)
def test_a_confidence_is_kept(make, replay, tmp_path, shape, flags):
    rows = traffic()
    assert make(rows, *flags, shape=shape).code == 0
    new = written(tmp_path)
    assert [row["confidence"] for row in new] == pytest.approx([max(scores(row)) for row in rows])
    stream = write(tmp_path / "s.jsonl", list(map(shape, traffic(STORM, 1000, seed=5))))
    (report,) = replay(stream, *flags, reference=tmp_path / "new.jsonl").reports
    assert report["quantified"]["lost"] == pytest.approx(0.4, abs=0.05)


def test_a_column_that_only_fits_the_pattern_is_no_class(make, tmp_path):
    assert make(traffic(size=500, p_value=0.3)).code == 0
    assert list(written(tmp_path)[0]) == ["p_ok", "p_late", "p_lost", "label"]


@pytest.mark.parametrize(
    "shape",
    [
        with_id(lambda row: {"proba": row}),
        with_id(lambda row: dict(zip(["p_late", "p_ok", "p_lost"], row, strict=True))),
    ],
    ids=["a list", "misnamed columns"],
)
def test_the_advice_for_scores_in_another_order_is_about_the_log(make, replay, tmp_path, shape):
    flags = advised(make(traffic(), shape=shape).refusal)
    assert make(traffic(), *flags, shape=shape).code == 0
    stream = write(tmp_path / "s.jsonl", list(map(shape, traffic([0.1, 0.3, 0.6], 1000, seed=5))))
    (report,) = replay(stream, *flags, reference=tmp_path / "new.jsonl").reports
    assert report["quantified"] == pytest.approx({"ok": 0.1, "late": 0.3, "lost": 0.6}, abs=0.05)
