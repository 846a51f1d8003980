"""How many of a stream's records were late, since the process started."""

from collections import deque
from typing import NamedTuple

_RECENT_WINDOWS = 2  # with one, the count would be 0 each time that a window closed


class RecentRecords(NamedTuple):
    on_time: int = 0
    late: int = 0


class Lateness:
    """A record does not count as it comes, since a clock that goes back may yet give it its own window."""

    def __init__(self) -> None:
        self.total = 0
        self._reported = 0
        self._windows: deque[tuple[int, int]] = deque(maxlen=_RECENT_WINDOWS)  # records, and `_reported` then

    def add_report(self, records: int, is_late: bool) -> None:
        if is_late:
            self._reported += records
            self.total = max(self.total, self._reported)
        else:
            self._windows.append((records, self._reported))

    def count_gathered(self, records: int) -> None:
        """All those that now wait for a late report, which may be an hour away."""
        self.total = max(self.total, self._reported + records)

    @property
    def recent(self) -> RecentRecords:
        earlier = self._windows[0][1] if self._windows else 0
        return RecentRecords(sum(records for records, _ in self._windows), self._reported - earlier)
