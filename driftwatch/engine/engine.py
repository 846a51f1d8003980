"""One model's records in, its reports out."""

from collections.abc import Collection, Set

import numpy as np
from msgspec import Struct, json
from msgspec.structs import replace

from driftwatch import limits
from driftwatch.arrays import Floats
from driftwatch.engine.batch import WHOLE, Batch, Segments
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack
from driftwatch.engine.late_labels import LateLabels
from driftwatch.engine.reference.identity import Identity, continues
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.engine.step import Step
from driftwatch.engine.stream import ModelFacts
from driftwatch.engine.streams import Streams
from driftwatch.engine.windowing.event_clock import Pace
from driftwatch.engine.windowing.lateness import RecentRecords
from driftwatch.engine.windowing.time_windower import TimeWindower
from driftwatch.engine.windowing.windower import IN_ORDER, Arrival, ClosedWindow, Cut, Room, Windower
from driftwatch.errors import InputError
from driftwatch.quantifiers.blas import one_blas_thread


class _Basis(Struct):
    """What the saved state was built on."""

    classes: list[str]
    window: int | str
    segment_by: str | None
    method: str  # the quantifier and its options
    references: dict[str, Identity]  # by version

    def continues(self, saved: _Basis) -> bool:
        """Whether evidence that was gathered on the saved basis still holds."""
        is_same_otherwise = self == replace(saved, references=self.references)
        return is_same_otherwise and continues(self.references, saved.references)


class Engine:
    """It has no I/O, clock or threads. Each call is told the wall clock, and returns all that happened.

    Where there is no wall clock, as in `replay`, it is told infinity. Callers may look at `streams`
    and `labels`, but change nothing there.
    """

    def __init__(
        self,
        reference: Reference,
        settings: Settings,
        *,
        model: str = "default",
        segment_by: str | None = None,
        label_delay: int | None = None,
        change_points: bool = False,
    ) -> None:
        self.reference, self.settings, self.segment_by = reference, settings, segment_by
        most = limits.window_records(len(reference.classes))
        capacity = most if settings.span else int(settings.window)
        if capacity > most:
            raise InputError(
                f"with {len(reference.classes)} classes, a window holds at most {most:,} records"
            )
        block = (50 if settings.span else max(10, capacity // 16)) if change_points else None
        facts = ModelFacts(model, reference.classes, settings.quantifier, reference.fingerprint, block)
        self.streams = Streams(facts, reference, settings)
        windower = TimeWindower if settings.span else Windower
        self._windower = windower(settings, capacity, self.streams.reference_segments)
        self.labels = LateLabels(self.streams, settings, segment_by is not None, label_delay)

    @property
    def label_counts(self) -> dict[str, int]:
        return dict(self.labels.join.counts)

    @property
    def segment_overflow(self) -> int:
        """Records whose segment found no place."""
        return self._windower.segments.overflow

    @property
    def late_records(self) -> int:
        return self._windower.segments.whole.lateness.total

    def recent_records(self) -> dict[str, RecentRecords]:
        """By segment."""
        return {name: segment.lateness.recent for name, segment in self._windower.segments.by_name.items()}

    def open_records(self) -> dict[str, int]:
        """By segment, the records that are in no report yet."""
        return self._windower.open_records()

    def pace(self, unread: Set[int]) -> Pace:
        return self._windower.pace(unread)

    def foresee(self, partition: int, earliest: float) -> None:
        self._windower.foresee(partition, earliest)

    def room(self) -> Room:
        return self._windower.room()

    def update(
        self, batch: Batch, segments: Segments | None, now: float, arrival: Arrival = IN_ORDER
    ) -> Step:
        if not len(batch):
            return Step()
        if segments is not None:
            for name in self._windower.segments.admit(segments):
                self.streams.enrol(name)
            numbers = np.array(
                [self.streams.number_of(name) if name else -1 for name in segments.names], np.int32
            )
            batch = replace(batch, streams=numbers[segments.codes])
        return self._step(self._windower.add(batch, segments, now, arrival), now)

    def add_labels(self, labels: Batch, chances: Floats | None = None) -> Step:
        """`labels` has only ids and labels. `chances` mark those of a team's own random sample."""
        return Step(revisions=self.labels.add(labels, chances, self._windower.open_ids()))

    def release(self, unread: Set[int], now: float) -> Step:
        """Close the time windows that are due, now that only these partitions have records waiting."""
        return self._judge(self._windower.release(unread, now), now)

    def advance(self, elapsed: float, now: float) -> Step:
        """Let running time pass: close windows that have waited too long, and expire idle segments."""
        step = self._judge(self._windower.advance(elapsed, now), now)
        for name in self._windower.expire_segments():
            self.streams.remove(name)
        return step

    def flush(self, now: float) -> Step:
        """Close every open window short."""
        return self._step(self._windower.flush(now), now)

    def hand_over(self, partitions: Collection[int], now: float) -> Step:
        """Report every record of these partitions now, so that their next owner need repeat none."""
        closed = self._windower.close_where(lambda _, window: window.has_partition_in(partitions))
        step = self._judge(closed, now)
        self.abandon(partitions)
        return step

    def abandon(self, partitions: Collection[int]) -> None:
        """Forget the unreported records of these partitions, which another worker has read or will read."""
        self._windower.discard_partitions(partitions)
        for stream in self.streams:
            if stream.state.partitions.intersection(partitions):
                self.streams.to_change(stream.segment).lose_partitions(partitions)

    def oldest_open_offsets(self) -> dict[int, int]:
        """By partition, the first record that some report still lacks. No commit may pass it."""
        return dict(self._windower.oldest_offsets())

    def parts(self) -> dict[str, Part]:
        """The state, for `restore`."""
        basis = {"basis": Part(self._basis())}
        return basis | self._windower.parts() | self.streams.parts() | self.labels.join.parts()

    def restore(self, saved: Saved, now: float) -> Step:
        """Continue a new engine from saved parts.

        Under a new reference or window the evidence starts afresh, but window numbers go on and open
        records are kept. Those that fit no new window close short.
        """
        before, basis = unpack(saved["basis"], _Basis), self._basis()
        self._windower.restore(saved, same_window=before.window == basis.window)
        self.streams.restore(saved)
        if before.classes == basis.classes:
            self._restore_expectations(saved, before, basis)
            self.labels.join.restore(saved)
            return Step() if basis.continues(before) else self._start_afresh(before, basis, now)
        unreadable = self.open_records()[WHOLE]
        self._windower.close_where(lambda *_: True)
        step = self._start_afresh(before, basis, now)
        step.drops = {"classes_changed": unreadable} if unreadable else {}
        return step

    def _restore_expectations(self, saved: Saved, before: _Basis, basis: _Basis) -> None:
        first, first_before = (next(iter(each.references.values())) for each in (basis, before))
        rows_before = {version: Identity(each.rows) for version, each in before.references.items()}
        self.streams.expectations.restore(
            saved,
            continues=continues(basis.references, rows_before),
            same_reference=first.matches(first_before),
            same_segments=basis.segment_by == before.segment_by,
        )
        if not first.matches(first_before):  # another version now gives the baseline that they departed from
            for stream in self.streams:
                self.streams.to_change(stream.segment).state.memory.evidence.quiet[:] = 0

    def _start_afresh(self, before: _Basis, basis: _Basis, now: float) -> Step:
        segments = {stream.segment for stream in self.streams}
        obsolete = segments - {WHOLE} if before.segment_by != basis.segment_by else set()
        cut_short = segments if before.window != basis.window else obsolete
        for name in segments:
            self.streams.to_change(name).forget()
        step = self._judge(self._windower.close_where(lambda name, _: name in cut_short), now)
        for name in cut_short:
            self.streams.to_change(name).forget()
        for name in obsolete:
            self._windower.segments.remove(name)
            self.streams.remove(name)
            self.streams.expectations.remove(name)
        return step

    def _basis(self) -> _Basis:
        settings, reference = self.settings, self.reference
        method = json.encode([settings.quantifier, settings.quantifier_options]).decode()
        return _Basis(reference.classes, settings.window, self.segment_by, method, reference.identities)

    def _step(self, cut: Cut, now: float) -> Step:
        step = self._judge(cut.closed, now)
        if cut.misdated:
            step.drops["future_timestamp"] = cut.misdated
        return step

    def _judge(self, closed: list[ClosedWindow], now: float) -> Step:
        step = Step()
        if not closed:
            return step
        by_segment: dict[str, list[ClosedWindow]] = {}
        for window in closed:
            by_segment.setdefault(window.segment, []).append(window)
        streams = {segment: self.streams.to_change(segment) for segment in by_segment}
        judging = {segment: streams[segment].judge(windows, now) for segment, windows in by_segment.items()}
        with one_blas_thread:
            for window in closed:
                judged = next(judging[window.segment])
                step.reports.append(judged.report)
                if not window.is_late:
                    step.revisions += self.labels.after_window(streams[window.segment], judged)
        return step
