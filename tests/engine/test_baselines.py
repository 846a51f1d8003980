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
    scores, labels = draw(np.where(segments == "rare", 0.005, 0.3), 20_000, rng)
    times = MONDAY + 60 * np.arange(20_000)
    monitor = Monitor(scores, named(labels), classes=CLASSES, segments=segments, timestamps=times, window=500)
    _, report = monitor.update(draw(0.25, 500, rng)[0], segments=["rare"] * 500)
    assert report["baseline"]["fraud"] == pytest.approx(0.005, abs=0.004)
    assert "fraud" in report["shifted"]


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
