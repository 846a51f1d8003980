"""The baselines of the whole and of segments, and the weights that correct a model's probabilities."""

import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.fraud import CLASSES, MONDAY, draw, named, scores_of


def test_small_segments_that_are_alike_get_the_wholes_share():
    rng, names = np.random.default_rng(0), np.arange(40)
    scores, labels = draw(0.005, 10_000, rng)
    monitor = Monitor(scores, named(labels), classes=CLASSES, segments=rng.choice(names, 10_000), window=5000)
    reports = monitor.update(draw(0.005, 200_000, rng)[0], segments=np.tile(names, 5000))
    assert len(reports) == 80
    for report in reports:
        assert report["baseline"]["fraud"] == pytest.approx(0.005, abs=0.002)
        assert report["prevalence"]["fraud"] == pytest.approx(0.005, abs=0.0035)
        assert not report["shifted"]


def test_a_segment_that_stands_out_keeps_its_share_and_can_alert():
    rng, segments = np.random.default_rng(0), np.tile(["rare", *["common"] * 9], 2000)
    swinging = np.repeat(rng.uniform(0.05, 0.55, 20), 1000)
    scores, labels = draw(np.where(segments == "rare", 0.005, swinging), 20_000, rng)
    times = MONDAY + 60 * np.arange(20_000)
    monitor = Monitor(scores, named(labels), classes=CLASSES, segments=segments, timestamps=times, window=500)
    _, report = monitor.update(draw(0.25, 500, rng)[0], segments=["rare"] * 500)
    assert report["baseline"]["fraud"] == pytest.approx(0.005, abs=0.004)
    assert report["tolerance"]["fraud"] < 0.002
    assert "fraud" in report["shifted"]


def test_a_segment_that_stands_out_does_not_stop_the_others_from_being_shrunk():
    rng, segments = np.random.default_rng(0), np.tile(np.arange(20), 400)
    scores, labels = draw(np.where(segments == 0, 0.3, 0.01), 8000, rng)
    monitor = Monitor(scores, named(labels), classes=CLASSES, segments=segments, window=400)
    reports = monitor.update(scores, segments=segments)
    baselines = {each["segment"]: each["baseline"]["fraud"] for each in reports if each["segment"]}
    assert baselines.pop("0") == pytest.approx(0.3, abs=0.05)
    assert list(baselines.values()) == pytest.approx([0.01] * 19, abs=0.003)


def test_a_baseline_may_leave_out_one_class_and_no_more():
    scores, labels = np.eye(3)[np.arange(300) % 3], ["a", "b", "c"] * 100
    monitor = Monitor(scores, labels, classes=["a", "b", "c"], baseline="c=0.1,a=0.3", window=300)
    assert monitor.update(scores)[0]["baseline"] == pytest.approx({"a": 0.3, "b": 0.6, "c": 0.1})
    for baseline in ("a=0.3", "a=0.7,b=0.6"):
        with pytest.raises(ValueError, match="baseline"):
            Monitor(scores, labels, classes=["a", "b", "c"], baseline=baseline)


@pytest.mark.parametrize("version", ["v1", "downsampled"])
@pytest.mark.parametrize("in_reference", [0.005, 0.2])
def test_weights_correct_the_probabilities_whatever_the_model_was_trained_on(version, in_reference):
    rng = np.random.default_rng(0)
    scores, labels = draw(in_reference, 40_000, rng, version)
    monitor = Monitor(scores, named(labels), classes=CLASSES, baseline="fraud=0.005", window=100_000)
    truth = (np.arange(100_000) < 520).astype(int)
    scores = scores_of(truth, rng, version)
    (report,) = monitor.update(scores)
    fraud, ok = scores * report["weights"]["fraud"], (1 - scores) * report["weights"]["ok"]
    assert np.mean(fraud / (fraud + ok)) == pytest.approx(0.0052, rel=0.1)
    assert report["baseline"] == pytest.approx({"ok": 0.995, "fraud": 0.005})
