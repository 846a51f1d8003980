"""Holding a reference against a sample of real, unlabelled predictions.

Under any shift in the classes, traffic is a mixture of the reference's classes. For each class, its score
is cut into bands, and the traffic's count in each is set against the mixture at the estimated shares. A
band weighs as its score does, so that a rare class is not lost in the bulk:

    unexplained = Σ score(band) (|traffic - mixture| beyond chance) / Σ score(band) (traffic + mixture)
"""

from collections.abc import Iterator
from math import inf
from typing import TypedDict

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.batch import NO_VERSION, Batch, rows_by_version
from driftwatch.engine.engine import Engine
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.report import Report, Shares, by_class
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError
from driftwatch.preflight.concerns import Concern
from driftwatch.verdicts.wording import listing, named, percent

FEWEST_RECORDS = 200
SCORE_BANDS = np.array([0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.995])  # their edges
_BY_CHANCE = 2.0  # standard errors of a band
# Real streams drift by up to the first within months; training rows and other models are past the second.
_UNLIKE, _VERY_UNLIKE = 0.08, 0.15
ALIKE = 0.02  # under this, traffic outweighs any sign of a poor sample in the reference
_OFTEN, _MOSTLY = 0.25, 0.5  # of records


class TrafficFindings(TypedDict):
    records: int
    windows: int
    prevalence: Shares  # over all of it
    unexplained: float  # the part of the scores that no mix of the reference's classes gives
    alerting: float  # these two are the parts of it that are in such windows
    misfit: float


def by_version(reference: Reference, traffic: Batch) -> tuple[dict[str, Batch], list[Concern]]:
    """The traffic of each version that has enough of it."""
    if len(traffic) < FEWEST_RECORDS:
        raise InputError(f"the traffic has {len(traffic)} usable records; give at least {FEWEST_RECORDS}")
    if not reference.versions:
        return {"": traffic}, []
    rows = (
        {NO_VERSION: np.arange(len(traffic))}
        if traffic.versions is None
        else rows_by_version(traffic.versions)
    )
    concerns = []
    if unknown := [name for name in rows if name not in reference.versions]:
        share = sum(len(rows[name]) for name in unknown) / len(traffic)
        names = listing([*map(named, unknown)])
        text = f"{percent(share)} of the traffic is of a version with no reference: {names}."
        concerns.append(Concern("no" if share > _MOSTLY else "limits", text))
    return {name: traffic[own] for name, own in rows.items() if len(own) >= FEWEST_RECORDS}, concerns


def compare(
    reference: Reference, whole: FittedReference, settings: Settings, traffic: Batch
) -> TrafficFindings:
    reports = _replayed(reference, settings, traffic)
    records = np.array([report["records"] for report in reports])
    shares = np.average([list(report["prevalence"].values()) for report in reports], 0, records)
    best_mix = whole.estimator.read_each([traffic.scores]).debiased[0]
    return {
        "records": len(traffic),
        "windows": len(reports),
        "prevalence": by_class(reference.classes, shares),
        "unexplained": _unexplained(reference, traffic.scores, best_mix),
        "alerting": float(np.average([bool(report["shifted"]) for report in reports], 0, records)),
        "misfit": float(np.average([report["misfit"] for report in reports], 0, records)),
    }


def _replayed(reference: Reference, settings: Settings, traffic: Batch) -> list[Report]:
    if settings.span and (traffic.times is None or np.isnan(traffic.times).any()):
        raise InputError(f"windows of {settings.window} need a timestamp for every record of the traffic")
    if traffic.times is not None:
        traffic = traffic[np.argsort(traffic.times, kind="stable")]
    engine = Engine(reference, settings)
    return engine.update(Batch(traffic.scores, traffic.times), None, inf).reports + engine.flush(inf).reports


def _unexplained(reference: Reference, scores: Floats, shares: Floats) -> float:
    """The mean over the classes."""
    weights, size = (shares / np.bincount(reference.labels))[reference.labels], len(SCORE_BANDS) + 1
    parts = []
    for usual, seen in zip(reference.scores, scores, strict=True):
        bands, usual_bands = SCORE_BANDS.searchsorted(seen), SCORE_BANDS.searchsorted(usual)
        found = np.bincount(bands, seen, size) / len(seen)
        mixture = np.bincount(usual_bands, weights * usual, size)
        variance = np.bincount(bands, seen**2, size) / len(seen) ** 2
        variance += np.bincount(usual_bands, (weights * usual) ** 2, size)
        beyond_chance = np.maximum(np.abs(found - mixture) - _BY_CHANCE * np.sqrt(variance), 0)
        parts.append(beyond_chance.sum() / max((found + mixture).sum(), 1e-12))
    return float(np.mean(parts))


def differences(reference: Reference, findings: TrafficFindings) -> Iterator[Concern]:
    unexplained, misfit, alerting = findings["unexplained"], findings["misfit"], findings["alerting"]
    if unexplained > _UNLIKE or misfit > _OFTEN:
        yield Concern(
            "no" if unexplained > _VERY_UNLIKE or misfit > _MOSTLY else "limits",
            f"The traffic does not resemble the reference: {percent(unexplained)} of its scores fit no "
            f"mix of the classes, and {percent(misfit)} of its windows are flagged as misfit. Make the "
            "reference from this model's recent traffic, with driftwatch reference.",
        )
    if alerting > _OFTEN:
        shares = np.array(list(findings["prevalence"].values()))
        k = int(np.argmax(np.abs(shares - reference.baseline) / np.sqrt(reference.baseline)))
        yield Concern(
            "no" if alerting > _MOSTLY else "limits",
            f"{percent(alerting)} of the traffic would alert: {named(reference.classes[k])} is at "
            f"{percent(shares[k])} in it, against a baseline of {percent(reference.baseline[k])}. If this "
            "traffic is ordinary, the reference is not a plain sample of it; give --baseline.",
        )
