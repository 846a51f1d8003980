"""Which segments have a place beside the whole, and the open windows of each."""

from collections.abc import Collection, Iterator

import numpy as np

from driftwatch.engine.batch import WHOLE, Segments
from driftwatch.engine.windowing.lateness import Lateness
from driftwatch.engine.windowing.open_window import OpenWindow


class Segment:
    def __init__(self, name: str, fed_at: float = 0.0) -> None:
        self.name = name
        self.fed_at = fed_at  # running time
        self.open: dict[int, OpenWindow] = {}  # by key; windows that go by count have the key 0
        self.lateness = Lateness()


class SegmentPlaces:
    def __init__(self, most: int, reserved: Collection[str]) -> None:
        """The `reserved` names always have a place, so that a flood of junk values cannot crowd them out."""
        self._reserved = {WHOLE, *reserved}
        self._free = most - len(reserved)
        self.by_name: dict[str, Segment] = {}
        self.overflow = 0  # records whose segment found no place
        self.add(Segment(WHOLE))

    def __iter__(self) -> Iterator[Segment]:
        """In the order of their names, the whole first."""
        return iter([self.by_name[name] for name in sorted(self.by_name)])

    @property
    def whole(self) -> Segment:
        return self.by_name[WHOLE]

    def admit(self, segments: Segments) -> list[str]:
        """Give places to new segments in order of arrival. Returns their names."""
        names, codes = segments.names, segments.codes
        strangers = [code for code, name in enumerate(names) if name not in self.by_name]
        if not strangers:
            return []
        first_row = np.full(len(names), len(codes))
        np.minimum.at(first_row, codes, np.arange(len(codes)))
        counts, admitted = np.bincount(codes, minlength=len(names)), []
        for code in sorted(strangers, key=first_row.tolist().__getitem__):
            name = names[code]
            if not counts[code] or name in self.by_name:
                continue
            if name in self._reserved or self._free > 0:
                self.add(Segment(name))
                admitted.append(name)
            else:
                self.overflow += int(counts[code])
        return admitted

    def add(self, segment: Segment) -> None:
        self._free -= segment.name not in self._reserved
        self.by_name[segment.name] = segment

    def remove(self, name: str) -> None:
        self._free += name not in self._reserved
        del self.by_name[name]
