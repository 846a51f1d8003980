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

A long burst of wrong dates looks like a gap in the traffic until it ends. So the clock remembers its
latest jumps, which are the moves out of windows that time skipped or did not finish. A move back to where
it jumped from undoes the jump, and the windows that it closed take records again. A clock that began in a
burst has no such place. It was wrong if records soon go back to before its beginning, or go back and then
come through the same times again, where stragglers would skip to the present.

Each vote counts records, not batches, so the clock is the same however the records are cut up.
"""

from collections.abc import Iterator
from math import floor, inf
from typing import NamedTuple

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
_SKIP = 0.25  # of a window, from one record to the next
_REMEMBERED_MOVES = 10
_OPENING_MOVES = 3  # in which the place where a clock began may still turn out to be a burst's


class Move(NamedTuple):
    left: int
    reached: int
    records: int  # that the clock had read
    is_jump: bool = False


class Moved(NamedTuple):
    records: int  # that are read, with the one that moved the clock
    before: int  # the clock until then
    reopened_from: int | None = None  # a key: the windows from it on were left by mistake


class PartitionClock(Struct):
    past: int = NEVER  # the windows before this key are over
    voters: Floats = field(default_factory=lambda: np.empty(0))  # the latest times
    records: int = 0
    in_this_window: int = 0  # records since the clock last moved on
    in_last_window: int = 0
    moves: list[Move] = []  # the latest

    @property
    def window_records(self) -> int:
        """About how many of the partition's records a window holds."""
        return max(self.in_this_window, self.in_last_window)

    def read(self, times: Floats, grace: float, trusted_from: float = inf) -> Iterator[Moved]:
        """Yields after each record that moves the clock.

        A time from `trusted_from` on agrees with the wall clock, so a move to it is a step however long.
        """
        done = 0
        if self.past == NEVER:
            done = min(len(times), QUORUM - len(self.voters))
            self._note(times[:done])
            if len(self.voters) == QUORUM:
                self.past = floor(self.voters.min() - grace)
                self.moves = [Move(NEVER, self.past, self.records)]
                yield Moved(done, NEVER)
        while done < len(times):
            # Looking only about a window ahead keeps a batch of many windows linear.
            ahead = times[done : done + 2 * max(self.window_records, _LEAP_QUORUM)]
            mover = self._first_to_move(ahead, grace, trusted_from)
            self._note(ahead[:mover])
            done += mover or len(ahead)
            if mover:
                before = self.past
                yield Moved(done, before, self._move(grace))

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
        self.records += len(times)
        self.in_this_window += len(times)
        kept = min(_MOST_VOTERS, max(_LEAP_QUORUM, self.window_records))
        self.voters = np.concatenate([self.voters[-kept:], times[-kept:]])[-kept:]

    def _move(self, grace: float) -> int | None:
        """Returns the key from which windows were left by mistake, if that has now come out."""
        step_voters, _ = _electorates(np.array(self.window_records))
        bulk = _median(self.voters[-int(step_voters) :])
        if self.voters[-1] < self.past:
            return self._move_back(min(self.past - 1, floor(bulk - grace)), bulk)
        latest = _median(self.voters[-_GRACE_VOTERS:])
        reached = max(self.past + 1, floor(min(bulk, latest) - grace))
        reopened_from = self.moves[0].reached if self._has_retraced_opening(reached) else None
        self._move_on(reached)
        return reopened_from

    def _has_retraced_opening(self, reached: int) -> bool:
        opening = self.moves[: _OPENING_MOVES + 1]
        back = next((move for move in opening if move.reached < move.left), None)
        if back is None or opening[0].left != NEVER or not self.past < back.left <= reached:
            return False
        since = self.voters[back.records - self.records - 1 :]
        return bool(np.diff(np.maximum.accumulate(since)).max() < _NEAR)

    def _move_on(self, reached: int) -> None:
        # To return from a burst of old dates is no jump, unless those have become the majority.
        is_return = any(
            self.past < move.left and self.records < 2 * move.records
            for move in self.moves
            if move.reached < move.left
        )
        left = self.past + self._came_up_to(self.past + 1)
        self._make(Move(left, reached, self.records, is_jump=left < reached and not is_return))
        self.in_last_window, self.in_this_window = self.in_this_window, 0

    def _came_up_to(self, end: int) -> bool:
        skips = np.diff(np.maximum.accumulate(self.voters))
        return bool(skips.max() < _SKIP and (np.abs(self.voters - end) < _NEAR).any())

    def _move_back(self, reached: int, bulk: float) -> int | None:
        if undone := [move.left for move in self.moves if move.is_jump and move.left <= bulk]:
            self.past, self.moves = reached, []
            return min(undone)
        opening = self.moves[0] if 0 < len(self.moves) <= _OPENING_MOVES else None
        self._make(Move(self.past, reached, self.records))
        return opening.reached if opening and opening.left == NEVER and bulk < opening.reached else None

    def _make(self, move: Move) -> None:
        self.past, self.moves = move.reached, [*self.moves, move][-_REMEMBERED_MOVES:]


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
