"""What some labels a window would buy, on traffic like the reference."""

from typing import TypedDict

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.interval import Z
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.labels.alert import detectable
from driftwatch.engine.labels.picking import chances_of_picks, label_variances
from driftwatch.engine.reference.reference import Reference

BUDGETS = (10, 30, 100)
_SCORES, _MOST_ROWS = 2_000_000, 50_000  # of the traffic that is drawn


class ClassWorth(TypedDict):
    margin: float  # of a window's share by its labels alone, at 95% and under any drift
    plain_labels: int  # that a uniform sample needs for that margin
    hidden_shift: float  # the least rise that no score shows, and that alerts within 5 audited windows


class AuditWorth(TypedDict):
    labels: int
    classes: dict[str, ClassWorth]


def audit_worth(reference: Reference, fitted: FittedReference, window: int) -> list[AuditWorth]:
    posteriors, misses = _traffic(reference, fitted)
    variances, baseline = label_variances(posteriors), fitted.baseline
    watch = fitted.watch(fitted.rule.chance.tolerance, fitted.steady)
    found: list[AuditWorth] = []
    for labels in BUDGETS:
        count = labels * posteriors.shape[1] / window
        weights = 1 / chances_of_picks(count, variances, variances.mean(axis=1))
        # However good the model, one surprise in the reference cannot be ruled out.
        variance = ((misses + 1 / len(reference.labels)) * (weights - 1)).mean(axis=1) / window
        plain = 1 / (variance / (baseline * (1 - baseline)) + 1 / window)
        hidden = detectable(variance, weights / window, baseline, window, watch)
        by_class = zip(reference.classes, Z * np.sqrt(variance), plain, hidden, strict=True)
        classes: dict[str, ClassWorth] = {
            name: {"margin": float(margin), "plain_labels": round(needed), "hidden_shift": float(shift)}
            for name, margin, needed, shift in by_class
        }
        found.append({"labels": labels, "classes": classes})
    return found


def _traffic(reference: Reference, fitted: FittedReference) -> tuple[Floats, Floats]:
    """Calibrated posteriors at the baseline's shares, and the square of how far each is from its label."""
    to_baseline, classes = fitted.estimator.unmixer.at_baseline.weights, len(reference.classes)
    ends, size = to_baseline[reference.labels].cumsum(), min(_MOST_ROWS, _SCORES // classes)
    rows = ends.searchsorted((np.arange(size) + 0.5) * (ends[-1] / size))
    posteriors = fitted.estimator.calibration.apply(reference.scores.T[rows]) * to_baseline[:, None]
    posteriors /= posteriors.sum(axis=0)
    return posteriors, np.square((reference.labels[rows] == np.arange(classes)[:, None]) - posteriors)
