"""The verdicts of a replay, which tell of the whole stream."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from driftwatch.engine.report import Report
from driftwatch.verdicts import caveats
from driftwatch.verdicts.drops import Tally
from driftwatch.verdicts.history import History
from driftwatch.verdicts.shifts import Shift, expected
from driftwatch.verdicts.verdict import State, Verdict, no_shift, too_few, worst_first
from driftwatch.verdicts.wording import count, listing, moment, named

_MOSTLY = 0.5  # of the judged windows


class Replayed:
    """Takes one model's reports, of the whole and of its segments, as they come."""

    def __init__(self, watched: caveats.Watched) -> None:
        self.watched = watched
        self.histories: dict[str, History] = {}  # by segment
        self._opened_at: dict[str, int] = {}  # the whole's position when each segment's open window began

    def add(self, report: Report) -> None:
        segment = report["segment"]
        if segment in self.histories:
            self.histories[segment].add(report)
        else:
            self.histories[segment] = History(report)
        if (whole := self.histories.get("")) is None:
            return
        if segment:
            # Its window may take many of the whole's, and close after their shift is over.
            _note_carrier(whole.shifts.since(self._opened_at.get(segment, 0)), self.histories[segment])
            self._opened_at[segment] = whole.extent.windows
        elif report["shifted"]:
            for history in self.histories.values():
                if history is not whole:
                    _note_carrier(whole.shifts.ongoing.values(), history)

    def verdicts(self, tally: Tally, dropped_by_segment: Mapping[str, Counter[str]]) -> list[Verdict]:
        """Worst first."""
        if (whole := self.histories.get("")) is None:
            return []
        overall, verdicts = _verdict(whole, tally, whole, self.watched), []
        for segment, history in self.histories.items():
            if segment:
                own = tally.of_segment(segment, history.extent.records, dropped_by_segment)
                verdicts.append(_verdict(history, own, whole, self.watched))
        shifted = [named(each.segment) for each in verdicts if State.SHIFTED in each.states]
        if shifted and State.SHIFTED not in overall.states:
            overall.notes.insert(0, f"{count(len(shifted), 'segment')} shifted: {listing(shifted)}.")
        return worst_first([overall, *verdicts])


def _note_carrier(of_whole: Iterable[Shift], segment: History) -> None:
    """A segment carries a shift of the whole while it has the same one."""
    report = segment.latest
    for shift in of_whole:
        name = shift.name
        if (own := segment.shifts.ongoing.get(name)) and own.rose == shift.rose:
            cases = abs(report["prevalence"][name] - expected(report)[name]) * report["records"]
            shift.carriers.setdefault(report["segment"], {})[report["window"]] = cases


def _verdict(history: History, tally: Tally, whole: History, watched: caveats.Watched) -> Verdict:
    findings = list(_doubts(history, tally, watched))
    notes = [*caveats.yardstick(history.latest, watched), *_notes(history, whole)]
    brief = findings[0][1] if findings else count(history.extent.windows, "window")
    if shifts := history.shifts.largest_first():
        largest = shifts[0]
        findings = [(state, sentence) for state, sentence in findings if state != State.TOO_FEW]
        told = State.SHIFTED, f"{largest}, in the shift of {largest.extent}."
        # Constant scores read as one class at 100%, which is no news about the traffic.
        if largest.peak.misfit == "constant":
            findings.append(told)
        else:
            findings, brief = [told, *findings], str(largest)
        findings += [(State.SHIFTED, caveats.FROM_THE_START)] * largest.is_from_the_start
        notes = [largest.carried_by(), *notes] if largest.carriers else notes
    findings = findings or [(State.STEADY, no_shift("shifted", history.follows_baseline, watched))]
    states = list(dict.fromkeys(state for state, _ in findings))
    sentence, *warnings = (text for _, text in findings)
    if history.unknown_versions and not history.blind_windows:
        warnings.append(caveats.left_out(history.unknown_versions, history.extent.records))
    model, segment = history.latest["model"], history.latest["segment"]
    return Verdict(model, segment, states, sentence, brief, notes, warnings)


def _doubts(history: History, tally: Tally, watched: caveats.Watched) -> Iterator[tuple[State, str]]:
    extent, judged = history.extent, history.judged_windows
    if tally.is_worrying:
        yield State.UNKNOWN, f"Not judged in full: {tally.describe('its records')}."
    if history.blind_windows:
        why = caveats.without_reference(history.unknown_versions, extent.records)
        yield State.UNKNOWN, f"Not judged in full: {why}."
    if misfit := history.misfit_extent:
        windows = f"{misfit.windows:,} of {count(extent.windows, 'window')}"
        (cause, _), *others = history.misfit_causes.most_common()
        why = f"{'most often ' * bool(others)}because {caveats.MISFIT_CAUSES[cause]}"
        yield State.UNRELIABLE, f"{windows} cannot be trusted ({misfit}), {why}."
    wild = [name for name, windows in history.wild_windows.items() if windows > _MOSTLY * judged]
    if wild := caveats.among_watched(wild, watched):
        yield State.TOO_WILD, f"Not judged in full: {caveats.too_wild(wild)}."
    if not judged and not history.blind_windows:
        yield State.TOO_FEW, "Every window is too small to judge."
    elif why_not := too_few(extent.records, history.latest):
        yield State.TOO_FEW, f"Not judged: {why_not}."


def _notes(history: History, whole: History) -> Iterator[str]:
    own, every = history.extent, whole.extent
    kinds = {
        "shifted": history.shifted_windows,
        "unreliable": history.misfit_windows,
        "without a reference": history.blind_windows,
        "too small to judge": own.windows - history.judged_windows - history.blind_windows,
    }
    counted = ", ".join(f"{windows:,} {kind}" for kind, windows in kinds.items() if windows)
    yield f"Of {count(own.windows, 'window')}: {counted or 'all judged'}."
    if own.is_dated and every.end - own.end > (every.end - every.start) / 4:
        yield f"It has no records after {moment(own.end)}, though the stream goes on."
