"""Finding the window that each late label belongs to."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from driftwatch.arrays import Ints
from driftwatch.engine.batch import NO_ID, groups
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack_all
from driftwatch.engine.labels.pending import IdMatcher, Page, PendingById

# A record's ticket packs its stream's number, its window and its top class into one integer.
STREAM_BITS, _WINDOW_BITS, _CLASS_BITS = 21, 32, 10


class Matched(NamedTuple):
    """Labels of one window, each with the class that its record was given."""

    stream: int
    window: int
    labels: Ints
    top: Ints


class LabelJoin:
    def __init__(self, retention: int, segmented: bool) -> None:
        self.retention = retention
        # A record is in two windows that close at different times: the whole's and its segment's.
        self._matchers = [IdMatcher(retention) for _ in range(1 + segmented)] if retention else []
        self.counts: Counter[str] = Counter(received=0, matched=0, unmatched=0)

    @property
    def labels_waiting(self) -> int:
        return len(self._matchers[0].labels) if self._matchers else 0

    def records_so_far(self, of_segment: bool) -> int | None:
        """How many records have ever waited for labels. None if none may."""
        return self._matchers[of_segment].records.given if of_segment < len(self._matchers) else None

    def add_records(self, of_segment: bool, stream: int, window: int, ids: Ints, top: Ints) -> list[Matched]:
        tickets = top + ((stream << _WINDOW_BITS | window) << _CLASS_BITS)
        if not ids.all():
            ids, tickets = ids[ids != NO_ID], tickets[ids != NO_ID]
        return list(self._by_window(of_segment, *self._matchers[of_segment].add_records(ids.copy(), tickets)))

    def add_labels(self, ids: Ints, labels: Ints) -> list[Matched]:
        self.counts["received"] += len(ids)
        matched: list[Matched] = []
        for of_segment, matcher in zip((False, True), self._matchers, strict=False):
            tickets, found, forgotten = matcher.add_labels(ids, labels)
            self.counts["unmatched"] += 0 if of_segment else forgotten
            matched += self._by_window(of_segment, tickets, found)
        return matched

    def parts(self) -> dict[str, Part]:
        return {
            f"pool/{index}/{number}": Part(page, page.revision)
            for index, pending in enumerate(self._pending())
            for number, page in pending.pages.items()
        }

    def restore(self, saved: Saved) -> None:
        for index, pending in enumerate(self._pending()):
            pages = {int(number): page for number, page in unpack_all(saved, f"pool/{index}/", Page)}
            pending.pages = dict(sorted(pages.items()))

    def _pending(self) -> list[PendingById]:
        return [pending for matcher in self._matchers for pending in (matcher.records, matcher.labels)]

    def _by_window(self, of_segment: bool, tickets: Ints, labels: Ints) -> Iterator[Matched]:
        self.counts["matched"] += 0 if of_segment else len(tickets)
        for key, rows in groups(tickets >> _CLASS_BITS) if len(tickets) else ():
            stream, window = divmod(key, 2**_WINDOW_BITS)
            yield Matched(stream, window, labels[rows], tickets[rows] % 2**_CLASS_BITS)
