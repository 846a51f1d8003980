"""How far the bulk of one partition's records has come in event time.

A partition is anything that is read in order: a file, a Kafka partition, a Redis stream or a sender.
Times here are in spans since 1970, so the window with key k holds the times from k to k + 1.

The clock moves only by a majority of the latest records, and a longer move needs a longer majority:

- A step, to the next window or the one after: most of the latest fifth of a window's records are past
  the window's end, and most of the latest five are past its grace too. At the default grace, of a
  tenth, the first costs no time. Time comes up to a window's end before it passes it, and a wrong
  clock jumps there: so unless one of those records is near the end, all of them must be past it.
- A leap, as after a gap in the traffic: most of a whole window's worth of records are that far on.
- A move back: most of the latest fifth of a window's records are for windows that it had left.

Each vote counts records, not batches, so the clock is the same however the records are cut up.
"""

from collections.abc import Iterator
from math import floor, inf

import numpy as np
from msgspec import Struct, field

from driftwatch.arrays import Bools, Floats, Ints

NEVER = -(2**62)
QUORUM = 9  # the fewest voters on a step: four stray records in a row cannot carry it
_LEAP_QUORUM = 101
_GRACE_VOTERS = 5
_MOST_VOTERS = 2047  # their times are saved at each checkpoint
_LONGEST_STEP = 2  # windows
_NEAR = 0.1  # of a window


class PartitionClock(Struct):
    past: int = NEVER  # the windows before this key are over
    voters: Floats = field(default_factory=lambda: np.empty(0))  # the latest times
    in_this_window: int = 0  # records since the clock last moved on
    in_last_window: int = 0

    @property
    def window_records(self) -> int:
        """About how many of the partition's records a window holds."""
        return max(self.in_this_window, self.in_last_window)

    def read(self, times: Floats, grace: float, trusted_from: float = inf) -> Iterator[tuple[int, int]]:
        """Yields after each record that moves the clock: how many are read, and the clock before that.

        A time from `trusted_from` on agrees with the wall clock, so a move to it is a step however long.
        """
        done = 0
        if self.past == NEVER:
            done = min(len(times), QUORUM - len(self.voters))
            self._note(times[:done])
            if len(self.voters) == QUORUM:
                self.past = floor(self.voters.min() - grace)
                yield done, NEVER
        while done < len(times):
            # Looking only about a window ahead keeps a batch of many windows linear.
            ahead = times[done : done + 2 * max(self.window_records, _LEAP_QUORUM)]
            mover = self._first_to_move(ahead, grace, trusted_from)
            self._note(ahead[:mover])
            done += mover or len(ahead)
            if mover:
                before = self.past
                self._move(grace)
                yield done, before

    def _first_to_move(self, times: Floats, grace: float, trusted_from: float) -> int | None:
        """How many of these are read when the clock moves, if it does."""
        end = self.past + 1
        is_past, is_behind = times >= end + grace, times < self.past
        rows = np.flatnonzero(is_past | is_behind)
        if not len(rows):
            return None
        history = np.concatenate([self.voters, times])
        ends = rows + (len(self.voters) + 1)
        step_voters, leap_voters = _electorates(
            np.maximum(self.in_this_window + 1 + rows, self.in_last_window)
        )
        moves = np.zeros(len(rows), bool)
        if (behind := is_behind[rows]).any():
            moves = behind & _carried(history < self.past, ends, step_voters)
        if not behind.all():
            is_far = (history >= end + grace + _LONGEST_STEP) & (history < trusted_from)
            on = _carried((history >= end) & ~is_far, ends, step_voters)
            is_short = history < end
            short, near = (
                _tally(each, ends, step_voters) for each in (is_short, is_short & (history >= end - _NEAR))
            )
            beyond_grace = history >= end + grace
            on = (on & ((near > 0) | (short == 0))) | _carried(beyond_grace, ends, leap_voters)
            moves |= ~behind & on & _carried(beyond_grace, ends, _GRACE_VOTERS)
        first = int(moves.argmax())
        return int(rows[first]) + 1 if moves[first] else None

    def _note(self, times: Floats) -> None:
        self.in_this_window += len(times)
        kept = min(_MOST_VOTERS, max(_LEAP_QUORUM, self.window_records))
        self.voters = np.concatenate([self.voters[-kept:], times[-kept:]])[-kept:]

    def _move(self, grace: float) -> None:
        step_voters, _ = _electorates(np.array(self.window_records))
        bulk = _median(self.voters[-int(step_voters) :])
        if self.voters[-1] < self.past:
            self.past = min(self.past - 1, floor(bulk - grace))
        else:
            self.past = max(self.past + 1, floor(min(bulk, _median(self.voters[-_GRACE_VOTERS:]) - grace)))
            self.in_last_window, self.in_this_window = self.in_this_window, 0


def _electorates(window_records: Ints) -> tuple[Ints, Ints]:
    """How many of the latest records vote on a step, and on a leap."""
    return (
        np.minimum(np.maximum(window_records // 5, QUORUM), _MOST_VOTERS),
        np.minimum(np.maximum(window_records, _LEAP_QUORUM), _MOST_VOTERS),
    )


def _carried(votes: Bools, ends: Ints, voters: Ints | int) -> Bools:
    """Whether most of the `voters` votes before each of `ends` are in favour."""
    return 2 * _tally(votes, ends, voters) > voters


def _tally(votes: Bools, ends: Ints, voters: Ints | int) -> Ints:
    running = np.zeros(len(votes) + 1, np.intp)
    np.cumsum(votes, out=running[1:])
    return running[ends] - running.take(ends - voters, mode="clip")


def _median(times: Floats) -> float:
    middle = (len(times) - 1) // 2
    return float(np.partition(times, middle)[middle])
