"""Quantifiers around a scikit-learn classifier."""

import doctest

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from driftwatch.quantifiers import ACC, CC, CDE, EMQ, MLPE, PACC, KDEyCS, KDEyHD, KDEyML, estimators
from tests.quantifiers.samples import CORRECTING, EVERY
from tests.support.model import draw

FEATURES, CODES = make_classification(3000, 6, n_clusters_per_class=1, flip_y=0, random_state=3)
NAMES = np.array(["spam", "ham"])[CODES]
X, y = FEATURES[:1000], NAMES[:1000]
# Four spam to one ham.
X_NEW = np.vstack([FEATURES[1000:][CODES[1000:] == code][:count] for code, count in enumerate([800, 200])])


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearSVC()], ids=repr)
def test_wraps_a_classifier_and_leaves_it_untrained(name, classifier):
    shares = EVERY[name](classifier).fit(X, y).predict(X_NEW)
    expected = (y == "spam").mean() if name == "mlpe" else 0.8
    assert shares["spam"] == pytest.approx(expected, abs=0.04 if name in CORRECTING else 0.15)
    assert not hasattr(classifier, "classes_")


def test_a_pipeline_gets_its_data_frame_and_nested_parameters():
    columns = list("abcdef")
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), columns)), LogisticRegression())
    quantifier = clone(PACC(pipeline)).set_params(estimator__logisticregression__alpha=2.0, cv=3)
    quantifier.fit(pd.DataFrame(X, columns=columns), pd.Series(y))
    assert quantifier.estimator_[-1].alpha == 2.0
    assert quantifier.predict(pd.DataFrame(X_NEW, columns=columns))["spam"] == pytest.approx(0.8, abs=0.04)


def test_errors_are_learnt_from_rows_that_the_classifier_has_not_seen():
    memoriser = KNeighborsClassifier(1)  # perfect on its own training rows, which would make ACC equal CC
    held_out = cross_val_predict(memoriser, X, y, cv=3, method="predict_proba")
    expected = ACC().fit(held_out, y).predict(clone(memoriser).fit(X, y).predict_proba(X_NEW))
    assert ACC(memoriser, cv=3).fit(X, y).predict(X_NEW) == expected
    assert CC(memoriser).fit(X, y).predict(X_NEW) != pytest.approx(expected)


def test_a_fitted_model_is_used_as_it_is():
    model = LogisticRegression().fit(X[:100], y[:100])
    expected = KDEyML().fit(model.predict_proba(X[100:]), y[100:]).predict(model.predict_proba(X_NEW))
    assert KDEyML(model).fit(X[100:], y[100:], estimator_fitted=True).predict(X_NEW) == pytest.approx(
        expected
    )
    assert clone(KDEyML(FrozenEstimator(model))).fit(X[100:], y[100:]).predict(X_NEW) == pytest.approx(
        expected
    )


def test_a_fitted_model_without_probabilities():
    quantifier = EMQ(LinearSVC().fit(X[:300], y[:300])).fit(X[300:], y[300:], estimator_fitted=True)
    assert quantifier.predict(X_NEW)["spam"] == pytest.approx(0.8, abs=0.04)


def test_a_fitted_models_class_without_rows_is_named():
    model = LogisticRegression().fit(X, ["eggs"] * 10 + list(y[10:]))
    with pytest.raises(ValueError, match="no rows of class 'eggs'"):
        EMQ(model).fit(X, y, estimator_fitted=True)


@pytest.mark.parametrize("method", [KDEyML, KDEyHD, KDEyCS])
def test_learner_is_another_name_for_estimator(method):
    forest = RandomForestClassifier(5, random_state=0)
    assert clone(method(learner=forest, bandwidth=0.1)).fit(X, y).predict(X_NEW) == method(forest).fit(
        X, y
    ).predict(X_NEW)
    with pytest.raises(ValueError, match="only one"):
        method(forest, learner=forest).fit(X, y)


@pytest.mark.parametrize("method", [EVERY["emq-plain"], CDE, MLPE])
def test_aggregate_on_a_classifiers_posteriors(method):
    model = LogisticRegression().fit(X, y)
    quantifier = method(model).fit(X, y)
    posteriors, expected = model.predict_proba(X_NEW), pytest.approx(quantifier.predict(X_NEW))
    assert quantifier.aggregate(posteriors, model.predict_proba(X), y) == expected
    assert quantifier.aggregate(posteriors, train_labels=y) == expected


def test_labels_alone_are_no_reference_for_a_method_that_learns_from_scores():
    with pytest.raises(ValueError, match="needs train_posteriors"):
        PACC().aggregate([[0.5, 0.5]], train_labels=[0, 1])


# These want one prediction for each row, where a quantifier gives one for the whole sample.
ONE_PREDICTION_A_ROW = {
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimators_pickle",
    "check_fit_idempotent",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", [EMQ, PACC])
def test_scikit_learns_estimator_checks(method):
    results = check_estimator(method(LogisticRegression()), on_fail=None)
    assert {each["check_name"] for each in results if each["status"] == "failed"} <= ONE_PREDICTION_A_ROW


def test_sparse_features():
    quantifier = EMQ(LogisticRegression()).fit(csr_array(X), y)
    assert quantifier.n_features_in_ == 6
    assert quantifier.predict(csr_array(X_NEW))["spam"] == pytest.approx(0.8, abs=0.04)


def test_emq_calibrates_a_model_trained_on_balanced_classes_unless_told_not_to():
    kept = (y == "ham") | (np.arange(len(y)) % 5 == 0)
    model, share = LogisticRegression(class_weight="balanced"), (y[kept] == "spam").mean()
    assert EMQ(model).fit(X[kept], y[kept]).predict(X[kept])["spam"] == pytest.approx(share, abs=0.02)
    assert EMQ(model, calib_function=None).fit(X[kept], y[kept]).predict(X[kept])["spam"] > share + 0.05


def test_emq_leaves_a_calibrated_model_alone():
    reference, (window, _) = draw([0.5, 0.5], 2000), draw([0.2, 0.8], 2000, seed=1)
    assert EMQ().fit(*reference).predict(window) == EMQ(calib_function=None).fit(*reference).predict(window)


@pytest.mark.parametrize("sharpness", [0.5, 3])
def test_emq_calibrates_a_timid_or_overconfident_model_of_even_classes(sharpness):
    shape = {"separation": 1.2, "sharpness": sharpness}
    reference, (window, _) = draw([0.5, 0.5], 4000, **shape), draw([0.2, 0.8], 4000, seed=1, **shape)
    assert EMQ().fit(*reference).predict(window)[1] == pytest.approx(0.8, abs=0.025)
    assert abs(EMQ(calib_function=None).fit(*reference).predict(window)[1] - 0.8) > 0.05


def lightgbm_booster(features, codes):
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    return lightgbm.train(options, lightgbm.Dataset(features, codes), 20)


def xgboost_booster(features, codes):
    options = {"objective": "multi:softprob", "num_class": 2, "nthread": 1}
    return xgboost.train(options, xgboost.DMatrix(features, codes), 10)


def xgboost_classifier(features, codes):
    return xgboost.XGBClassifier(n_estimators=10, n_jobs=1).fit(features, codes)


@pytest.mark.parametrize("train", [lightgbm_booster, xgboost_booster, xgboost_classifier])
def test_a_model_that_knows_its_classes_only_by_number(train):
    model = train(X[:500], (y[:500] == "spam").astype(int))
    for method in (EMQ, ACC):
        shares = method(model).fit(X[500:], y[500:], estimator_fitted=True).predict(X_NEW)
        assert shares["spam"] == pytest.approx(0.8, abs=0.05)
    numbered_otherwise = train(X[:500], (y[:500] == "ham").astype(int))
    with pytest.raises(ValueError, match=r"backwards.*labels as the numbers that the model was trained on"):
        EMQ(numbered_otherwise).fit(X[500:], y[500:], estimator_fitted=True)


def test_xgboost_is_trained_on_labels_that_are_text():
    quantifier = PACC(xgboost.XGBClassifier(n_estimators=10, n_jobs=1)).fit(X, y)
    assert quantifier.predict(X_NEW)["spam"] == pytest.approx(0.8, abs=0.05)


def test_the_docstring_example_runs():
    result = doctest.testmod(estimators)
    assert result.attempted
    assert not result.failed
