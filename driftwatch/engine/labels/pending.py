"""Records that wait for their labels, and labels that wait for their records, by id.

Each label is used once, on the oldest entry of its id that has none yet.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Ints

_PAGE = 32_768  # entries. A page is the unit that is searched, saved and forgotten.
_LEVEL = 0.1  # if this share of new labels find their records waiting, labels are not ahead
_NOTHING: Ints = np.empty(0, np.int64)


class Page(Struct):
    ids: list[Ints]
    values: list[Ints]
    end: int  # how many entries had been given when this page was last added to
    room: int = _PAGE
    ordered: bool = False  # pages are sorted on first search, so ids cost little until labels come
    revision: int = 0

    def order(self) -> None:
        if not self.ordered:
            ids = np.concatenate(self.ids)
            order = np.argsort(ids, kind="stable")
            self.ids, self.values = [ids[order]], [np.concatenate(self.values)[order]]
            self.ordered = True


class PendingById:
    """The latest `retention` entries, each an id with a value, from which matches are taken out."""

    def __init__(self, retention: int) -> None:
        self.retention = retention
        self.pages: dict[int, Page] = {}
        self.reached = 0  # of the entries given, about how many came before the latest matches

    def __len__(self) -> int:
        return sum(len(ids) for page in self.pages.values() for ids in page.ids)

    @property
    def given(self) -> int:
        """How many entries it has ever been given."""
        return next(reversed(self.pages.values())).end if self.pages else 0

    def add(self, ids: Ints, values: Ints, among: int = 0) -> int:
        """Returns how many old entries were forgotten to make room.

        Entries that were chosen from `among` more of them count as that many.
        """
        if not (count := among or len(ids)):
            return 0
        pages = self.pages
        number, page = next(reversed(pages.items()), (-1, None))
        end, forgotten = count + (page.end if page else 0), 0
        if page is None or page.room <= 0:
            page = pages[number + 1] = Page([], [], end, min(_PAGE, self.retention // 4))
        page.ids.append(ids)
        page.values.append(values)
        page.end, page.room, page.ordered = end, page.room - count, False
        page.revision += 1
        while pages and pages[oldest := next(iter(pages))].end <= end - self.retention:
            forgotten += sum(map(len, pages.pop(oldest).ids))
        return forgotten

    def take(self, ids: Ints) -> tuple[Ints, Ints]:
        """The rows of `ids` that found an entry, and those entries' values."""
        found = list(self._matches(ids)) if self.pages and len(ids) else []
        if len(found) < 2:
            return found[0] if found else (_NOTHING, _NOTHING)
        rows, values = zip(*found, strict=True)
        return np.concatenate(rows), np.concatenate(values)

    def _matches(self, ids: Ints) -> Iterator[tuple[Ints, Ints]]:
        pages = [page for page in self.pages.values() if any(map(len, page.ids))]
        if not pages:
            return
        rows = np.argsort(ids, kind="stable")
        wanted = ids[rows]
        repeats, most = _repeats(wanted), 0
        for page in pages:
            page.order()
            (held,), (values,) = page.ids, page.values
            places = held.searchsorted(wanted) + repeats
            hit = (places < len(held)) & (held.take(places, mode="clip") == wanted)
            if np.count_nonzero(hit):
                places = places[hit]
                page.ids, page.values = ([each] for each in without(places, held, values))
                page.revision += 1
                if len(places) > most:
                    self.reached, most = page.end, len(places)
                yield rows[hit], values[places]
                rows, wanted = rows[~hit], wanted[~hit]
                if not len(rows):
                    return
                repeats = _repeats(wanted)


def _repeats(ordered: Ints) -> Ints:
    """For each sorted value, how many equal ones come before it."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)


class IdMatcher:
    """Records that wait for labels, and labels that wait for their record's window to close."""

    def __init__(self, retention: int) -> None:
        self.records = PendingById(retention)
        self.labels = PendingById(retention)

    def add_labels(self, ids: Ints, labels: Ints, of_picks: Ints) -> tuple[Ints, Ints, int]:
        """The tickets that these labels meet, their labels, and how many older labels never met one.

        The rows `of_picks` have found their records already.
        """
        given, rows, tickets, forgotten = len(ids), _NOTHING, _NOTHING, 0
        if len(of_picks) < given:
            ids, labels = without(of_picks, ids, labels)
            rows, tickets = self.records.take(ids)
            forgotten = self.labels.add(*without(rows, ids, labels))
        if len(rows) + len(of_picks) > _LEVEL * given:
            self.labels.reached = self.labels.given
        return tickets, labels[rows], forgotten

    @property
    def labels_ahead(self) -> int:
        """Those that came after the ones now being matched. Earlier ones may never have a record."""
        return min(len(self.labels), self.labels.given - self.labels.reached)


def without(rows: Ints, ids: Ints, values: Ints) -> tuple[Ints, Ints]:
    if not len(rows):
        return ids, values
    is_kept = np.ones(len(ids), bool)
    is_kept[rows] = False
    return ids[is_kept], values[is_kept]
