"""QuaPy and mlquantify behind one call, on posteriors and labels 0..K-1.

    predict = PEERS["quapy"]["emq_bcts"](reference_posteriors, labels)
    shares = predict(window)

Each runs at its own defaults, through its own ``predict``, except where a comment says why not.
What the EMQ entries return also has ``converged``, which iterates until it is as exact as ours.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple, Self
from unittest.mock import patch

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.calibration import fit_calibration

Predict = Callable[[Floats], Floats]
CALIBRATIONS = {"emq": None, "emq_ts": "ts", "emq_bcts": "bcts", "emq_nbvs": "nbvs", "emq_vs": "vs"}
_MANY_ITERATIONS = 100_000


class PeerEMQ(NamedTuple):
    predict: Predict
    converged: Callable[[Floats, float], Floats]  # iterates until a step moves less than the number

    def __call__(self, window: Floats) -> Floats:
        return self.predict(window)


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


def _quapy_emq(calibration: str | None, posteriors: Floats, labels: Ints) -> PeerEMQ:
    floor = 1e-8 if calibration and posteriors.min() <= 0 else 0  # its calibration fails on an exact zero
    quantifier = _fit_quapy("EMQ", posteriors.clip(floor), labels, calib=calibration)
    uncapped = patch.object(type(quantifier), "MAX_ITER", _MANY_ITERATIONS)

    def converged(window: Floats, tol: float) -> Floats:
        with uncapped:
            return quantifier.aggregate(window.clip(floor) if floor else window, epsilon=tol)

    return PeerEMQ(lambda window: quantifier.predict(window.clip(floor) if floor else window), converged)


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


def _mlquantify_emq(calibration: str | None, posteriors: Floats, labels: Ints) -> PeerEMQ:
    fit = cache(partial(_mlquantify, "likelihood.EMQ", posteriors, labels))
    predict, calibrated = fit(), _mlquantify_calibration(calibration, posteriors, labels)
    return PeerEMQ(
        lambda window: predict(calibrated(window)),
        lambda window, tol: fit(tol=tol, max_iter=_MANY_ITERATIONS)(calibrated(window)),
    )


def _mlquantify_calibration(kind: str | None, posteriors: Floats, labels: Ints) -> Predict:
    """Its own predict refits the calibration on every window. Fitting it once is the fairer race."""
    if kind is None:
        return lambda window: window
    calibrator = import_module("mlquantify.calibration").ClassifierCalibrator(method=kind)
    clipped = posteriors.clip(1e-6, 1 - 1e-6)
    if borrows_calibration("mlquantify", kind, posteriors.shape[1]):
        ours = fit_calibration(kind, clipped, labels)
        calibrator.weights_, calibrator.biases_ = ours.scale, ours.bias
    else:
        calibrator.fit(labels, clipped)
    return lambda window: calibrator.predict(window.clip(1e-6, 1 - 1e-6))


def borrows_calibration(peer: str, kind: str | None, n_classes: int) -> bool:
    """mlquantify's own fit would take minutes, so it is given our parameters, and its fit is not timed."""
    return peer == "mlquantify" and kind is not None and n_classes > 50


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
