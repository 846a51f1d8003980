"""Records in, closed windows out. Here windows go by count; `TimeWindower` builds on this."""

from collections.abc import Callable, Collection, Iterator, Set
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Ints
from driftwatch.engine.batch import WHOLE, Batch, Segments, groups
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack
from driftwatch.engine.settings import Settings
from driftwatch.engine.windowing.event_clock import Pace
from driftwatch.engine.windowing.open_window import OpenWindow
from driftwatch.engine.windowing.order import in_order
from driftwatch.engine.windowing.segments import Segment, SegmentPlaces

LATE = 2**62  # the key under which records that missed their own time window are gathered


class Arrival(NamedTuple):
    """Where a batch came from, and what else its sources hold."""

    partitions: Ints | int = 0  # of each record, or of all
    unread: Set[int] = frozenset()  # the partitions in which records are waiting


IN_ORDER = Arrival()  # from the only partition that there is


class Room(NamedTuple):
    """So many more records, dated in this range, close no window."""

    records: int = 0
    earliest: float = -inf
    latest: float = inf

    def near(self, time: float, seconds: float) -> Room:
        return Room(self.records, max(self.earliest, time - seconds), min(self.latest, time + seconds))


class ClosedWindow(NamedTuple):
    segment: str
    window: OpenWindow
    is_late: bool
    by_time: bool

    def records(self) -> Batch:
        return in_order(self.window.records()) if self.by_time else self.window.records()


class Cut(NamedTuple):
    closed: list[ClosedWindow]
    misdated: int = 0  # records dropped, for being dated years ahead


class _SavedSegment(Struct):
    fed_at: float
    opened: dict[int, float]  # by key


class _SavedWindowing(Struct):
    running: float
    segments: dict[str, _SavedSegment]


def _piece_name(segment: str, key: int, first_row: int) -> str:
    return f"open/{key}/{first_row}/{segment}"


class Windower:
    def __init__(self, settings: Settings, capacity: int, reserved_segments: Collection[str]) -> None:
        self.segments = SegmentPlaces(settings.max_segments, reserved_segments)
        self._settings, self._capacity = settings, capacity
        self._running = 0.0  # seconds, as told to `advance`

    def add(self, batch: Batch, segments: Segments | None, now: float, arrival: Arrival) -> Cut:
        return Cut(self._add(0, batch, segments))

    def release(self, unread: Set[int], now: float) -> list[ClosedWindow]:
        """Close the windows that only waited for partitions which are now read to their end."""
        return []

    def pace(self, unread: Set[int]) -> Pace:
        """Which of these partitions should wait for which, to keep open windows few."""
        return Pace()

    def foresee(self, partition: int, earliest: float) -> None:
        """The partition's next records begin at this time, so it need hold no earlier window open."""

    def room(self) -> Room:
        """For records that come `IN_ORDER`, where there is no wall clock."""
        return Room(self._capacity - max(self.open_records().values()) - 1)

    def advance(self, elapsed: float, now: float) -> list[ClosedWindow]:
        """Let running time pass, and close the windows that have waited too long."""
        self._running += elapsed
        too_old = self._running - self._settings.max_wait
        return self.close_where(lambda _, window: window.opened <= too_old)

    def expire_segments(self) -> list[str]:
        """Free the places of idle segments. Returns their names."""
        too_old = self._running - self._settings.segment_expiry
        idle = [each.name for each in self.segments if each.fed_at <= too_old and not each.open]
        expired = [name for name in idle if name != WHOLE]
        for name in expired:
            self.segments.remove(name)
        return expired

    def flush(self, now: float) -> Cut:
        return Cut(self._close_keys(lambda _: True))

    def close_where(self, is_due: Callable[[str, OpenWindow], bool]) -> list[ClosedWindow]:
        return [self._close(each, key) for each, key, window in self._windows() if is_due(each.name, window)]

    def discard_partitions(self, partitions: Collection[int]) -> None:
        """Forget these partitions, and their records."""
        for segment, key, window in self._windows():
            if window.has_partition_in(partitions):
                records = segment.open.pop(key).records()
                assert records.partitions is not None
                if len(kept := records[~np.isin(records.partitions, list(partitions))]):
                    segment.open.setdefault(key, OpenWindow(window.opened)).add(kept)

    def open_records(self) -> dict[str, int]:
        """By segment."""
        segments = self.segments.by_name.items()
        return {name: sum(window.size for window in segment.open.values()) for name, segment in segments}

    def open_ids(self) -> Iterator[Ints]:
        for window in self.segments.whole.open.values():
            yield from (piece.ids for piece in window.pieces() if piece.ids is not None)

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
        parts = {"windowing": Part(_SavedWindowing(self._running, segments))}
        for segment, key, window in self._windows():
            first_row = 0
            for piece in window.pieces():
                parts[_piece_name(segment.name, key, first_row)] = Part(piece)
                first_row += len(piece)
        return parts

    def restore(self, saved: Saved, *, same_window: bool) -> None:
        head = unpack(saved["windowing"], _SavedWindowing)
        self._running = head.running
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

    def _close_keys(self, is_due: Callable[[int], bool]) -> list[ClosedWindow]:
        """In the order of time, and within one time, of names."""
        segments = self.segments.by_name
        due = [(key, name) for name, segment in segments.items() for key in segment.open if is_due(key)]
        return [self._close(segments[name], key) for key, name in sorted(due)]

    def _close(self, segment: Segment, key: int) -> ClosedWindow:
        window = segment.open.pop(key)
        segment.lateness.add_report(window.size, key == LATE)
        return ClosedWindow(segment.name, window, key == LATE, isinstance(self._settings.window, str))

    def _add(self, key: int, batch: Batch, segments: Segments | None) -> list[ClosedWindow]:
        full = self._fill(self.segments.whole, key, batch)
        if segments is not None:
            for name, rows in segments.rows_by_name():
                if name != WHOLE and (segment := self.segments.by_name.get(name)):
                    filled = self._fill(segment, key, batch[rows])
                    full += [(int(rows[last]), window) for last, window in filled]
            full.sort(key=lambda each: each[0])  # in the order that they filled, however batches were cut
        return [window for _, window in full]

    def _fill(self, segment: Segment, key: int, batch: Batch) -> list[tuple[int, ClosedWindow]]:
        """Closes each window that fills, and gives it with the row that filled it."""
        start, count, full = 0, len(batch), []
        segment.fed_at = self._running
        while start < count:
            window = segment.open.get(key) or segment.open.setdefault(key, OpenWindow(self._running))
            end = min(count, start + self._capacity - window.size)
            window.add(batch if end - start == count else batch[start:end])
            if window.size >= self._capacity:
                full.append((end - 1, self._close(segment, key)))
            start = end
        return full
