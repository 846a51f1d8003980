"""Finding the window, and the pick, that each late label belongs to."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import NO_ID, groups
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack, unpack_all
from driftwatch.engine.labels.pending import IdMatcher, Page, PendingById, without
from driftwatch.engine.labels.sketch import DOUBT_BITS
from driftwatch.engine.labels.window import NOT_DRAWN, Answers, Labels

# A record's ticket is one integer: its stream's number, its doubt, its window and its top class, in that
# order from the highest bit. A pick's is its window and its place among that window's picks. A label that
# waits for its record is its chance, as a float32, and its class.
STREAM_BITS, _WINDOW_BITS, _CLASS_BITS, _HALF = 21, 26, 10, 32
_DOUBT_AT = _WINDOW_BITS + _CLASS_BITS
_STREAM_AT = _DOUBT_AT + DOUBT_BITS
_OF_RECORD = (2**DOUBT_BITS - 1) << _DOUBT_AT | 2**_CLASS_BITS - 1
# Labels in a row that match nothing, to call it a problem. Once some have matched, a run of others may be
# a repeat.
_NONE_MATCH_AT_FIRST, _NONE_MATCH = 5, 100


class Matched(NamedTuple):
    stream: int
    window_bits: int
    labels: Labels

    def window(self, closed: int) -> int:
        """Its window's whole number, in a stream that has closed this many."""
        return closed - (closed - self.window_bits) % 2**_WINDOW_BITS


class Arrivals(NamedTuple):
    matched: list[Matched]
    answers: dict[int, Answers]  # by window of the whole


class _Matching(Struct):
    """Whether labels have lately found their records."""

    misses: int = 0  # in a row. Those that come in the same window as a match do not count.
    has_matched: bool = False
    has_just_matched: bool = False  # since the last window closed

    def note_match(self) -> None:
        self.misses, self.has_matched, self.has_just_matched = 0, True, True


class LabelJoin:
    def __init__(self, retention: int, segmented: bool) -> None:
        self.retention = retention
        # A record is in two windows that close at different times: the whole's and its segment's.
        self._matchers = [IdMatcher(retention) for _ in range(1 + segmented)] if retention else []
        # Picks wait apart, or an older record of the same id would take their labels. And being few, they are
        # found quickly.
        self._picks = PendingById(retention)
        self.counts: Counter[str] = Counter(received=0, matched=0, unmatched=0)
        self._matching = _Matching()

    @property
    def matches_nothing(self) -> bool:
        return self._matching.misses >= (_NONE_MATCH if self._matching.has_matched else _NONE_MATCH_AT_FIRST)

    @property
    def has_matched(self) -> bool:
        return self._matching.has_matched

    def after_window(self) -> None:
        self._matching.has_just_matched = False

    @property
    def labels_ahead(self) -> int:
        return self._matchers[0].labels_ahead if self._matchers else 0

    def records_so_far(self, of_segment: bool) -> int | None:
        """How many records have ever waited for labels. None if none may."""
        return self._matchers[of_segment].records.given if of_segment < len(self._matchers) else None

    def add_records(
        self,
        of_segment: bool,
        stream: int,
        window: int,
        ids: Ints,
        top: Ints,
        doubts: Ints,
        picked: Ints | None,
    ) -> Arrivals | None:
        """A closed window's records, and the rows picked among them. Returns any labels that came early."""
        tickets = doubts << _DOUBT_AT
        tickets += top + (stream << _STREAM_AT | window % 2**_WINDOW_BITS << _CLASS_BITS)
        matcher, answers = self._matchers[of_segment], {}
        rows, values = matcher.labels.take(ids)
        done = rows if np.count_nonzero(ids) == len(ids) else np.append(rows, np.flatnonzero(ids == NO_ID))
        if picked is not None:
            waiting: tuple[Ints, Ints] = ids[picked], (window << _HALF) + np.arange(len(picked))
            if len(rows):
                _, places, early = np.intersect1d(picked, rows, assume_unique=True, return_indices=True)
                answers = self._answers(waiting[1][places], _classes(values[early]))
                waiting, (rows, values) = without(places, *waiting), without(early, rows, values)
            self._picks.add(*waiting, among=len(ids) - len(done))
            ids = ids.copy()
            ids[picked] = NO_ID  # which no label has
        matcher.records.add(*without(done, ids, tickets))
        if not len(rows) and not answers:
            return None
        return Arrivals(list(self._by_window(of_segment, tickets[rows], values)), answers)

    def add_labels(
        self, ids: Ints, labels: Ints, chances: Floats | None, open_ids: Iterable[Ints]
    ) -> Arrivals:
        """`open_ids` are looked at only if it seems that labels match nothing."""
        self.counts["received"] += len(ids)
        self._matching.misses += 0 if self._matching.has_just_matched else len(ids)
        rows, picks = self._picks.take(ids)
        answers, values = self._answers(picks, labels[rows]), labels
        if chances is not None:
            bits = chances.astype(np.float32)
            bits[rows] = NOT_DRAWN  # a pick has the chance that we gave it, whatever its label says
            values = bits.view(np.int32).astype(np.int64) << _HALF | labels
        matched: list[Matched] = []
        for of_segment, matcher in zip((False, True), self._matchers, strict=False):
            tickets, found, forgotten = matcher.add_labels(ids, values, rows[:0] if of_segment else rows)
            self.counts["unmatched"] += 0 if of_segment else forgotten
            matched += self._by_window(of_segment, tickets, found)
        if self.matches_nothing and any(np.isin(each, ids).any() for each in open_ids):
            self._matching.note_match()
        return Arrivals(matched, answers)

    def parts(self) -> dict[str, Part]:
        return {"label_matching": Part(replace(self._matching))} | {
            f"pool/{name}/{number}": Part(page, page.revision)
            for name, pending in self._pending().items()
            for number, page in pending.pages.items()
        }

    def restore(self, saved: Saved) -> None:
        self._matching = unpack(saved["label_matching"], _Matching)
        for name, pending in self._pending().items():
            pages = {int(number): page for number, page in unpack_all(saved, f"pool/{name}/", Page)}
            pending.pages = dict(sorted(pages.items()))

    def _pending(self) -> dict[str, PendingById]:
        both = [pending for matcher in self._matchers for pending in (matcher.records, matcher.labels)]
        return {str(index): pending for index, pending in enumerate(both)} | {"picks": self._picks}

    def _answers(self, picks: Ints, labels: Ints) -> dict[int, Answers]:
        if len(picks):
            self._matching.note_match()
            self.counts["matched"] += len(picks)
        return {window: Answers(picks[at] % 2**_HALF, labels[at]) for window, at in groups(picks >> _HALF)}

    def _by_window(self, of_segment: bool, tickets: Ints, values: Ints) -> Iterator[Matched]:
        if not len(tickets):
            return
        self._matching.note_match()
        self.counts["matched"] += 0 if of_segment else len(tickets)
        values = values.astype(np.int64)
        for key, rows in groups(tickets & ~_OF_RECORD):
            own = tickets[rows]
            labels = Labels(_classes(values[rows]), own % 2**_CLASS_BITS)
            if (bits := values[rows] >> _HALF).any():
                labels.doubts = (own >> _DOUBT_AT) % 2**DOUBT_BITS
                labels.chances = bits.astype(np.int32).view(np.float32).astype(np.float64)
            yield Matched(key >> _STREAM_AT, (key >> _CLASS_BITS) % 2**_WINDOW_BITS, labels)


def _classes(values: Ints) -> Ints:
    return values & 2**_CLASS_BITS - 1
