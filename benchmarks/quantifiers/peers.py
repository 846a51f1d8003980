"""QuaPy and mlquantify behind one call, on posteriors and labels 0..K-1.

    predict = PEERS["quapy"]["emq_bcts"](reference_posteriors, labels)
    shares = predict(window)

Each runs at its own defaults, through its own ``predict``, except where a comment says why not.
The EMQ entries take ``converged=True``, which makes them iterate until they are as exact as ours.
"""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, Self
from unittest.mock import patch

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from driftwatch.arrays import Floats, Ints

Predict = Callable[[Floats], Floats]
CALIBRATIONS = {"emq": None, "emq_ts": "ts", "emq_bcts": "bcts", "emq_nbvs": "nbvs", "emq_vs": "vs"}
_MANY_ITERATIONS = 100_000


class PassThrough(ClassifierMixin, BaseEstimator):
    """Stands in for the classifier that the peers require: its features are the posteriors."""

    def fit(self, X: Floats, y: Ints) -> Self:
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return X

    def predict(self, X: Floats) -> Ints:
        return X.argmax(axis=1)


def load_peers() -> None:
    """Import them now, so that no fit is charged for it, and keep their warnings out of the tables."""
    for module in ("quapy.method.aggregative", "abstention.calibration", "mlquantify"):
        import_module(module)
    warnings.filterwarnings("ignore", module="quapy|mlquantify|abstention|scipy|sklearn")


def _fit_quapy(method: str, posteriors: Floats, labels: Ints, **options: Any) -> Any:
    if method not in ("CC", "PCC"):
        options["val_split"] = (posteriors, labels)
    build = getattr(import_module("quapy.method.aggregative"), method)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # uncalibrated EMQ complains of a val_split that it does not need
        return build(PassThrough().fit(posteriors, labels), fit_classifier=False, **options).fit(
            posteriors, labels
        )


def _quapy(method: str, posteriors: Floats, labels: Ints, **options: Any) -> Predict:
    return _fit_quapy(method, posteriors, labels, **options).predict


def _quapy_emq(
    calibration: str | None, posteriors: Floats, labels: Ints, converged: bool = False, tol: float = 1e-12
) -> Predict:
    if calibration and posteriors.min() <= 0:  # its calibration fails on an exact zero
        clipped = _quapy_emq(calibration, posteriors.clip(1e-8), labels, converged, tol)
        return lambda window: clipped(np.maximum(window, 1e-8))
    quantifier = _fit_quapy("EMQ", posteriors, labels, calib=calibration)
    if not converged:
        return quantifier.predict
    uncapped = patch.object(type(quantifier), "MAX_ITER", _MANY_ITERATIONS)

    def predict(window: Floats) -> Floats:
        with uncapped:
            return quantifier.aggregate(window, epsilon=tol)

    return predict


def _as_array(shares: Any) -> Floats:
    return np.array(list(shares.values())) if isinstance(shares, dict) else np.asarray(shares)


def _mlquantify(path: str, posteriors: Floats, labels: Ints, **options: Any) -> Predict:
    module, method = path.split(".")
    quantifier = getattr(import_module(f"mlquantify.{module}"), method)(
        PassThrough().fit(posteriors, labels), **options
    )
    prefit = {} if method in ("CC", "PCC", "CDE", "EMQ") else {"estimator_fitted": True}
    quantifier.fit(posteriors, labels, **prefit)
    return lambda window: _as_array(quantifier.predict(window))


def _mlquantify_emq(
    calibration: str | None, posteriors: Floats, labels: Ints, converged: bool = False, tol: float = 1e-12
) -> Predict:
    stopping = {"tol": tol, "max_iter": _MANY_ITERATIONS} if converged else {}
    predict = _mlquantify("likelihood.EMQ", posteriors, labels, **stopping)
    if calibration is None:
        return predict
    # Its own predict refits the calibration on every window. Fitting it once is the fairer race.
    calibrator = import_module("mlquantify.calibration").ClassifierCalibrator(method=calibration)
    calibrator.fit(labels, posteriors.clip(1e-6, 1 - 1e-6))
    return lambda window: predict(calibrator.predict(window.clip(1e-6, 1 - 1e-6)))


def _mlquantify_one_vs_rest(path: str, posteriors: Floats, labels: Ints, **options: Any) -> Predict:
    """Its one-vs-rest trains a classifier per class, so from posteriors each problem is posed here."""
    if posteriors.shape[1] == 2:
        return _mlquantify(path, posteriors, labels, **options)

    def against_rest(scores: Floats) -> Floats:
        return np.column_stack([1 - scores, scores])

    problems = [
        _mlquantify(path, against_rest(scores), (labels == label).astype(int), **options)
        for label, scores in enumerate(posteriors.T)
    ]

    def predict(window: Floats) -> Floats:
        shares = np.array(
            [each(against_rest(scores))[1] for each, scores in zip(problems, window.T, strict=True)]
        )
        return shares / (shares.sum() or 1)

    return predict


PEERS: dict[str, dict[str, Callable[..., Predict]]] = {
    "quapy": {
        **{name: partial(_quapy_emq, kind) for name, kind in CALIBRATIONS.items()},
        "kdey_ml": partial(_quapy, "KDEyML"),
        "kdey_hd": partial(_quapy, "KDEyHD", random_state=0),
        "kdey_cs": partial(_quapy, "KDEyCS"),
        "pacc": partial(_quapy, "PACC"),
        "acc": partial(_quapy, "ACC"),
        "dys": partial(_quapy, "DyS"),  # two classes only, and a single histogram
        "pcc": partial(_quapy, "PCC"),
        "cc": partial(_quapy, "CC"),
    },
    "mlquantify": {
        **{name: partial(_mlquantify_emq, kind) for name, kind in CALIBRATIONS.items()},
        "kdey_ml": partial(_mlquantify, "matching.KDEyML"),
        "kdey_hd": partial(_mlquantify, "matching.KDEyHD", random_state=0),
        "kdey_cs": partial(_mlquantify, "matching.KDEyCS"),
        "pacc": partial(_mlquantify, "counting.GPACC"),
        "acc": partial(_mlquantify, "counting.GACC"),
        "dys": partial(_mlquantify_one_vs_rest, "matching.DyS", bin_strategy="median"),
        "cde": partial(_mlquantify_one_vs_rest, "likelihood.CDE"),
        "pcc": partial(_mlquantify, "counting.PCC"),
        "cc": partial(_mlquantify, "counting.CC"),
        "mlpe": partial(_mlquantify, "likelihood.MLPE"),
    },
}
