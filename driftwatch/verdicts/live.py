"""The verdict of a running daemon, which tells of now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftwatch.engine.report import Report
from driftwatch.verdicts.extent import Extent
from driftwatch.verdicts.history import History
from driftwatch.verdicts.shifts import expected, level, moves
from driftwatch.verdicts.verdict import UNRELIABLE, State, Verdict, too_few
from driftwatch.verdicts.wording import count, duration, listing, named

_POOLED_WINDOWS = 64  # the most that the shift rule looks back over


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
    blocked: Sequence[str]  # why new records are not, or not all, being judged


def live_verdict(now: Situation, history: History | None = None) -> Verdict:
    """The history adds dates and earlier shifts. It never changes the states."""
    report, doubts = now.report, list(_doubts(now))
    states = list(dict.fromkeys(state for state, _ in doubts))[:1]
    sentences = [sentence for _, sentence in doubts]
    notes = []
    if report:
        found, sentence = _finding(now, report, history, is_current=not doubts)
        states += [state for state in found if not doubts or state in (State.SHIFTED, State.UNRELIABLE)]
        sentences.append(sentence)
        notes = list(_notes(now, report))
    brief = sentences[0] if doubts or states[0] != State.STEADY else f"Judged {duration(now.age)} ago"
    if report and states[0] == State.SHIFTED:
        name = moves(report)[0].name
        brief = f"{named(name)} {level(report, name)}"
    recalled = _recall(history, is_live=bool(report)) if history else []
    return Verdict(now.model, now.segment, states, sentences[0], brief, [*sentences[1:], *notes], recalled)


def gone_verdict(model: str, segment: str, why: str, history: History | None) -> Verdict:
    notes = [f"Its last window: {Extent.of(history.latest)}."] if history else []
    recalled = _recall(history, is_live=False) if history else []
    return Verdict(model, segment, [State.GONE], why, why, notes, recalled)


def _doubts(now: Situation) -> Iterator[tuple[State, str]]:
    """Why the latest report may not tell of now."""
    for cause in now.blocked:
        yield State.UNKNOWN, cause
    if now.report is None:
        since = " since the reference or the window changed" if now.windows else " yet"
        yield State.WAITING, f"No window has closed{since}, so there is no estimate."
        yield State.WAITING, f"{count(now.open_records, 'record')} so far; a window is {now.window}."
    elif now.age > now.stale_after:
        yield State.STALE, f"No window has closed for {duration(now.age)}."
    elif now.catching_up:
        yield State.CATCHING_UP, "Catching up: these are old records, not what is happening now."


def _finding(
    now: Situation, report: Report, history: History | None, is_current: bool
) -> tuple[list[State], str]:
    unreliable = [State.UNRELIABLE] * report["misfit"]
    if report["shifted"]:
        name = moves(report)[0].name
        finding = f"{named(name)} {'is' if is_current else 'was'} at {level(report, name)}"
        return [State.SHIFTED, *unreliable], f"{finding}{_since(history, name)}."
    if unreliable:
        return unreliable, "No shift is seen, but the estimate cannot be trusted."
    if not report["judged"]:
        return [
            State.TOO_FEW
        ], f"The last window, of {count(report['records'], 'record')}, is too small to judge."
    if why := too_few(report["records"] * min(now.windows, _POOLED_WINDOWS), report):
        return [State.TOO_FEW], f"Not judged yet: {why}."
    calm = (
        "No class has shifted from its baseline."
        if is_current
        else "No class had shifted in the last window."
    )
    return [State.STEADY], calm


def _since(history: History | None, name: str) -> str:
    if history is None or (shift := history.shifts.ongoing.get(name)) is None:
        return ""
    is_cut_off = shift.position == 0 and history.extent.first > 0
    return f", since {'at least ' * is_cut_off}{shift.extent.beginning()}"


def _notes(now: Situation, report: Report) -> Iterator[str]:
    if report["misfit"]:
        yield UNRELIABLE
    if others := [move.name for move in moves(report)[1:] if not move.is_mirror]:
        yield f"Also shifted: {listing([f'{named(name)} {level(report, name)}' for name in others], '; ')}."
    records = count(report["records"], "record")
    yield f"Last window: {records}, {Extent.of(report)}. Closed {duration(now.age)} ago."


def segment_notes(whole: Situation, segments: Sequence[Situation]) -> list[str]:
    """The segments that carry the whole's shift, most cases first; or those that have shifted without it."""
    shifted = [
        (each, each.report)
        for each in segments
        if each.report and each.report["shifted"] and each.age <= each.stale_after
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


def _recall(history: History, is_live: bool) -> list[str]:
    """The largest shift that is over, and the latest."""
    last = history.extent.windows - 1
    over = [shift for shift in history.shifts.largest_first() if not (is_live and last in shift.positions)]
    if not over:
        return []
    largest, latest = over[0], max(over, key=lambda shift: shift.positions[-1])
    if largest is latest:
        return [f"Earlier: {largest}, {largest.extent}."]
    return [f"Largest earlier: {largest}, {largest.extent}.", f"Last to end: {latest}, {latest.extent}."]
