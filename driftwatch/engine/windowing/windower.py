"""Records in, closed windows out."""

from collections.abc import Callable, Collection, Iterator
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.engine.batch import WHOLE, Batch, Segments, groups
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack
from driftwatch.engine.settings import Settings
from driftwatch.engine.windowing.event_clock import EventClock
from driftwatch.engine.windowing.open_window import OpenWindow
from driftwatch.engine.windowing.segments import Segment, SegmentPlaces

_MOST_OPEN_WINDOWS = 4096  # of one segment


class ClosedWindow(NamedTuple):
    segment: str
    window: OpenWindow


class _SavedSegment(Struct):
    fed_at: float
    opened: dict[int, float]  # by key


class _SavedWindowing(Struct):
    clock: EventClock
    running: float
    segments: dict[str, _SavedSegment]


def _piece_name(segment: str, key: int, first_row: int) -> str:
    return f"open/{key}/{first_row}/{segment}"


class Windower:
    def __init__(self, settings: Settings, capacity: int, reserved_segments: Collection[str]) -> None:
        self.segments = SegmentPlaces(settings.max_segments, reserved_segments)
        self._settings, self._span, self._capacity = settings, settings.span, capacity
        self._clock = EventClock()
        self._running = 0.0  # seconds, as told to `advance`

    def add(
        self, batch: Batch, segments: Segments | None, watermark: float
    ) -> tuple[list[ClosedWindow], dict[str, int]]:
        """The windows that closed, and the records that were dropped, by reason."""
        if self._span:
            return self._add_by_time(batch, segments, self._span, watermark)
        return self._add(0, batch, segments), {}

    def release(self, watermark: float) -> list[ClosedWindow]:
        """Close the time windows that were due, and that no slower partition holds open any more."""
        if not self._span:
            return []
        before = self._clock.closable(watermark, self._span, self._settings.grace_seconds)
        due = self._open_before(before)
        for key in dict.fromkeys(key for key, _ in due):
            self._clock.mark_closed(key)
        return [self._close(self.segments.by_name[name], key) for key, name in due]

    def advance(self, elapsed: float) -> list[ClosedWindow]:
        """Let running time pass, and close the windows that have waited too long."""
        self._running += elapsed
        # A time window may take its whole span to fill, so it gives up early only if the model is silent.
        silent = self._running - self.segments.whole.fed_at >= self._settings.max_wait
        too_old = self._running - self._settings.longest_window_gap
        return self.close_where(lambda _, window: silent or window.opened <= too_old)

    def expire_segments(self) -> list[str]:
        """Free the places of idle segments. Returns their names."""
        too_old = self._running - self._settings.segment_expiry
        idle = [each.name for each in self.segments if each.fed_at <= too_old and not each.open]
        expired = [name for name in idle if name != WHOLE]
        for name in expired:
            self.segments.remove(name)
        return expired

    def flush(self) -> list[ClosedWindow]:
        return [self._close(self.segments.by_name[name], key) for key, name in self._open_before(inf)]

    def close_where(self, is_due: Callable[[str, OpenWindow], bool]) -> list[ClosedWindow]:
        return [self._close(each, key) for each, key, window in self._windows() if is_due(each.name, window)]

    def discard_partitions(self, partitions: Collection[int]) -> None:
        """Forget the records of these partitions."""
        for segment, key, window in self._windows():
            if window.has_partition_in(partitions):
                records = segment.open.pop(key).records()
                assert records.partitions is not None
                if len(kept := records[~np.isin(records.partitions, list(partitions))]):
                    segment.open.setdefault(key, OpenWindow(window.opened)).add(kept)

    def oldest_offsets(self) -> Iterator[tuple[int, int]]:
        """Partitions, each with the offset of its first record in some open window."""
        pieces = [piece for _, _, window in self._windows() for piece in window.pieces()]
        partitions = [piece.partitions for piece in pieces if piece.partitions is not None]
        if partitions:
            offsets = np.concatenate([piece.offsets for piece in pieces if piece.offsets is not None])
            for partition, rows in groups(np.concatenate(partitions)):
                yield partition, int(offsets[rows].min())

    def parts(self) -> dict[str, Part]:
        segments = {
            name: _SavedSegment(each.fed_at, {key: window.opened for key, window in each.open.items()})
            for name, each in self.segments.by_name.items()
        }
        parts = {"windowing": Part(_SavedWindowing(self._clock, self._running, segments))}
        for segment, key, window in self._windows():
            first_row = 0
            for piece in window.pieces():
                parts[_piece_name(segment.name, key, first_row)] = Part(piece)
                first_row += len(piece)
        return parts

    def restore(self, saved: Saved, *, same_window: bool) -> None:
        head = unpack(saved["windowing"], _SavedWindowing)
        self._running = head.running
        if same_window:
            self._clock = head.clock
        for name, each in head.segments.items():
            segment = Segment(name, each.fed_at)
            segment.open = {key: OpenWindow(opened) for key, opened in each.opened.items()}
            self.segments.add(segment)
            for key, window in segment.open.items():
                while piece := saved.get(_piece_name(name, key, window.size)):
                    window.add(unpack(piece, Batch))

    def _windows(self) -> Iterator[tuple[Segment, int, OpenWindow]]:
        for segment in self.segments:
            for key, window in sorted(segment.open.items()):
                yield segment, key, window

    def _open_before(self, before: float) -> list[tuple[int, str]]:
        segments = self.segments.by_name.items()
        return sorted([(key, name) for name, segment in segments for key in segment.open if key < before])

    def _close(self, segment: Segment, key: int) -> ClosedWindow:
        return ClosedWindow(segment.name, segment.open.pop(key))

    def _add_by_time(
        self, batch: Batch, segments: Segments | None, span: float, watermark: float
    ) -> tuple[list[ClosedWindow], dict[str, int]]:
        assert batch.times is not None
        clock, wild = self._clock.read(batch.times)
        keys = (batch.times // span).astype(np.int64)
        closed: list[ClosedWindow] = []
        drops = {"future_timestamp": int(wild.sum()), "late": 0}
        for stretch, more_due in self._clock.stretches(clock, span, self._settings.grace_seconds):
            sound = np.flatnonzero(~wild[stretch]) + stretch.start
            for key, among in groups(keys[sound]):
                rows = sound[among]
                if self._clock.is_late(key):
                    drops["late"] += len(rows)
                else:
                    closed += self._add(key, batch[rows], segments and segments[rows])
            if more_due:
                closed += self.release(watermark)
        return closed + self._bound_memory(), {reason: count for reason, count in drops.items() if count}

    def _add(self, key: int, batch: Batch, segments: Segments | None) -> list[ClosedWindow]:
        full = list(self._fill(self.segments.whole, key, batch))
        if segments is not None:
            for name, rows in segments.rows_by_name():
                if name != WHOLE and (segment := self.segments.by_name.get(name)):
                    filled = self._fill(segment, key, batch[rows])
                    full += [(int(rows[last]), window) for last, window in filled]
            full.sort(key=lambda each: each[0])  # in the order that they filled, however batches were cut
        return [window for _, window in full]

    def _fill(self, segment: Segment, key: int, batch: Batch) -> Iterator[tuple[int, ClosedWindow]]:
        """Closes each window that fills, and gives it with the row that filled it."""
        start, count = 0, len(batch)
        segment.fed_at = self._running
        while start < count:
            window = segment.open.get(key) or segment.open.setdefault(key, OpenWindow(self._running))
            end = min(count, start + self._capacity - window.size)
            window.add(batch if end - start == count else batch[start:end])
            if window.size >= self._capacity:
                yield end - 1, self._close(segment, key)
            start = end

    def _bound_memory(self) -> list[ClosedWindow]:
        """Past the limit, the oldest time windows close short. Their spans stay open to more records."""
        windows = self.segments.whole.open
        excess = sum(window.size for window in windows.values()) - 2 * self._capacity
        closed = []
        while excess > 0 or len(windows) > _MOST_OPEN_WINDOWS:
            key = min(windows)
            excess -= windows[key].size
            closed += [self._close(segment, key) for segment in self.segments if key in segment.open]
        return closed
