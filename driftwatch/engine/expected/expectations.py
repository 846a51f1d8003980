"""What a model and each of its segments expect. It outlives their evidence, and an idle segment's place."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from copy import copy

import numpy as np
from msgspec.structs import replace

from driftwatch.arrays import Floats
from driftwatch.engine.batch import WHOLE, Batch, time_range
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack, unpack_all
from driftwatch.engine.expected.expected import Acceptance, Expected, ExpectedState, Outlook, Usual
from driftwatch.engine.expected.history import History, NewHours
from driftwatch.engine.expected.timing import Timing, timing_of
from driftwatch.engine.reference.expectation import Expectation, moved_by
from driftwatch.engine.settings import Settings


class Expectations:
    def __init__(
        self, settings: Settings, usual: Callable[[str], Usual], number_of: Callable[[str], int]
    ) -> None:
        """`number_of` gives what stands in `Batch.streams` for a segment, or -1 if it has no stream."""
        self._number_of = number_of
        self._usual, self._most_idle = usual, settings.max_segments
        self._zone, self._kind = self._clock = settings.timezone, settings.cycle
        self._by_segment: dict[str, Expected] = {}
        self._revisions: Counter[str] = Counter()
        self._moving_whole: list[str] = []  # segments

    def has(self, segment: str) -> bool:
        return segment in self._by_segment

    def of(self, segment: str) -> Expected:
        """To look at."""
        if segment not in self._by_segment:
            self._add(segment, self._first_state(segment), History())
        return self._by_segment[segment]

    def to_change(self, segment: str) -> Expected:
        self._revisions[segment] += 1
        return self.of(segment)

    def outlooks(self, segment: str, windows: Iterable[Batch]) -> list[Outlook]:
        """For the first windows, as far as nothing that they teach can change what the next expects."""
        ahead, outlooks = copy(self.of(segment).state.new_hours), []
        for records in windows:
            outlooks.append(outlook := self._outlook(segment, records))
            if timing := outlook.timing:
                ahead.count(int(timing.middle // 1), timing.by_hour and timing.by_hour.hours, len(records))
            if timing and (ahead.first is None or ahead.is_fit_due):
                break
            if self._moving_whole and segment == WHOLE:  # those segments may learn meanwhile
                break
        return outlooks

    def _outlook(self, segment: str, records: Batch) -> Outlook:
        own, span = self.of(segment), time_range(records.times)
        timing, accepted = self._timing(records.times, span), own.state.accepted
        usual = own.at(own.steady, timing)
        expected = own.at(accepted.level, timing) if accepted else usual
        if self._moving_whole and segment == WHOLE and records.streams is not None:
            for name in self._moving_whole:
                number = self._number_of(name)
                if number >= 0 and len(rows := np.flatnonzero(records.streams == number)):
                    times = None if records.times is None else records.times[rows]
                    expected = self._moved(expected, name, len(rows) / len(records), times)
        return Outlook(expected, usual, span, timing, own.period, accepted)

    def average(self, segment: str) -> Floats:
        """The expected shares over a week's traffic."""
        level = self.of(segment).level
        for name in self._moving_whole if segment == WHOLE else ():
            state = self.of(name).state
            records = max(1, state.records, self.of(WHOLE).state.records - state.whole_records_before)
            level = self._moved(level, name, state.records / records, None)
        return level.corrected

    def accept(self, segment: str, level: Expectation, window: int, now: float, *, with_model: bool) -> None:
        state = self.to_change(segment).state
        state.accepted = Acceptance(now, window, level, with_model)
        state.new_hours.days = 0  # the new normal may have another cycle
        self._note_moves()

    def settle_segments(self) -> None:
        """The whole's level has just been measured, so it holds its segments' levels as they are now."""
        for name in self._by_segment.keys() - {WHOLE}:
            state = self.to_change(name).state
            state.in_whole = state.accepted.level if state.accepted else None
        self._note_moves()

    def undo(self, segment: str) -> list[str]:
        """Back to the baseline; for a model, with the segments that were accepted with it. Returns them."""
        undone = []
        for name in self._by_segment.keys() & ({segment} if segment != WHOLE else self._by_segment):
            state = self.to_change(name).state
            if state.accepted and (name == segment or state.accepted.with_model):
                state.accepted = None
                undone.append(name)
            if segment == WHOLE:
                state.in_whole = None
        self._note_moves()
        return sorted(undone)

    def leave(self, segment: str, live: Collection[str]) -> None:
        """A segment has lost its place. One that is only open on weekdays must not lose its cycle too."""
        if (own := self._by_segment.get(segment)) is None:
            return
        has_room = len(self._by_segment) - len(live) <= self._most_idle
        if not own.moves_whole and not (has_room and (own.state.new_hours.days or own.state.accepted)):
            self.remove(segment)

    def remove(self, segment: str) -> None:
        self._by_segment.pop(segment, None)
        self._revisions.pop(segment, None)
        self._moving_whole = [name for name in self._moving_whole if name != segment]

    def parts(self) -> dict[str, Part]:
        parts = {}
        for name, own in self._by_segment.items():
            parts[f"expected/{name}"] = Part(own.state, self._revisions[name])
            if own.history.hours:
                parts[f"hours/{name}"] = Part(own.history)
        return parts

    def restore(self, saved: Saved, *, continues: bool, same_reference: bool, same_segments: bool) -> None:
        """A new reference is a new normal, so acceptances go. The hours are the traffic's own, and stay.

        A reference `continues` if only its versions, times or segments have changed.
        """
        for name, state in unpack_all(saved, "expected/", ExpectedState):
            if name != WHOLE and not same_segments:
                continue
            history = unpack(saved[f"hours/{name}"], History) if f"hours/{name}" in saved else History()
            if state.clock[0] != self._zone or self._kind == "none":
                state.new_hours, history = NewHours(), History()
            if not continues:
                state.accepted = state.in_whole = None
            is_outdated, state.clock = state.clock != self._clock or not same_reference, self._clock
            self._add(name, state, history)
            if is_outdated:
                self._by_segment[name].refit()
        self._note_moves()

    def _timing(self, times: Floats | None, span: tuple[float, float] | None) -> Timing | None:
        return None if self._kind == "none" else timing_of(times, span, self._zone)

    def _moved(self, whole: Expectation, segment: str, part: float, times: Floats | None) -> Expectation:
        """By the segment's part of this very window, so the whole is right as a country's day begins."""
        own, timing = self._by_segment[segment], self._timing(times, time_range(times))
        now, before = own.at(own.level, timing), own.at(own.in_whole, timing)
        shares = moved_by(whole.shares, part * (now.shares - before.shares))
        unmixed = whole.unmixed + part * (now.unmixed - before.unmixed)
        by_labels = whole.by_labels
        if now.by_labels is not None or before.by_labels is not None:
            move, variance = now.label_terms[0] - before.label_terms[0], now.label_terms[1]
            by_labels = whole.label_terms + np.array([part * move, part * part * variance])
        return Expectation(shares, unmixed, whole.variance + part * part * now.variance, by_labels)

    def _first_state(self, segment: str) -> ExpectedState:
        if segment == WHOLE:
            return ExpectedState(self._clock)
        whole = self.of(WHOLE).state
        state = ExpectedState(self._clock, whole_records_before=whole.records)
        if whole.accepted and not self._usual(segment).is_own:  # with the whole's baseline comes its level
            state.accepted = replace(whole.accepted, window=0, with_model=True)
            state.in_whole = whole.accepted.level
        return state

    def _note_moves(self) -> None:
        segments = self._by_segment.items()
        self._moving_whole = sorted(name for name, own in segments if name != WHOLE and own.moves_whole)

    def _add(self, segment: str, state: ExpectedState, history: History) -> None:
        self._by_segment[segment] = Expected(self._usual(segment), self._kind, state, history)
