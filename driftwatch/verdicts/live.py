"""The verdict of a running daemon, which tells of now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from driftwatch.engine.labels.problems import OVERDUE
from driftwatch.engine.report import MisfitCause, Report
from driftwatch.verdicts import caveats
from driftwatch.verdicts.extent import Extent, seconds
from driftwatch.verdicts.history import History
from driftwatch.verdicts.shifts import expected, level, moves
from driftwatch.verdicts.verdict import State, Verdict, no_shift, too_few
from driftwatch.verdicts.wording import count, duration, listing, moment, named

_POOLED_WINDOWS = 64  # the most that the shift rule looks back over
_RUNBOOK = {
    State.SHIFTED: "share-shifted",
    State.STALE: "estimate-stale",
    State.UNRELIABLE: "estimate-unreliable",
    State.TOO_WILD: "too-wild",
    State.CATCHING_UP: "falling-behind",
}


class Obstacle(NamedTuple):
    """Why new records are not, or not all, being judged."""

    sentence: str
    runbook: str


@dataclass(frozen=True)
class Situation:
    """What the daemon knows of one stream."""

    model: str
    segment: str
    report: Report | None  # the latest, unless the reference or the window has changed since
    age: float  # seconds since it closed
    windows: int
    judged_records: int  # since the daemon started
    open_records: int
    window: str
    stale_after: float
    catching_up: bool
    is_quiet: bool  # a segment whose records have stopped, while its model's go on
    blocked: Sequence[Obstacle]
    watched: caveats.Watched


def live_verdict(now: Situation, history: History | None = None) -> Verdict:
    """The history adds dates and earlier shifts. It never changes the states."""
    report, doubts = now.report, list(_doubts(now))
    states, sentences = [state for state, _ in doubts[:1]], [sentence for _, sentence in doubts]
    notes: list[str] = []
    warnings: list[str] = []
    if report and not report.get("blind"):
        found, sentence = _finding(now, report, history, is_current=not doubts)
        if not doubts:
            states = found
        elif not now.is_quiet:
            states += [state for state in found if state in (State.SHIFTED, State.UNRELIABLE)]
        sentences.append(sentence)
        notes += _details(report, found[0])
        warnings += _warnings(report, found[0], history)
    if report:
        notes += [*caveats.yardstick(report, now.watched), _last_window(now, report)]
    brief = sentences[0] if states[0] != State.STEADY else f"Judged {duration(now.age)} ago"
    if report and states[0] == State.SHIFTED:
        name = moves(report)[0].name
        brief = f"{named(name)} {level(report, name)}"
    recalled = _recall(history, is_shifted=bool(report and report["shifted"])) if history else []
    notes = [*sentences[1:], *notes]
    runbook = _runbook(now, states[0])
    return Verdict(now.model, now.segment, states, sentences[0], brief, notes, warnings, recalled, runbook)


def _runbook(now: Situation, state: State) -> str:
    if now.blocked:
        return now.blocked[0].runbook
    if state == State.UNKNOWN:
        return "version-unknown" if now.report and now.report.get("blind") else "labels-unusable"
    return _RUNBOOK.get(state, "")


def gone_verdict(model: str, segment: str, why: str, history: History | None) -> Verdict:
    notes = [f"Its last window: {Extent.of(history.latest)}."] if history else []
    recalled = _recall(history, is_shifted=False) if history else []
    return Verdict(model, segment, [State.GONE], why, why, notes, recalled=recalled)


def _doubts(now: Situation) -> Iterator[tuple[State, str]]:
    """Why the latest report may not tell of now."""
    for obstacle in now.blocked:
        yield State.UNKNOWN, obstacle.sentence
    if now.report is None:
        since = " since the reference or the window changed" if now.windows else " yet"
        yield State.WAITING, f"No window has closed{since}, so there is no estimate."
        yield State.WAITING, f"{count(now.open_records, 'record')} so far; a window is {now.window}."
    elif now.is_quiet:
        yield State.QUIET, "Its records have stopped, while the model's go on."
    elif now.age > now.stale_after:
        yield State.STALE, f"No window has closed for {duration(now.age)}."
    elif now.catching_up:
        yield State.CATCHING_UP, "Catching up: these are old records, not what is happening now."
    if now.report and now.report.get("blind"):
        why = caveats.without_reference(caveats.unknown_versions(now.report), now.report["records"])
        yield State.UNKNOWN, f"Not judged: {why}."


def _finding(
    now: Situation, report: Report, history: History | None, is_current: bool
) -> tuple[list[State], str]:
    cause = caveats.misfit_cause(report)
    # Constant scores read as one class at 100%, which is no news about the traffic.
    if report["shifted"] and cause != "constant":
        name = moves(report)[0].name
        finding = f"{named(name)} {'is' if is_current else 'was'} at {level(report, name)}"
        return [State.SHIFTED, *[State.UNRELIABLE] * report["misfit"]], f"{finding}{_since(history, name)}."
    if cause:
        return [State.UNRELIABLE, *[State.SHIFTED] * bool(report["shifted"])], _unreliable(cause)
    if (problem := report.get("label_problem")) and problem["reason"] == OVERDUE:
        return [State.UNKNOWN], "Labels showed a shift, and too few have come since to say whether it lasts."
    if not report["judged"]:
        records = count(report["records"], "record")
        return [State.TOO_FEW], f"The last window, of {records}, is too small to judge."
    if why := too_few(report["records"] * min(now.windows, _POOLED_WINDOWS), report):
        return [State.TOO_FEW], f"Not judged yet: {why}."
    if wild := caveats.among_watched(report.get("too_wild", ()), now.watched):
        return [State.TOO_WILD], f"No shift is seen, but {caveats.too_wild(wild)}."
    if not is_current:
        return [State.STEADY], "No class had shifted in the last window."
    return [State.STEADY], no_shift("has shifted", expected(report) == report["baseline"], now.watched)


def _unreliable(cause: MisfitCause) -> str:
    return f"The estimate is unreliable: {caveats.MISFIT_CAUSES[cause]}."


def _since(history: History | None, name: str) -> str:
    if history is None or (shift := history.shifts.ongoing.get(name)) is None:
        return ""
    if shift.onset:
        start = seconds(shift.onset["start"])
        return f", since window {shift.onset['window']}" if start is None else f", since {moment(start)}"
    is_cut_off = shift.position == 0 and history.extent.first > 0
    return f", since {'at least ' * is_cut_off}{shift.extent.beginning()}"


def _details(report: Report, leading: State) -> Iterator[str]:
    if leading == State.SHIFTED:
        first, *rest = (move.name for move in moves(report) if not move.is_mirror)
        if rest:
            yield f"Also shifted: {listing([f'{named(name)} {level(report, name)}' for name in rest], '; ')}."
        yield from caveats.by_version(report, first)
    elif leading == State.UNRELIABLE:
        yield from caveats.by_version(report, min(report["baseline"], key=report["baseline"].__getitem__))


def _warnings(report: Report, leading: State, history: History | None) -> Iterator[str]:
    if leading == State.SHIFTED:
        if cause := caveats.misfit_cause(report):
            yield _unreliable(cause)
        if history and any(shift.is_from_the_start for shift in history.shifts.ongoing.values()):
            yield caveats.FROM_THE_START
    if unknown := caveats.unknown_versions(report):
        yield caveats.left_out(unknown, report["records"])


def _last_window(now: Situation, report: Report) -> str:
    records = count(report["records"], "record")
    if corrected := report.get("corrected_by"):
        records += f", read in the light of {count(corrected['labels'], 'earlier label')}"
    return f"Last window: {records}, {Extent.of(report)}. Closed {duration(now.age)} ago."


def segment_notes(whole: Situation, segments: Sequence[Situation]) -> list[str]:
    accepted = [named(each.segment) for each in segments if each.report and each.report.get("accepted")]
    is_news = accepted and not (whole.report and whole.report.get("accepted"))
    return _carriers(whole, segments) + [f"A new level is accepted in {listing(accepted)}."] * bool(is_news)


def _carriers(whole: Situation, segments: Sequence[Situation]) -> list[str]:
    """The segments that carry the whole's shift, most cases first; or those that have shifted without it."""
    shifted = [
        (each, each.report)
        for each in segments
        if each.report and each.report["shifted"] and each.age <= each.stale_after and not each.is_quiet
    ]
    if not (whole.report and whole.report["shifted"]):
        names = [named(each.segment) for each, _ in shifted]
        return [f"{count(len(names), 'segment')} shifted: {listing(names)}."] if names else []
    name, change, _ = moves(whole.report)[0]
    cases = {
        f"{named(each.segment)} at {level(report, name)}": (
            (report["evidence"][name]["share"] - expected(report)[name])
            * change
            * max(1, each.judged_records)
        )
        for each, report in shifted
        if name in report["shifted"]
    }
    carriers = sorted((text for text in cases if cases[text] > 0), key=lambda text: -cases[text])
    if not carriers:
        return ["No one segment shows it."] if segments else []
    return [f"Carried by {len(carriers):,} of {count(len(segments), 'segment')}: {listing(carriers, '; ')}."]


def _recall(history: History, is_shifted: bool) -> list[str]:
    """The largest shift that is over, and the latest."""
    last = history.extent.windows - 1
    over = [each for each in history.shifts.largest_first() if not (is_shifted and last in each.positions)]
    if not over:
        return []
    largest, latest = over[0], max(over, key=lambda shift: shift.positions[-1])
    if largest is latest:
        return [f"Earlier: {largest}, {largest.extent}."]
    return [f"Largest earlier: {largest}, {largest.extent}.", f"Last to end: {latest}, {latest.extent}."]
