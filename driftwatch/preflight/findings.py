"""The facts of a check, and the verdict and settings that follow from them."""

from typing import Literal, TypedDict

import numpy as np

from driftwatch import limits
from driftwatch.engine.alerts.threshold import HORIZONS
from driftwatch.engine.estimate.interval import score_interval
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.backtest import reference_windows
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError
from driftwatch.preflight import trials

_CORRECTING = ("emq", "kdey-ml", "kdey-hd", "kdey-cs", "pacc", "acc", "dys")
_CLEARLY_BETTER = 0.75  # of the error; twenty trials cannot show a smaller gain
_PATIENCE = 8  # windows in which a shift of twice the tolerance should show
_WINDOWS = (250, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)


class ClassFindings(TypedDict):
    rows: int
    baseline: float
    interval_width: float
    tolerance: float
    ordinary_swing: float
    detectable_in_one_window: float
    smallest_detectable: float
    windows_to_detect_smallest: int


class Findings(TypedDict, total=False):
    verdict: Literal["yes", "partly", "no"]
    reasons: list[str]
    rows: int
    window_records: int
    calibration: trials.Calibration
    quantifier_errors: dict[str, float | None]
    classes: dict[str, ClassFindings]
    backtest: trials.Replayed | None
    settings: dict[str, int | str]


def examine(reference: Reference, settings: Settings) -> Findings:
    dated = reference_windows(reference.times, settings)
    window = _typical_window(reference, settings)
    fitted, held_out = trials.halves(reference)
    try:
        whole = FittedReference(reference, settings)
        calibration = trials.calibration(fitted, held_out, settings)
    except InputError as error:
        return {
            "verdict": "no",
            "reasons": [f"{str(error)[0].upper()}{str(error)[1:]}."],
            "rows": len(reference.labels),
        }
    findings: Findings = {
        "verdict": "yes",
        "reasons": [],
        "rows": len(reference.labels),
        "window_records": window,
        "calibration": calibration,
        "quantifier_errors": trials.errors_under_shift(fitted, held_out, settings, window),
        "classes": _by_class(reference, whole, window),
        "backtest": trials.replay_later_half(reference, settings) if dated else None,
    }
    quantifier = _best_quantifier(findings["quantifier_errors"], settings.quantifier)
    better_window = settings.window if settings.span else _sufficient_window(whole, window)
    findings["settings"] = {"window": better_window, "quantifier": quantifier}
    _judge(findings, quantifier)
    return findings


def _typical_window(reference: Reference, settings: Settings) -> int:
    if not settings.span:
        return int(settings.window)
    if reference.times is None or np.isnan(reference.times).all():
        raise InputError(
            f"an undated reference cannot show how many records {settings.window} holds; pass --window N"
        )
    times = reference.times[~np.isnan(reference.times)]
    return int(np.median(np.unique(times // settings.span, return_counts=True)[1]))


def _by_class(reference: Reference, whole: FittedReference, window: int) -> dict[str, ClassFindings]:
    baseline, unmixing, rule = whole.baseline, whole.estimator.unmixer.at_baseline, whole.rule.chance
    doubt = unmixing.noise(baseline, window) + (0 if whole.assumes_label_shift else whole.backtest.miss)
    lower, upper = score_interval(baseline, doubt, window)
    detectable = rule.detectable(window)
    # Longer horizons gain less and less: take the first that is within a tenth of the best.
    enough = (detectable <= 1.1 * detectable.min(axis=0)).argmax(axis=0)
    return {
        name: {
            "rows": int(whole.estimator.unmixer.counts[k]),
            "baseline": float(baseline[k]),
            "interval_width": float(min(1, upper[k]) - max(0, lower[k])),
            "tolerance": float(rule.tolerance[k]),
            "ordinary_swing": float(np.sqrt(whole.backtest.swing[k])),
            "detectable_in_one_window": float(detectable[0, k]),
            "smallest_detectable": float(detectable[enough[k], k]),
            "windows_to_detect_smallest": int(HORIZONS[enough[k]]),
        }
        for k, name in enumerate(reference.classes)
    }


def _best_quantifier(errors: dict[str, float | None], current: str) -> str:
    current = current if current in _CORRECTING else "emq"
    usable = {name: error for name in _CORRECTING if (error := errors[name]) is not None}
    best = min(usable, key=usable.__getitem__, default=current)
    return (
        best if best != current and usable[best] < _CLEARLY_BETTER * usable.get(current, np.inf) else current
    )


def _sufficient_window(whole: FittedReference, window: int) -> int:
    """The user's window if it shows twice the tolerance in time, else the least that does or nearly can."""
    rule, row = whole.rule.chance, HORIZONS.tolist().index(_PATIENCE)
    sizes = [
        window,
        *(size for size in _WINDOWS if window < size <= limits.window_records(len(rule.variance))),
    ]
    wanted = np.maximum(2 * rule.tolerance, 1.25 * rule.detectable(sizes[-1])[row])
    return next(size for size in sizes if (rule.detectable(size)[row] <= wanted).all())


def _judge(findings: Findings, quantifier: str) -> None:
    errors, backtest, reasons = findings["quantifier_errors"], findings["backtest"], findings["reasons"]
    gain = (errors["mlpe"] or 0) / max(errors[quantifier] or 1, 1e-9)
    if gain < 2:
        reasons.append(
            "The scores say so little of the classes that the estimate is hardly better than no estimate."
        )
    blind = [
        name
        for name, each in findings["classes"].items()
        if each["smallest_detectable"] > min(0.25, max(2 * each["baseline"], 0.01))
    ]
    if blind:
        names = ", ".join(blind[:5]) + f" and {len(blind) - 5} more" * (len(blind) > 5)
        reasons.append(
            f"Only a very large shift would show for {names}: the reference is small, or swings widely."
        )
    if backtest and backtest["error"] > max(1.25 * backtest["mlpe_error"], 0.02):
        reasons.append(
            "On the reference's own later half, assuming no change was more exact. Send late labels."
        )
    if backtest and backtest["misfit"] > 0.5:
        reasons.append(
            "The reference's own later half mostly does not fit label shift, so misfit will often be on."
        )
    findings["verdict"] = "no" if gain < 2 else "partly" if reasons else "yes"
