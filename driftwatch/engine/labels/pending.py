"""Records that wait for their labels, and labels that wait for their records, by id.

Each label is used once, on the oldest record of its id that has none yet.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Ints

_PAGE = 32_768  # entries. A page is the unit that is searched, saved and forgotten.
_LEVEL = 0.1  # if this share of new labels find their records waiting, labels are not ahead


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

    def add(self, ids: Ints, values: Ints) -> int:
        """Returns how many old entries were forgotten to make room."""
        if not len(ids):
            return 0
        number, page = next(reversed(self.pages.items()), (-1, None))
        end = len(ids) + self.given
        if page is None or page.room <= 0:
            page = self.pages[number + 1] = Page([], [], end, min(_PAGE, self.retention // 4))
        page.ids.append(ids)
        page.values.append(values)
        page.end, page.room, page.ordered = end, page.room - len(ids), False
        page.revision += 1
        expired = [number for number, page in self.pages.items() if page.end <= end - self.retention]
        return sum(len(each) for number in expired for each in self.pages.pop(number).ids)

    def take(self, ids: Ints) -> tuple[Ints, Ints]:
        """The rows of `ids` that found an entry, and those entries' values."""
        found = [(np.empty(0, np.int64), np.empty(0, np.int64)), *self._matches(ids)]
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
            if hit.any():
                places = places[hit]
                page.ids, page.values = [np.delete(held, places)], [np.delete(values, places)]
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

    def add_records(self, ids: Ints, tickets: Ints) -> tuple[Ints, Ints]:
        """The rows whose labels had already come, and those labels."""
        rows, labels = self.labels.take(ids)
        self.records.add(*_without(rows, ids, tickets))
        return rows, labels

    def add_labels(self, ids: Ints, labels: Ints) -> tuple[Ints, Ints, int]:
        """The tickets that these labels meet, their labels, and how many older labels never met one."""
        rows, tickets = self.records.take(ids)
        forgotten = self.labels.add(*_without(rows, ids, labels))
        if len(rows) > _LEVEL * len(ids):
            self.labels.reached = self.labels.given
        return tickets, labels[rows], forgotten

    @property
    def labels_ahead(self) -> int:
        """Those that came after the ones now being matched. Earlier ones may never have a record."""
        return min(len(self.labels), self.labels.given - self.labels.reached)


def _without(rows: Ints, ids: Ints, values: Ints) -> tuple[Ints, Ints]:
    return (np.delete(ids, rows), np.delete(values, rows)) if len(rows) else (ids, values)
