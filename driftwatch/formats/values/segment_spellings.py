"""Segments whose names differ only in letter case. They stay apart, since ids may, and the user is told."""

from collections.abc import Iterable

from driftwatch.errors import quoted

_MOST_NOTES = 5


class SegmentSpellings:
    def __init__(self, in_reference: Iterable[str], most: int) -> None:
        self.notes: list[str] = []
        self._seen: set[str] = set()
        self._first: dict[str, str] = {}
        self._most = most
        self.see(in_reference)

    def see(self, names: Iterable[str]) -> list[str]:
        """The notes that these names add."""
        known = len(self.notes)
        for name in names:
            if name in self._seen or len(self._seen) >= self._most:
                continue
            self._seen.add(name)
            first = self._first.setdefault(name.casefold(), name)
            if first != name and len(self.notes) < _MOST_NOTES:
                self.notes.append(
                    f"The segments {quoted(first)} and {quoted(name)} differ only in letter case, and are "
                    "monitored apart. If they are one, spell them alike."
                )
        return self.notes[known:]
