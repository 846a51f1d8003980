"""When a time window may close."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field
from numpy.lib.stride_tricks import sliding_window_view

from driftwatch.arrays import Bools, Floats
from driftwatch.engine.batch import WILDLY_OFF

_VOTERS = 5  # the clock is the median of this many latest timestamps, so two wild ones cannot move it
_REMEMBERED = 256
NEVER = -(2**62)


class EventClock(Struct):
    """Which time windows are due and which have closed. A window's key is its start divided by the span."""

    recent: list[float] = []
    due: int = NEVER  # by the latest records, windows before this key are over
    wanted: int = NEVER  # the same, at its highest since slower partitions began to hold windows open
    closed: list[int] = field(default_factory=list)

    def read(self, times: Floats) -> tuple[Floats, Bools]:
        """The clock after each record, and whether the record is wildly ahead of it."""
        blank = [-np.inf] * (_VOTERS - 1 - len(self.recent))
        history = np.concatenate([blank, self.recent, times])
        self.recent = history[1 - _VOTERS :].tolist()
        clock = np.sort(sliding_window_view(history, _VOTERS))[:, _VOTERS // 2]
        return clock, (times - WILDLY_OFF > clock) & (clock > -np.inf)

    def stretches(self, clock: Floats, span: float, grace: float) -> Iterator[tuple[slice, bool]]:
        """Cut the records after each one that makes more windows due, and say whether it did."""
        due = np.maximum(np.floor((clock - grace) / span), NEVER).astype(np.int64)
        start = 0
        for rise in np.flatnonzero(np.diff(due, prepend=self.due) > 0).tolist():
            self.wanted = max(self.wanted, int(due[rise]))
            yield slice(start, rise + 1), True
            start = rise + 1
        self.due = int(due[-1])
        if start < len(due):
            yield slice(start, len(due)), False

    def closable(self, hold: float, span: float, grace: float) -> int:
        """The key before which windows may close, when records as old as `hold` may still come."""
        held = (hold - grace) / span
        if held < self.wanted:
            return int(np.floor(max(held, NEVER)))
        wanted, self.wanted = self.wanted, NEVER
        return wanted

    def is_late(self, key: int) -> bool:
        # Not "before the newest closed window": a burst dated next month would make all else late.
        return key in self.closed or (len(self.closed) == _REMEMBERED and key < min(self.closed))

    def mark_closed(self, key: int) -> None:
        self.closed = [*self.closed[1 - _REMEMBERED :], key]
