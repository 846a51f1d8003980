"""The facts of a check, and the verdict and settings that follow from them."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.alerts.threshold import HORIZONS
from driftwatch.engine.batch import Batch
from driftwatch.engine.estimate.interval import score_interval
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.backtest import reference_windows
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError
from driftwatch.preflight import advice, methods, strength, trials
from driftwatch.preflight.audit_worth import AuditWorth, audit_worth
from driftwatch.preflight.concerns import BEST_FIRST, Concern, Verdict, worst
from driftwatch.preflight.sampling import signs_of_a_poor_sample
from driftwatch.preflight.traffic import ALIKE, TrafficFindings, by_version, compare, differences
from driftwatch.verdicts.wording import named


class ClassFindings(TypedDict):
    rows: int
    baseline: float
    area_under_curve: float
    interval_width: float
    tolerance: float
    ordinary_swing: float
    detectable_in_one_window: float
    smallest_detectable: float
    windows_to_detect_smallest: int


class Findings(TypedDict, total=False):
    verdict: Verdict
    reasons: list[str]  # the gravest first
    rows: int
    window_records: int
    records_an_hour: float | None
    calibration: trials.Calibration
    quantifier_errors: methods.Errors
    classes: dict[str, ClassFindings]
    audit: list[AuditWorth]
    backtest: trials.Replayed | None
    traffic: TrafficFindings | None
    settings: dict[str, int | str]
    versions: dict[str, Findings]


def examine(reference: Reference, settings: Settings, traffic: Batch | None = None) -> Findings:
    """Of a model with versions, the facts are the first version's and the verdict is the worst one's."""
    own_traffic, concerns = ({}, []) if traffic is None else by_version(reference, traffic)
    times = reference.times if traffic is None or traffic.times is None else traffic.times
    examined = {
        name: _examine_version(each, settings, own_traffic.get(name), times)
        for name, each in (reference.versions or {"": reference}).items()
    }
    for name, (_, own) in examined.items():
        concerns += [
            Concern(verdict, f"Version {named(name)}: " * bool(name) + text) for verdict, text in own
        ]
    findings = _judged(concerns, next(iter(examined.values()))[0])
    if reference.versions:
        findings["versions"] = {name: _judged(own, facts) for name, (facts, own) in examined.items()}
    return findings


def _judged(concerns: list[Concern], facts: Findings) -> Findings:
    gravest_first = sorted(concerns, key=lambda each: -BEST_FIRST.index(each.verdict))
    return {
        "verdict": worst(each.verdict for each in concerns),
        "reasons": [each.text for each in gravest_first],
        **facts,
    }


def _examine_version(
    reference: Reference, settings: Settings, traffic: Batch | None, times: Floats | None
) -> tuple[Findings, list[Concern]]:
    """`times` show how fast the whole model's records come."""
    window, rate = advice.typical_window(times, settings), advice.records_an_hour(times)
    try:
        whole = FittedReference(reference, settings)
        calibration = trials.calibration(reference, settings)
    except InputError as error:
        cause = f"{str(error)[0].upper()}{str(error)[1:]}."
        return {"rows": len(reference.labels)}, [Concern("no", cause)]
    areas = strength.areas_under_curve(reference.scores, reference.labels)
    errors = methods.errors_under_shift(reference, settings, window)
    is_dated = bool(reference_windows(reference.times, settings))
    backtest = trials.replay_later_half(reference, settings) if is_dated else None
    compared = None if traffic is None else compare(reference, whole, settings, traffic)

    concerns = list(differences(reference, compared)) if compared else []
    if concerns or not compared or compared["unexplained"] > ALIKE:
        concerns += signs_of_a_poor_sample(reference, whole.estimator.calibration, areas, bool(compared))
    concerns += [*strength.shortcomings(reference, whole, areas, window), *_backtest_concerns(backtest)]
    return {
        "rows": len(reference.labels),
        "window_records": window,
        "records_an_hour": rate,
        "calibration": calibration,
        "quantifier_errors": errors,
        "classes": _by_class(reference, whole, areas, window),
        "audit": audit_worth(reference, whole, window),
        "backtest": backtest,
        "traffic": compared,
        "settings": advice.window_settings(reference, whole, settings, rate)
        | {"quantifier": methods.best_quantifier(reference, settings, window, errors)},
    }, concerns


def _by_class(
    reference: Reference, whole: FittedReference, areas: Floats, window: int
) -> dict[str, ClassFindings]:
    baseline, unmixing, chance = whole.baseline, whole.estimator.unmixer.at_baseline, whole.rule.chance
    doubt = unmixing.noise(baseline, window) + (0 if whole.assumes_label_shift else whole.backtest.miss)
    lower, upper = score_interval(baseline, doubt, window)
    detectable = chance.detectable(window)
    # Longer horizons gain less and less: take the first that is within a tenth of the best.
    enough = (detectable <= 1.1 * detectable.min(axis=0)).argmax(axis=0)
    return {
        name: {
            "rows": int(whole.estimator.unmixer.counts[k]),
            "baseline": float(baseline[k]),
            "area_under_curve": float(areas[k]),
            "interval_width": float(min(1, upper[k]) - max(0, lower[k])),
            "tolerance": float(chance.tolerance[k]),
            "ordinary_swing": float(np.sqrt(whole.backtest.swing[k])),
            "detectable_in_one_window": float(detectable[0, k]),
            "smallest_detectable": float(detectable[enough[k], k]),
            "windows_to_detect_smallest": int(HORIZONS[enough[k]]),
        }
        for k, name in enumerate(reference.classes)
    }


def _backtest_concerns(backtest: trials.Replayed | None) -> Iterator[Concern]:
    if backtest and backtest["error"] > max(1.25 * backtest["mlpe_error"], 0.02):
        yield Concern(
            "limits",
            "On the reference's own later half, assuming no change was more exact. Label a few with --audit.",
        )
    if backtest and backtest["misfit"] > 0.5:
        yield Concern(
            "limits",
            "The reference's own later half mostly does not fit label shift, so misfit will often be on.",
        )
