"""Trying the monitor out on rows of the reference that it was not fitted to."""

from dataclasses import replace
from math import inf
from typing import TypedDict

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import Batch, groups
from driftwatch.engine.engine import Engine
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError

_MOST_ROWS = 10_000  # to keep the check quick
_CONFIDENCE_BINS = 10


class Calibration(TypedDict):
    accuracy: float
    mean_confidence: float
    error_before: float  # expected calibration error
    error_after: float


class Replayed(TypedDict):
    windows: int
    alerting: float
    misfit: float
    interval_held: float
    error: float
    mlpe_error: float


def part(reference: Reference, rows: Ints) -> Reference:
    labels = reference.labels[rows]
    shares = np.bincount(labels, minlength=len(reference.classes)) / len(rows)
    times = None if reference.times is None else reference.times[rows]
    scores = reference.scores[:, rows]
    return Reference(reference.classes, scores, labels, times, None, shares, len(rows), reference.identities)


def halves(reference: Reference, seed: int = 0) -> tuple[Reference, Reference]:
    """Two random halves of each class, undated. They are the same in whatever order the classes are."""
    rng, share = np.random.default_rng(seed), min(1.0, 2 * _MOST_ROWS / len(reference.labels))
    rows_of = dict(groups(reference.labels))
    by_class = [rng.permutation(rows_of[k]) for k in np.argsort(reference.classes).tolist()]
    kept = [rows[: max(400, int(share * len(rows)))] for rows in by_class]
    undated = replace(reference, times=None)
    first, second = (part(undated, np.concatenate([rows[start::2] for rows in kept])) for start in (0, 1))
    return first, second


def calibration(reference: Reference, settings: Settings) -> Calibration:
    fitted, held_out = halves(reference)
    scores, labels = held_out.scores, held_out.labels
    calibrated = FittedReference(fitted, settings).estimator.calibration.apply(scores.T)
    return {
        "accuracy": float(np.mean(scores.argmax(axis=0) == labels)),
        "mean_confidence": float(scores.max(axis=0).mean()),
        "error_before": _calibration_error(scores, labels),
        "error_after": _calibration_error(calibrated, labels),
    }


def _calibration_error(scores: Floats, labels: Ints) -> float:
    confidence = scores.max(axis=0)
    bins = (confidence * _CONFIDENCE_BINS).astype(int).clip(max=_CONFIDENCE_BINS - 1)
    return float(
        np.abs(np.bincount(bins, confidence - (scores.argmax(axis=0) == labels))).sum() / len(labels)
    )


def replay_later_half(reference: Reference, settings: Settings) -> Replayed | None:
    """Monitor the later half of a dated reference against its earlier half."""
    if reference.times is None:
        return None
    dated = np.argsort(reference.times, kind="stable")[: np.count_nonzero(~np.isnan(reference.times))]
    earlier, later = (part(reference, rows) for rows in np.array_split(dated, 2))
    try:
        engine = Engine(earlier, settings)
    except InputError:  # as when a class is missing from the earlier half
        return None
    reports = engine.update(Batch(later.scores, later.times, later.labels), None, inf).reports
    reports = reports or engine.flush(inf).reports
    actual, estimate, lower, upper, baseline = (
        np.array([list((report[key] or {}).values()) for report in reports])
        for key in ("actual", "prevalence", "lower", "upper", "baseline")
    )
    return {
        "windows": len(reports),
        "alerting": float(np.mean([bool(report["shifted"]) for report in reports])),
        "misfit": float(np.mean([report["misfit"] for report in reports])),
        "interval_held": float(np.mean((lower <= actual) & (actual <= upper))),
        "error": float(np.abs(estimate - actual).mean()),
        "mlpe_error": float(np.abs(baseline - actual).mean()),
    }
