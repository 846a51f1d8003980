"""The verdicts of a replay, which tell of the whole stream."""

from collections import Counter
from collections.abc import Iterator, Mapping

from driftwatch.engine.report import Report
from driftwatch.verdicts.drops import Tally
from driftwatch.verdicts.history import History
from driftwatch.verdicts.shifts import expected
from driftwatch.verdicts.verdict import UNRELIABLE, State, Verdict, too_few, worst_first
from driftwatch.verdicts.wording import count, listing, moment, named


class Replayed:
    """Takes one model's reports, of the whole and of its segments, as they come."""

    def __init__(self) -> None:
        self.histories: dict[str, History] = {}  # by segment

    def add(self, report: Report) -> None:
        segment = report["segment"]
        if segment in self.histories:
            self.histories[segment].add(report)
        else:
            self.histories[segment] = History(report)
        if report["shifted"] and (whole := self.histories.get("")):
            for history in [self.histories[segment]] if segment else self.histories.values():
                _note_carrier(whole, history)

    def verdicts(self, tally: Tally, dropped_by_segment: Mapping[str, Counter[str]]) -> list[Verdict]:
        """Worst first."""
        if (whole := self.histories.get("")) is None:
            return []
        verdicts = [
            _verdict(history, tally.of_segment(segment, history.extent.records, dropped_by_segment), whole)
            for segment, history in self.histories.items()
            if segment
        ]
        verdicts.append(_verdict(whole, tally, whole))
        if shifted := [
            named(each.segment) for each in verdicts if each.segment and State.SHIFTED in each.states
        ]:
            verdicts[-1].notes.append(f"{count(len(shifted), 'segment')} shifted: {listing(shifted)}.")
        return worst_first(verdicts)


def _note_carrier(whole: History, segment: History) -> None:
    """A segment carries a shift of the whole while it has the same one."""
    report = segment.latest
    for name, shift in whole.shifts.ongoing.items() if segment is not whole else ():
        if (own := segment.shifts.ongoing.get(name)) and own.rose == shift.rose:
            cases = abs(report["prevalence"][name] - expected(report)[name]) * report["records"]
            shift.carriers.setdefault(report["segment"], {})[report["window"]] = cases


def _verdict(history: History, tally: Tally, whole: History) -> Verdict:
    doubts = list(_doubts(history, tally))
    if shifts := history.shifts.largest_first():
        findings = [(State.SHIFTED, f"{shifts[0]}, in the shift of {shifts[0].extent}.")]
        findings += [(State.SHIFTED, shifts[0].carried_by())] * bool(shifts[0].carriers)
        findings += [(state, sentence) for state, sentence in doubts if state != State.TOO_FEW]
        brief = str(shifts[0])
    else:
        findings = doubts or [(State.STEADY, "No class shifted from its baseline.")]
        brief = doubts[0][1] if doubts else count(history.extent.windows, "window")
    states = list(dict.fromkeys(state for state, _ in findings))
    sentence, *notes = (text for _, text in findings)
    model, segment = history.latest["model"], history.latest["segment"]
    return Verdict(model, segment, states, sentence, brief, [*notes, *_notes(history, whole)])


def _doubts(history: History, tally: Tally) -> Iterator[tuple[State, str]]:
    if tally.is_worrying:
        yield State.UNKNOWN, f"Not judged in full: {tally.describe('its records')}."
    if misfit := history.misfit_extent:
        windows = f"{misfit.windows:,} of {count(history.extent.windows, 'window')}"
        yield State.UNRELIABLE, f"Not judged in full: {windows} cannot be trusted ({misfit})."
        yield State.UNRELIABLE, UNRELIABLE
    if not history.judged_windows:
        yield State.TOO_FEW, "Every window is too small to judge."
    elif why := too_few(history.extent.records, history.latest):
        yield State.TOO_FEW, f"Not judged: {why}."


def _notes(history: History, whole: History) -> Iterator[str]:
    own, every = history.extent, whole.extent
    unjudged = own.windows - history.judged_windows
    yield (
        f"Of {count(own.windows, 'window')}: {history.shifted_windows:,} shifted, "
        f"{history.misfit_windows:,} unreliable, {unjudged:,} too small to judge."
    )
    if own.is_dated and every.end - own.end > (every.end - every.start) / 4:
        yield f"It has no records after {moment(own.end)}, though the stream goes on."
