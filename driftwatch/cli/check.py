"""`driftwatch check`: whether a model can be monitored, in plain words."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator

from driftwatch.cli.logs import start_logging
from driftwatch.cli.options import as_flags, model_config, model_settings
from driftwatch.cli.output import percent
from driftwatch.formats.reference_files import load_reference
from driftwatch.preflight.findings import Findings, examine
from driftwatch.verdicts.wording import printable

_VERDICTS = {
    "yes": "Yes, this model can be monitored.",
    "partly": "This model can be monitored, within limits.",
    "no": "No, this model cannot be monitored from these scores.",
}


def main(options: Namespace) -> int:
    start_logging(structured=False)
    findings = examine(*load_reference(model_config(options)))
    if options.format == "json":
        print(json.dumps(findings, indent=2))
        return 0
    print(
        _VERDICTS[findings["verdict"]],
        *(f"- {printable(reason)}" for reason in findings["reasons"]),
        sep="\n",
    )
    if "settings" in findings:
        for section in (_calibration, _quantifiers, _classes, _backtest):
            print("", *section(findings), sep="\n")
        flags = as_flags(model_settings(options) | findings["settings"])
        print(f"\nSettings to use\n  driftwatch run SOURCE {shlex.join(flags)}")
    return 0


def _points(share: float) -> str:
    return percent(share).removesuffix("%") if share < 1 else "none"


def _calibration(findings: Findings) -> Iterator[str]:
    facts = findings["calibration"]
    yield f"Calibration, on a held-out half of the {findings['rows']:,} rows"
    right, claimed = percent(facts["accuracy"]), percent(facts["mean_confidence"])
    yield f"  The model is right {right} of the time, and claims {claimed}."
    yield (
        f"  Its confidence is off by {_points(facts['error_before'])} points on average, "
        f"and by {_points(facts['error_after'])} once driftwatch has calibrated it."
    )


def _quantifiers(findings: Findings) -> Iterator[str]:
    errors = findings["quantifier_errors"]
    yield "Error of each quantifier under simulated label shifts, in points"
    for name, error in sorted(errors.items(), key=lambda each: 2 if each[1] is None else each[1]):
        if error is None:
            yield f"  {name:<8}  cannot be fitted"
        elif name == "mlpe":
            yield f"  {name:<8}{100 * error:>6.2f}  assumes that nothing changes"
        else:
            gain = (errors["mlpe"] or 0) / max(error, 1e-4)
            yield f"  {name:<8}{100 * error:>6.2f}  {gain:.1f} times as exact as MLPE"


def _classes(findings: Findings) -> Iterator[str]:
    width = max(5, *(len(printable(name)) for name in findings["classes"]))
    yield f"What windows of {findings['window_records']:,} records can show, in points"
    yield f"  {'class':<{width}}  baseline  interval width  tolerance  seen in 1 window  smallest shift seen"
    for name, each in findings["classes"].items():
        windows = each["windows_to_detect_smallest"]
        yield (
            f"  {printable(name):<{width}}  {percent(each['baseline']):>8}  "
            f"{100 * each['interval_width']:>14.1f}  "
            f"{100 * each['tolerance']:>9.2f}  {_points(each['detectable_in_one_window']):>16}  "
            f"{_points(each['smallest_detectable'])}, after {windows} window{'s' * (windows > 1)}"
        )
    if any(each["ordinary_swing"] for each in findings["classes"].values()):
        yield "  The reference's shares swing over time. Unless you set it, the tolerance allows for that."
    yield "  The interval widens as shares leave the baseline, unless you pass --assume label-shift."


def _backtest(findings: Findings) -> Iterator[str]:
    if (facts := findings["backtest"]) is None:
        yield "No backtest: it needs a dated reference, with every class in its earlier half."
        return
    yield f"Backtest: the later half of the reference against the earlier, in {facts['windows']:,} windows"
    error, mlpe_error = _points(facts["error"]), _points(facts["mlpe_error"])
    yield f"  The estimate was off by {error} points, and MLPE by {mlpe_error}."
    yield (
        f"  {percent(facts['interval_held'])} of intervals held. {percent(facts['alerting'])} of windows "
        f"alerted, and {percent(facts['misfit'])} were flagged as misfit."
    )
