import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from driftwatch import Monitor
from driftwatch.quantifiers import ACC, CC, EMQ, KDEyML
from tests.support.model import STORM, USUAL, draw

REFERENCE = draw(USUAL, 3000)


@pytest.mark.parametrize("assume", ["label-shift", "any"])
def test_it_is_the_monitors_interval(assume):
    scores = draw(STORM, 1000, 1)[0]
    (report,) = Monitor(*REFERENCE, assume=assume).update(scores)
    intervals = EMQ(calib_function="bcts").fit(*REFERENCE).predict_interval(scores, assume=assume)
    assert intervals == {
        k: pytest.approx((report["lower"][str(k)], report["upper"][str(k)])) for k in range(3)
    }


@pytest.mark.parametrize("method", [EMQ, KDEyML, ACC, CC])
def test_it_holds_under_label_shift_and_spans_the_estimate(method):
    rng, held = np.random.default_rng(0), []
    for seed in range(1, 60, 10):
        quantifier = method().fit(*draw(USUAL, 1000, 100 + seed))
        for each in range(seed, seed + 5):
            scores, labels = draw(rng.dirichlet([2, 2, 2]), 300, each, exact=False)
            shares = quantifier.predict(scores)
            for k, (lower, upper) in quantifier.predict_interval(scores).items():
                assert 0 <= lower <= shares[k] <= upper <= 1
                held.append(lower <= np.mean(labels == k) <= upper)
    assert np.mean(held) >= 0.93


def test_with_a_classifier_it_needs_held_out_scores():
    X, y = np.log(REFERENCE[0]), np.array(["a", "b", "c"])[REFERENCE[1]]
    for method in (EMQ, ACC):
        quantifier = method(LogisticRegression()).fit(X, y)
        intervals = quantifier.predict_interval(X)
        assert 0.65 < intervals["a"][0] < 0.7 < intervals["a"][1] < 0.75
        assert pickle.loads(pickle.dumps(quantifier)).predict_interval(X) == intervals
    with pytest.raises(ValueError, match="estimator_fitted=True"):
        CC(LogisticRegression()).fit(X, y).predict_interval(X)
    model = LogisticRegression().fit(X[:1000], y[:1000])
    assert CC(model).fit(X[1000:], y[1000:], estimator_fitted=True).predict_interval(X).keys() == set("abc")
