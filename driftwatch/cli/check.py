"""`driftwatch check`: whether a model can be monitored, in plain words."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator

from driftwatch import limits
from driftwatch.cli.logs import start_logging
from driftwatch.cli.options import model_config, model_settings
from driftwatch.cli.output import percent
from driftwatch.cli.records import usable_records
from driftwatch.cli.results import FAILED
from driftwatch.config.flags import as_flags
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import Batch, concatenate
from driftwatch.engine.reference.reference import Reference
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.lakes.lake import Lake
from driftwatch.formats.references.files import load_reference
from driftwatch.preflight.advice import HOUR
from driftwatch.preflight.concerns import BEST_FIRST
from driftwatch.preflight.findings import Findings, examine
from driftwatch.verdicts.wording import count, duration, printable

_VERDICTS = {
    "yes": "Yes, this model can be monitored.",
    "limits": "This model can be monitored, within limits.",
    "no": "No, this model cannot be monitored with this reference.",
}


def main(options: Namespace) -> int:
    start_logging(structured=False)
    reference, config = load_reference(model_config(options))
    findings = examine(
        reference, config, _read_traffic(options, reference, config) if options.traffic else None
    )
    print(
        json.dumps(findings, indent=2) if options.format == "json" else "\n".join(_lines(findings, options))
    )
    fails = options.fail_on and BEST_FIRST.index(findings["verdict"]) >= BEST_FIRST.index(options.fail_on)
    return FAILED if fails else 0


def _read_traffic(options: Namespace, reference: Reference, config: ModelConfig) -> Batch:
    """Its first records, up to as many as one window may hold."""
    lake = Lake(options.traffic, without=config.reference_files)
    decoder = Decoder(config, reference.classes, ids=False)
    decoder.hold_to(reference)
    most = limits.window_records(len(reference.classes))
    batches, records = [], 0
    for batch, _ in usable_records(
        lake.chunks(decoder.fields.is_needed_without_ids), lake.name, decoder, options.model
    ):
        batches.append(batch)
        if (records := records + len(batch)) >= most:
            break
    return concatenate(batches)[:most]


def _lines(findings: Findings, options: Namespace) -> Iterator[str]:
    yield _VERDICTS[findings["verdict"]]
    yield from (f"- {printable(reason)}" for reason in findings["reasons"])
    if "classes" in findings and not options.traffic and not hasattr(options, "baseline"):
        name, rarest = min(findings["classes"].items(), key=lambda each: each[1]["baseline"])
        yield (
            f"This takes ordinary traffic to be like the reference, with {printable(name)} at "
            f"{percent(rarest['baseline'])}. If the reference was resampled, pass --baseline."
        )
    for version, own in (findings.get("versions") or {"": findings}).items():
        if "settings" in own:
            yield from ["", f"Version {printable(version)}"] * bool(version)
            for section in (_calibration, _quantifiers, _classes, _audit, _backtest, _traffic):
                yield from ("", *section(own))
    if "settings" in findings:
        model = {"model": options.model} if options.model else {}
        flags = as_flags(model | model_settings(options) | findings["settings"])
        proviso = ", once the reasons for the no are dealt with" * (findings["verdict"] == "no")
        yield from ("", f"Settings to use{proviso}", *_pace(findings))
        yield f"  driftwatch run SOURCE {shlex.join(flags)}"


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
    yield "Error of each quantifier under label shifts near the baseline, in points"
    for name, error in sorted(errors.items(), key=lambda each: 2 if each[1] is None else each[1]):
        if error is None:
            yield f"  {name:<8}  cannot be fitted"
        elif name == "mlpe":
            yield f"  {name:<8}{100 * error:>6.2f}  assumes that nothing changes"
        else:
            gain = (errors["mlpe"] or 0) / max(error, 1e-4)
            yield f"  {name:<8}{100 * error:>6.2f}  {gain:.1f} times as exact as MLPE"
    yield "  This is one split of the reference. Another quantifier is advised only if it wins on five."


def _classes(findings: Findings) -> Iterator[str]:
    rate = findings["records_an_hour"]
    width = max(5, *(len(printable(name)) for name in findings["classes"]))
    yield f"What windows of {findings['window_records']:,} records can show, in points"
    yield f"  {'class':<{width}}  baseline  interval width  tolerance  seen in 1 window  smallest shift seen"
    for name, each in findings["classes"].items():
        windows = each["windows_to_detect_smallest"]
        yield (
            f"  {printable(name):<{width}}  {percent(each['baseline']):>8}  "
            f"{100 * each['interval_width']:>14.1f}  "
            f"{100 * each['tolerance']:>9.2f}  {_points(each['detectable_in_one_window']):>16}  "
            f"{_points(each['smallest_detectable'])}, after {count(windows, 'window')}"
            + (f" ({_time_for(windows * findings['window_records'], rate)})" if rate else "")
        )
    if any(each["ordinary_swing"] for each in findings["classes"].values()):
        yield "  The reference's shares swing over time. Unless you set it, the tolerance allows for that."
    yield "  The interval widens as shares leave the baseline, unless you pass --assume label-shift."


def _audit(findings: Findings) -> Iterator[str]:
    classes = findings["classes"]
    rarest = sorted(classes, key=lambda name: classes[name]["baseline"])[: min(3, len(classes) - 1)]
    width = max(5, *(len(printable(name)) for name in rarest))
    yield "What labels would buy with --audit, in points, for the rarest classes"
    yield f"  {'class':<{width}}  labels a window  share to within  as a plain sample of  hidden shift seen"
    for name in rarest:
        for budget in findings["audit"]:
            each = budget["classes"][name]
            yield (
                f"  {printable(name):<{width}}  {budget['labels']:>15}  {_points(each['margin']):>15}  "
                f"{each['plain_labels']:>20,}  {_points(each['hidden_shift']):>17}"
            )
    yield "  The margin is that of one window's labels alone, which holds under any drift."
    yield "  A hidden shift moves no score. One of this size alerts within 5 audited windows."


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


def _traffic(findings: Findings) -> Iterator[str]:
    if (facts := findings["traffic"]) is None:
        yield "Not held against real predictions: pass some with --traffic FILE."
        return
    yield f"Traffic: {facts['records']:,} records, in {count(facts['windows'], 'window')}"
    yield (
        f"  {percent(facts['unexplained'])} of its scores fit no mix of the classes. "
        f"{percent(facts['alerting'])} of it would alert, and {percent(facts['misfit'])} be flagged misfit."
    )


def _pace(findings: Findings) -> Iterator[str]:
    window, rate = findings["settings"]["window"], findings["records_an_hour"]
    if rate and isinstance(window, int):
        rounded = float(f"{rate:.2g}")
        yield f"  At {rounded:,.12g} records an hour, a window of {window:,} takes {_time_for(window, rate)}."
        if not findings["traffic"]:
            yield "  That is the reference's own rate. If it is a sample, pass dated --traffic."


def _time_for(records: int, rate: float) -> str:
    return duration(records / rate * HOUR)
