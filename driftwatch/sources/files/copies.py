"""Which of a new file's records were read before from other files, as after compaction or a rewrite.

A few records of each content are sampled. Where they stand in the new file in their old order, so do
the records between them, and those are skipped exactly. Where they are scattered, as after a sort, only
their number is known. Equal records also happen by chance, so one that the file repeats proves nothing.
"""

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftwatch.formats.hashes.records import NO_RECORD
from driftwatch.formats.hashes.tables import Hashes
from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.cursor import LEAST_EVIDENCE, Span

# Chance finds at most 62% of a sample in a file of which half the records differ.
_LEAST_DISTINCT, _ALL_FOUND = 0.5, 0.8
# Chance finds about 2% of a sample in a file of which 99% differ; one of six equal parts has 17%.
_ALL_DISTINCT, _SOME_FOUND = 0.99, 0.15
_ALL_TINY = 0.9  # of a file; chance makes at most 37% of its records equal to exactly one other


class Sighting(NamedTuple):
    number: int  # of the record in its original
    place: int  # its number in the new file


@dataclass
class Copies:
    spans: list[Span] = field(default_factory=list)  # in order, and apart
    originals: list[int] = field(default_factory=list)
    lost: int = 0  # records in the spans that are new, but cannot be told from the copies
    suspected: int = 0  # records outside the spans that may be copies
    awaits_deletion: bool = False  # it would be taken for a copy if its originals were gone


class Survey:
    """One pass over a file from record `first`, which notes where sampled records stand in it."""

    def __init__(
        self, contents: Contents, chunks: Iterable[Hashes], first: int, *, by_scores: bool = False
    ) -> None:
        self.contents, self.first, self.by_scores = contents, first, by_scores
        self.places: dict[int, int] = {}  # by hash
        self.repeated: set[int] = set()
        self.end, self.records, self.distinct = first, 0, 0
        self.empty = array("q")  # the numbers of headers and empty lines
        for hashes in chunks:
            self._note(hashes)

    def _note(self, hashes: Hashes) -> None:
        numbers = np.flatnonzero(hashes != NO_RECORD)
        records = hashes[numbers].tolist()
        places = dict(zip(records, (numbers + self.end).tolist(), strict=True))
        if found := places.keys() & self.contents.owners.keys():
            counts = Counter(records)
            self.repeated |= {digest for digest in found if counts[digest] > 1 or digest in self.places}
            self.places |= {digest: places[digest] for digest in found}
        self.empty.extend((np.flatnonzero(hashes == NO_RECORD) + self.end).tolist())
        self.end += len(hashes)
        self.records += len(records)
        self.distinct += len(places)

    def copies(self, own: int, relatives: set[int]) -> Copies:
        """`relatives` had this file's name, or one that it is named after, and need less proof."""
        ordered, tiny, scattered = {}, {}, []
        for original in self.originals - {own}:
            sightings = self._sightings(original)
            span = self._span(original, sightings)
            is_proven = len(sightings) >= LEAST_EVIDENCE or (
                span
                and original in relatives
                and sightings[0].number == sightings[0].place
                and not self.outside([span])
            )
            if span and is_proven:
                ordered[original] = span
            elif span and len(sightings) == len(self._sample_of(original)):
                tiny[original] = span
            else:
                scattered.append(original)
        if ordered or self._is_made_of(tiny):
            ordered |= tiny
        found = Copies(merged(ordered.values()), list(ordered))
        return self._with_scattered(found, scattered) if self.outside(found.spans) else found

    @property
    def originals(self) -> set[int]:
        once = self.places.keys() - self.repeated
        return {owner for digest in once for owner in self.contents.owners.get(digest, ())}

    def _sample_of(self, original: int) -> list[tuple[int, int]]:
        cursor = self.contents.cursors[original]
        return cursor.sampled_scores if self.by_scores else cursor.sampled

    def _sightings(self, original: int) -> list[Sighting]:
        return [
            Sighting(number, self.places[digest])
            for number, digest in self._sample_of(original)
            if digest in self.places and digest not in self.repeated
        ]

    def _span(self, original: int, sightings: list[Sighting]) -> Span | None:
        """Where an original stands, if it is in order. Records may have been taken out of it."""
        if any(not 0 < b.place - a.place <= b.number - a.number for a, b in pairwise(sightings)):
            return None
        sampled = self._sample_of(original)
        missing = [number for number, digest in sampled if digest not in self.places]
        first, last = sightings[0], sightings[-1]
        # It reaches as far as the original did, unless a sampled record should be there and is not.
        before, after = first.place - first.number, last.place - last.number
        begins_whole = not any(self.first <= number + before < first.place for number in missing)
        ends_whole = not any(last.place < number + after < self.end for number in missing)
        return (
            max(self.first, sampled[0][0] + before) if begins_whole else first.place,
            min(self.end, sampled[-1][0] + after + 1) if ends_whole else last.place + 1,
        )

    def _is_made_of(self, tiny: dict[int, Span]) -> bool:
        own = [
            digest
            for original in tiny
            for _, digest in self._sample_of(original)
            if self.contents.owners.get(digest) == (original,)
        ]
        return len(own) >= max(LEAST_EVIDENCE, _ALL_TINY * self.records)

    def _with_scattered(self, found: Copies, originals: list[int]) -> Copies:
        hits = tries = whole = 0
        estimate = 0.0
        for original in originals:
            sampled = self._sample_of(original)
            telling = [digest for _, digest in sampled if digest not in self.repeated]
            seen = sum(digest in self.places for digest in telling)
            length = sampled[-1][0] - sampled[0][0] + 1
            # The first hit is why the original is looked at, and so is no evidence.
            hits, tries = hits + seen - 1, tries + len(telling) - 1
            estimate, whole = estimate + length * seen / len(telling), whole + length
        distinct, rest = self.distinct / self.records, self.outside(found.spans)
        is_all_found = hits >= _ALL_FOUND * tries and distinct >= _LEAST_DISTINCT
        is_some_found = hits >= _SOME_FOUND * tries and distinct >= _ALL_DISTINCT
        if hits < LEAST_EVIDENCE - 1 or not (is_all_found or is_some_found):
            return found
        are_gone = not any(self.contents.cursors[original].identity for original in originals)
        # Where most of the file is new, counting some twice is the smaller harm.
        is_mostly_copies = estimate >= rest / 2
        if is_mostly_copies and (is_all_found or are_gone):
            return Copies([(self.first, self.end)], found.originals + originals, lost=max(0, rest - whole))
        return Copies(found.spans, found.originals + originals, 0, round(estimate), is_mostly_copies)

    def outside(self, spans: list[Span]) -> int:
        """How many records are in none of these spans."""
        bounds = np.array(spans, np.int64).reshape(-1, 2)
        return self.records - int(np.diff(bounds - np.searchsorted(self.empty, bounds)).sum())


def merged(spans: Iterable[Span]) -> list[Span]:
    apart: list[Span] = []
    for first, last in sorted(spans):
        if apart and first <= apart[-1][1]:
            apart[-1] = apart[-1][0], max(last, apart[-1][1])
        else:
            apart.append((first, last))
    return apart
