"""The one owner of when a time window may close, and of which records are late.

Each partition has a clock of its own, and the least of the live ones is the watermark, as in Apache
Flink. The wall clock, where there is one, only ever holds a window back.
"""

from collections.abc import Collection, Iterator, Set
from copy import copy
from itertools import repeat
from math import exp, floor, inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.engine.batch import WILDLY_OFF
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack, unpack_all
from driftwatch.engine.windowing.partition_clock import NEVER, QUORUM, PartitionClock

# A partition that is read to its end holds windows open for this many seconds after its last record,
# and for longer if the one that leads has only a trickle of its traffic.
_IDLE_AFTER, _IDLE_BESIDE_A_TRICKLE = 5.0, 60.0
_TRICKLE = 0.1
_CLOCKS_AGREE = 60.0  # seconds between a record's time and the wall clock
_MOST_PARTITIONS = 1024  # that are remembered, beside those with unread records
_REMEMBERED_WINDOWS = 4096
_LATELY = 10_000  # records
_ROUNDING = 1e-5  # spans: more than dividing a time by the span can lose


class Pace(NamedTuple):
    """Of the partitions with unread records."""

    slowest: Set[int] = frozenset()
    ahead: Set[int] = frozenset()
    is_pressed: bool = False  # half of the room for open windows is taken


class Stretch(NamedTuple):
    """A run of one partition's records, during which its clock stood still."""

    rows: slice
    past: int  # the partition had left the windows before this key
    past_after: int  # its last record
    reopened_from: int | None = None  # a key: its last record showed that it left these windows by mistake


class _Partition(Struct):
    clock: PartitionClock = field(default_factory=PartitionClock)
    fed_at: float = 0.0  # running time
    since_waking: int = 0  # records since it was last idle
    woke_at: int = NEVER  # what the oldest of the first few of those is past
    revision: int = 0

    @property
    def watermark(self) -> int:
        """A partition that sends a record now and then is as far as that record, whatever its clock says."""
        return max(self.clock.past, self.woke_at) if self.since_waking < QUORUM else self.clock.past


class _Shared(Struct):
    closed: dict[int, None] = {}  # keys, in the order that they closed
    too_few: PartitionClock = field(default_factory=PartitionClock)  # for partitions without a quorum
    lately: float = 0.0  # records, the older ones fading
    lately_ahead: float = 0.0  # those of them that were ahead of the wall clock

    @property
    def share_ahead(self) -> float:
        return self.lately_ahead / self.lately if self.lately else 0.0

    def note(self, is_ahead: Bools) -> None:
        fading = exp(-len(is_ahead) / _LATELY)
        self.lately = fading * self.lately + len(is_ahead)
        self.lately_ahead = fading * self.lately_ahead + int(np.count_nonzero(is_ahead))


class EventClock:
    """`now` is the wall clock, or infinite if there is none. `running` is running time."""

    def __init__(self, span: float, grace: float, max_wait: float) -> None:
        self._span, self._grace, self._max_wait = span, grace / span, max_wait
        self._partitions: dict[int, _Partition] = {}  # the one fed longest ago is first
        # The watermarks of those that have not begun. A backlog may have thousands, so no loop visits them.
        self._foreseen: dict[int, int] = {}
        self._shared = _Shared()
        self._holder = 0  # a partition that last held a window open, and most likely still does

    def note_fed(self, number: int, running: float) -> None:
        partition = self._partitions.pop(number, None) or _Partition(
            woke_at=self._foreseen.pop(number, NEVER)
        )
        self._partitions[number] = partition
        if running - partition.fed_at >= _IDLE_AFTER:
            partition.since_waking = 0
        partition.fed_at = running
        partition.revision += 1

    def foresee(self, number: int, earliest: float) -> None:
        if number not in self._partitions:
            self._foreseen.setdefault(number, floor(earliest / self._span - self._grace))

    def read(self, number: int, times: Floats, now: float, unread: Set[int]) -> Iterator[Stretch]:
        """Move a fed partition's clock by its records, and cut them wherever it moves."""
        partition, spans = self._partitions[number], times / self._span
        clock, rows, trusted_from = partition.clock, None, inf
        if now < inf:
            spans, rows = self._within_wall_clock(clock, spans, now)
            trusted_from = inf if number in unread else (now - _CLOCKS_AGREE) / self._span
        if partition.since_waking < QUORUM and len(spans):
            oldest = floor(spans[:QUORUM].min() - self._grace)
            partition.woke_at = min(oldest, partition.woke_at) if partition.since_waking else oldest
        partition.since_waking += len(spans)
        start = 0
        for voted, past, reopened_from in clock.read(spans, self._grace, trusted_from):
            end = voted if rows is None else int(rows[voted - 1]) + 1
            yield Stretch(slice(start, end), past, clock.past, reopened_from)
            start = end
        if clock.past == NEVER and len(self._partitions) > 1:
            for _ in self._shared.too_few.read(spans, self._grace, trusted_from):
                pass
        if start < len(times):
            yield Stretch(slice(start, len(times)), clock.past, clock.past)

    def _within_wall_clock(
        self, clock: PartitionClock, spans: Floats, now: float
    ) -> tuple[Floats, Ints | None]:
        """The times that may vote, and their rows unless that is all of them."""
        wall, shared = now / self._span, self._shared
        is_ahead = spans > wall + _CLOCKS_AGREE / self._span
        starts_ahead = clock.past == NEVER and not len(clock.voters) and is_ahead[:QUORUM].all()
        is_live = starts_ahead or self._is_current(clock, now) or shared.share_ahead > 0.99
        shared.note(is_ahead)
        if is_live or not is_ahead.any():  # a fast clock in live traffic still shows that time goes by
            return np.minimum(spans, wall), None
        rows = np.flatnonzero(~is_ahead)
        return np.minimum(spans[rows], wall), rows

    def closable(self, now: float, running: float, unread: Set[int], *, hurried: bool) -> int:
        """The key before which windows may close. If `hurried`, only unread records hold them open."""
        if (not_begun := self._not_begun(unread)) == NEVER:
            return NEVER
        leader = self._leader()
        watermarks = (
            partition.watermark
            for number, partition in self._partitions.items()
            if number in unread or (not hurried and self._is_awaited(partition, leader, now, running))
        )
        return min(leader.past, self._past_by_wall_clock(now), not_begun, *watermarks)

    def waits_at(self, key: int, unread: Set[int]) -> bool:
        """Whether unread records hold this window open. That is far quicker to tell than what may close."""
        if self._holder not in unread or self._watermark(self._holder) > key:
            known = self._partitions
            begun = known.keys() & unread
            if self._not_begun(unread) > key and all(known[number].watermark > key for number in begun):
                return False
            holders = (number for number in unread if self._watermark(number) <= key)
            self._holder = max(holders, key=self._watermark)  # which will be read last
        return True

    def is_given_up(self, number: int, now: float, unread: Set[int]) -> bool:
        """Whether the partition trails live traffic by more than any window would wait."""
        if number in unread or len(self._partitions) == 1:
            return False
        return self._trails_hopelessly(self._partitions[number], self._leader(), now)

    def standstill(self, number: int) -> tuple[float, float]:
        """The range of times whose records cannot move the partition's clock."""
        past = self._partitions[number].clock.past if number in self._partitions else NEVER
        if past == NEVER:
            return inf, -inf
        return (past + _ROUNDING) * self._span, (past + 1 + self._grace - _ROUNDING) * self._span

    def has_closed(self, key: int) -> bool:
        return key in self._shared.closed

    def mark_closed(self, key: int) -> None:
        closed = self._shared.closed
        closed[key] = None
        if len(closed) > _REMEMBERED_WINDOWS:
            del closed[next(iter(closed))]

    def reopen(self, first_key: int) -> None:
        self._shared.closed = {key: None for key in self._shared.closed if key < first_key}

    def is_under_way(self, key: int, now: float) -> bool:
        """Whether by the wall clock, the window has begun and its grace is not over."""
        return self._past_by_wall_clock(now) <= key <= now / self._span

    def is_stray(self, key: int, now: float) -> bool:
        """Whether only a few wrong clocks can have opened this window."""
        if now < inf:
            return key > now / self._span and self._shared.share_ahead < 0.5
        past = self._leader().past
        return past != NEVER and (key - past - 1 - self._grace) * self._span > WILDLY_OFF

    def pace(self, unread: Set[int]) -> Pace:
        begun = {number: self._partitions[number].watermark for number in self._partitions.keys() & unread}
        least = min([self._not_begun(unread), *begun.values()])
        ahead = {number for number, watermark in (self._foreseen | begun).items() if watermark > least}
        return Pace(unread - ahead, unread & ahead)

    def forget(self, numbers: Collection[int]) -> None:
        for number in numbers:
            self._partitions.pop(number, None)

    def forget_idle(self, running: float, unread: Set[int]) -> None:
        for number in self._foreseen.keys() - unread:
            del self._foreseen[number]
        finished = [number for number in self._partitions if number not in unread]
        self.forget(finished[:-_MOST_PARTITIONS])
        too_old = running - max(self._max_wait, _IDLE_BESIDE_A_TRICKLE)
        self.forget(
            [each for each in finished[-_MOST_PARTITIONS:] if self._partitions[each].fed_at < too_old]
        )

    def parts(self) -> dict[str, Part]:
        parts = {
            f"partition/{number}": Part(each, each.revision) for number, each in self._partitions.items()
        }
        return parts | {"clock": Part(copy(self._shared))}

    def restore(self, saved: Saved) -> None:
        self._shared = unpack(saved["clock"], _Shared)
        partitions = sorted(unpack_all(saved, "partition/", _Partition), key=lambda each: each[1].fed_at)
        self._partitions = {int(number): partition for number, partition in partitions}

    def _watermark(self, number: int) -> int:
        partition = self._partitions.get(number)
        return partition.watermark if partition else self._foreseen.get(number, NEVER)

    def _not_begun(self, unread: Set[int]) -> int:
        """The least watermark among unread partitions that have given no record yet."""
        if len(unread) > len(self._partitions) + len(self._foreseen):  # so nothing is known of one
            return NEVER
        return min(map(self._foreseen.get, unread - self._partitions.keys(), repeat(NEVER)), default=-NEVER)

    def _leader(self) -> PartitionClock:
        clocks = [self._shared.too_few, *(partition.clock for partition in self._partitions.values())]
        return max(clocks, key=lambda clock: (clock.past, clock.window_records))

    def _past_by_wall_clock(self, now: float) -> int:
        return floor(now / self._span - self._grace) if now < inf else -NEVER

    def _is_current(self, clock: PartitionClock, now: float) -> bool:
        return clock.past >= self._past_by_wall_clock(now - _CLOCKS_AGREE) - 1

    def _is_awaited(self, partition: _Partition, leader: PartitionClock, now: float, running: float) -> bool:
        is_trickle = leader.window_records < _TRICKLE * partition.clock.window_records
        is_idle = running - partition.fed_at >= (_IDLE_BESIDE_A_TRICKLE if is_trickle else _IDLE_AFTER)
        return not is_idle and not self._trails_hopelessly(partition, leader, now)

    def _trails_hopelessly(self, partition: _Partition, leader: PartitionClock, now: float) -> bool:
        return (
            self._is_current(leader, now)
            and leader.window_records > partition.clock.window_records
            and partition.watermark != NEVER
            and (leader.past - partition.watermark - 1) * self._span > self._max_wait
        )
