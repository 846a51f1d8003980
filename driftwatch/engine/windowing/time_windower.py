"""Windows that go by event time. A window's key is its start divided by the span."""

from collections.abc import Collection, Iterator, Set
from math import inf

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.engine.batch import WILDLY_OFF, Batch, Segments, groups
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS
from driftwatch.engine.settings import Settings
from driftwatch.engine.windowing.event_clock import EventClock, Pace
from driftwatch.engine.windowing.open_window import OpenWindow
from driftwatch.engine.windowing.partition_clock import NEVER
from driftwatch.engine.windowing.windower import IN_ORDER, LATE, Arrival, ClosedWindow, Cut, Room, Windower

_MOST_OPEN_WINDOWS = 4096  # of one segment
# Fast partitions wait for slow ones past so many open windows, or this share of a window's capacity.
_CROWD_OF_WINDOWS, _CROWD_OF_RECORDS = 1024, 0.05
_STRAGGLERS_WAIT = 10  # windows, if they are too few to judge by


class TimeWindower(Windower):
    def __init__(self, settings: Settings, capacity: int, reserved_segments: Collection[str]) -> None:
        super().__init__(settings, capacity, reserved_segments)
        assert settings.span
        self._span = settings.span
        self._clock = EventClock(settings.span, settings.grace_seconds, settings.max_wait)
        self._late_waited = 0  # windows that have closed since the first of the gathered late records came

    def add(self, batch: Batch, segments: Segments | None, now: float, arrival: Arrival) -> Cut:
        assert batch.times is not None
        partitions, given = arrival.partitions, len(batch)
        if not (sound := batch.times <= now + WILDLY_OFF).all():
            batch, segments = batch[sound], segments and segments[sound]
            partitions = partitions if isinstance(partitions, int) else partitions[sound]
        by_partition = _grouped(partitions) if len(batch) else []
        for number, _ in by_partition:
            self._clock.note_fed(number, self._running)
        closed: list[ClosedWindow] = []
        for number, rows in by_partition:
            closed += self._add_partition(
                number, batch[rows], segments and segments[rows], now, arrival.unread
            )
        return Cut(closed + self._bound_memory(now), given - len(batch))

    def release(self, unread: Set[int], now: float) -> list[ClosedWindow]:
        before = self._clock.closable(now, self._running, unread, hurried=self._is_crowded())
        self._clock.forget_idle(self._running, unread)
        if before == NEVER:
            return []
        open_keys = self._opened().keys()
        due = {key for key in open_keys if key < min(before, LATE)}
        if not due:
            return []
        for key in sorted(due):
            self._clock.mark_closed(key)
        self._late_waited = self._late_waited + len(due) if LATE in open_keys else 0
        if self._late_waited >= self._late_patience():
            due.add(LATE)
        return self._close_keys(due.__contains__)

    def pace(self, unread: Set[int]) -> Pace:
        if not self._is_crowded():
            return Pace()
        return self._clock.pace(unread)._replace(is_pressed=max(self._excess(1 / 2)) > 0)

    def foresee(self, partition: int, earliest: float) -> None:
        self._clock.foresee(partition, earliest)

    def room(self) -> Room:
        assert isinstance(IN_ORDER.partitions, int)
        return Room(super().room().records, *self._clock.standstill(IN_ORDER.partitions))

    def advance(self, elapsed: float, now: float) -> list[ClosedWindow]:
        self._running += elapsed
        settings, whole = self._settings, self.segments.whole
        whole.lateness.count_gathered(self._size(LATE))
        # A time window may take its whole span to fill, so it gives up early only if the model is silent.
        is_silent = self._running - whole.fed_at >= settings.max_wait
        overdue = set()
        for key, opened in self._opened().items():
            waited = self._running - opened
            if key == LATE:
                is_overdue = waited >= min(settings.max_wait, self._late_patience() * self._span)
            else:
                is_overdue = waited >= settings.longest_window_gap and not self._clock.is_under_way(key, now)
            if is_overdue or is_silent:
                overdue.add(key)
        return self._close_short(overdue, now)

    def flush(self, now: float) -> Cut:
        # Without a wall clock, only the end of the records shows that no others were as far ahead.
        strays = {key for key in self._opened() if now == inf and self._is_stray(key, now)}
        misdated = sum(map(self._size, strays))
        self._close_keys(strays.__contains__)
        return Cut(super().flush(now).closed, misdated)

    def discard_partitions(self, partitions: Collection[int]) -> None:
        super().discard_partitions(partitions)
        self._clock.forget(partitions)

    def parts(self) -> dict[str, Part]:
        return super().parts() | self._clock.parts() | {"late_waited": Part([self._late_waited])}

    def restore(self, saved: Saved, *, same_window: bool) -> None:
        super().restore(saved, same_window=same_window)
        if same_window:
            self._clock.restore(saved)
            (self._late_waited,) = unpack(saved["late_waited"], tuple[int])

    def _add_partition(
        self, number: int, batch: Batch, segments: Segments | None, now: float, unread: Set[int]
    ) -> Iterator[ClosedWindow]:
        assert batch.times is not None
        keys = (batch.times // self._span).astype(np.int64)
        is_given_up = self._clock.is_given_up(number, now, unread)
        for rows, past, past_after, reopened_from in self._clock.read(number, batch.times, now, unread):
            part, part_segments = batch[rows], segments and segments[rows]
            for key, among in _grouped(self._destinations(keys[rows], LATE if is_given_up else past)):
                yield from self._add(key, part[among], part_segments and part_segments[among])
            open_from = past_after if past_after < past else reopened_from
            if reopened_from is not None:
                self._clock.reopen(reopened_from)
            if open_from is not None and not is_given_up:
                yield from self._take_back_late(open_from)
            if past_after > past and not self._clock.waits_at(self._first_to_close(past), unread):
                yield from self.release(unread, now)

    def _first_to_close(self, past: int) -> int:
        """A new partition's clock leaves no window of its own."""
        return min(self.segments.whole.open, default=past) if past == NEVER else past

    def _take_back_late(self, past: int) -> Iterator[ClosedWindow]:
        """The records that moved a clock back were taken for late until they were a majority."""
        for segment in self.segments:
            if not (late := segment.open.pop(LATE, None)):
                continue
            records = late.records()
            assert records.times is not None
            keys = (records.times // self._span).astype(np.int64)
            missed = [key for key in np.unique(keys).tolist() if key < past or self._clock.has_closed(key)]
            for key, rows in groups(np.where(np.isin(keys, missed), LATE, keys)):
                if key == LATE:
                    segment.open[LATE] = OpenWindow(late.opened)
                yield from (full for _, full in self._fill(segment, key, records[rows]))

    def _destinations(self, keys: Ints, past: int) -> Ints | int:
        """Each record's own window, unless that has closed, or never opened before its partition moved on."""
        is_uniform = keys.min() == keys.max()
        distinct = [int(keys[0])] if is_uniform else np.unique(keys).tolist()
        open_windows = self.segments.whole.open
        missed = [
            key for key in distinct if key not in open_windows and (key < past or self._clock.has_closed(key))
        ]
        if not missed:
            return distinct[0] if is_uniform else keys
        self._note_late()
        return np.where(np.isin(keys, missed), LATE, keys)

    def _note_late(self) -> None:
        if LATE not in self.segments.whole.open:
            self._late_waited = 0

    def _late_patience(self) -> int:
        """How many windows the gathered late records wait for more."""
        return 1 if self._size(LATE) >= FEWEST_RECORDS else _STRAGGLERS_WAIT

    def _opened(self) -> dict[int, float]:
        """By key, when a window opened. A segment's may be open after the whole's has closed short."""
        segments = reversed(self.segments.by_name.values())
        return {key: window.opened for segment in segments for key, window in segment.open.items()}

    def _size(self, key: int) -> int:
        window = self.segments.whole.open.get(key)
        return window.size if window else 0

    def _is_stray(self, key: int, now: float) -> bool:
        return key != LATE and self._clock.is_stray(key, now)

    def _is_crowded(self) -> bool:
        sizes = [window.size for window in self.segments.whole.open.values()]
        beside_largest = sum(sizes) - max(sizes, default=0)
        return beside_largest > _CROWD_OF_RECORDS * self._capacity or len(sizes) > _CROWD_OF_WINDOWS

    def _excess(self, part: float = 1) -> tuple[float, float]:
        """The open records and windows beyond this part of their limits."""
        windows = self.segments.whole.open
        records = sum(window.size for window in windows.values())
        return records - part * 2 * self._capacity, len(windows) - part * _MOST_OPEN_WINDOWS

    def _bound_memory(self, now: float) -> list[ClosedWindow]:
        """Past the limit, strays are set aside and then the oldest windows close short."""
        windows = self.segments.whole.open
        (records, count), given_up = self._excess(), set()
        if records <= 0 and count <= 0:
            return []
        for key in sorted(windows, key=lambda key: (key != LATE and not self._is_stray(key, now), key)):
            if records <= 0 and count <= 0:
                break
            records, count = records - windows[key].size, count - 1
            given_up.add(key)
        return self._close_short(given_up, now)

    def _close_short(self, keys: set[int], now: float) -> list[ClosedWindow]:
        """Their spans stay open to more records. Those that are strays join the late ones instead."""
        closed = []
        for key in sorted(keys):
            if self._is_stray(key, now):
                self._note_late()
                for segment in self.segments:
                    if window := segment.open.pop(key, None):
                        closed += [full for _, full in self._fill(segment, LATE, window.records())]
                keys = keys | {LATE}
        return closed + self._close_keys(keys.__contains__) if keys else []


def _grouped(keys: Ints | int) -> list[tuple[int, Ints | slice]]:
    return [(keys, slice(None))] if isinstance(keys, int) else list(groups(keys))
