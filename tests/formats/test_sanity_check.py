"""Misread scores are refused with the flag that mends them. A shift never is."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch import Monitor
from tests.support.advice import advised
from tests.support.daemon import Daemon
from tests.support.layouts import PETS, RISKS, assert_right, columns, written
from tests.support.model import STORM, USUAL, draw, records, scores

BITS = [0, 1]


@pytest.mark.parametrize(
    ("classes", "layout", "cause"),
    [
        (PETS, lambda row, _: {"proba": row}, "another order of the columns fits the labels far better"),
        (PETS, columns(["cat", "fox", "dog"]), "another order of the columns"),
        (RISKS, lambda row, _: {"proba": row}, "the scores run backwards"),
        (BITS, lambda row, _: {"score": row[0]}, "the scores run backwards"),
        (BITS, lambda row, _: {"p_1": row[0]}, "the scores run backwards"),
        (BITS, lambda row, top: {"best": top, "score": max(row)}, "the top class's confidence"),
    ],
)
def test_a_misread_reference(read, driftwatch, tmp_path, classes, layout, cause):
    files = written(layout, classes)
    refusal = read(*files).refusal
    assert cause in refusal
    assert_right(read(*files, *advised(refusal)), classes)
    for command in (["check"], ["run", "http", "--dry-run"]):
        assert driftwatch(*command, "--reference", tmp_path / "r.jsonl").refusal.endswith(refusal[12:])


def test_digits_in_the_order_of_text(read):
    order = sorted(range(12), key=str)
    posteriors, labels = draw([1 / 12] * 12, 600, separation=3)
    rows = [
        {"proba": row[order].tolist(), "label": int(k)} for row, k in zip(posteriors, labels, strict=True)
    ]
    flags = advised(read(rows, rows).refusal)
    assert flags == ["--classes", "0,1,10,11,2,3,4,5,6,7,8,9"]
    assert read(rows, rows, *flags).reports[0]["accuracy"] > 0.8


@pytest.mark.parametrize("flags", [[], ["--quantifier", "acc"]])
@pytest.mark.parametrize(
    ("classes", "layout", "cause"),
    [
        (BITS, lambda row, _: {"score": max(row)}, "the top class's confidence"),
        (PETS, lambda row, _: {"proba": sorted(row, reverse=True)}, "sorted by size"),
    ],
)
def test_scores_that_name_no_class(read, classes, layout, cause, flags):
    (stream, reference), good = written(layout, classes), written(columns(classes), classes)
    assert cause in read(good[0], reference, *flags).refusal
    assert cause in read(stream, good[1], *flags).refusal
    assert read(stream, good[1], *flags, "--sanity-check", "false").reports


@pytest.mark.parametrize(
    ("classes", "layout"),
    [(PETS, lambda row, _: {"proba": row[::-1]}), (BITS, lambda row, _: {"score": row[0]})],
)
def test_a_labelled_stream_in_another_order(read, classes, layout):
    stream, reference = written(layout, classes)[1][:600], written(columns(classes), classes)[1]
    (report,) = read(stream, reference, *advised(read(stream, reference).refusal)).reports
    assert report["quantified"] == pytest.approx(report["actual"], abs=0.05)


def test_a_rare_classs_score_that_runs_backwards_needs_no_labels(read):
    def rows(seed):
        posteriors, labels = draw([0.95, 0.05], 2000, seed, separation=1)
        odds = posteriors[:, 1] / posteriors[:, 0] / 19
        return [{"p_1": each / (1 + each), "label": int(k)} for each, k in zip(odds, labels, strict=True)]

    stream = [{"score": 1 - row["p_1"]} for row in rows(1)]
    flags = advised(read(stream, rows(0)).refusal)
    assert flags == ["--positive", "0"]
    assert not any(report["shifted"] for report in read(stream, rows(0), *flags).reports)


def test_a_short_stream_of_confidences(read):
    stream, _ = written(lambda row, _: {"score": max(row)}, BITS)
    assert "the top class's confidence" in read(stream[:400], written(columns(BITS), BITS)[1]).refusal


@pytest.mark.parametrize("threshold", [0.02, 0.98])
def test_a_predicted_class_at_any_threshold_is_no_sign_of_misreading(read, threshold):
    files = written(lambda row, _: {"prediction": int(row[1] > threshold), "p_1": row[1]}, BITS)
    assert_right(read(*files), BITS)


def test_each_version_is_held_to_its_own_reference(read):
    stream, reference = written(columns(BITS), BITS)
    reference = [row | {"v": version} for version in "ab" for row in reference]
    stream = [row | {"v": "a"} for row in stream] + [{"score": max(row.values()), "v": "b"} for row in stream]
    assert "version 'b': the score is the top" in read(stream, reference, "--version-by", "v").refusal


def test_the_daemon_drops_misread_records_until_they_are_mended(reference):
    sorted_rows = [{"proba": sorted(scores(row), reverse=True)} for row in records(size=1000)]
    with Daemon("run", "http", "--reference", reference) as daemon:
        _, answer = daemon.post("/v1/predictions", sorted_rows)
        assert (answer["accepted"], answer["dropped"]) == (0, 1000)
        assert "sorted by size" in answer["errors"][0]
        assert daemon.post("/v1/predictions", sorted_rows[0])[1]["dropped"] == 1
        daemon.wait_for_metric("records_dropped_total", 1001, reason="misread")
        assert daemon.post("/v1/predictions", records(STORM))[1] == {"accepted": 1000, "dropped": 0}


def test_a_monitor_refuses_predicted_classes_in_place_of_scores():
    monitor = Monitor(*draw([0.7, 0.3], 1000))
    with pytest.raises(ValueError, match="every score is exactly 0 or 1"):
        monitor.update(draw([0.7, 0.3], 200, seed=1)[0].argmax(axis=1))


@settings(max_examples=25)
@given(
    usual=st.sampled_from([USUAL, [0.98, 0.02], [0.3, 0.7]]),
    weights=st.lists(st.sampled_from([1e-9, 0.01, 0.3, 1]), min_size=3, max_size=3),
    separation=st.sampled_from([0.5, 1, 3]),
    sharpness=st.sampled_from([0.4, 1, 3]),
    places=st.sampled_from([2, 12]),
    labelled=st.booleans(),
)
def test_no_shift_in_the_classes_is_refused(usual, weights, separation, sharpness, places, labelled):
    def scored(shares, seed):
        posteriors, labels = draw(shares, 2000, seed, separation, sharpness)
        posteriors *= usual
        return (posteriors / posteriors.sum(axis=1, keepdims=True)).round(places), labels

    monitor = Monitor(*scored(usual, 0), window=1000, quantifier="pacc")
    posteriors, labels = scored(np.divide(weights[: len(usual)], sum(weights[: len(usual)])), 1)
    reports = [
        report
        for rows in np.array_split(np.arange(len(labels)), 40)
        for report in monitor.update(posteriors[rows], labels=labels[rows] if labelled else None)
    ]
    assert reports
