"""How many of a stream's records were in late reports, since the process started."""

from collections import deque
from typing import NamedTuple

_RECENT_WINDOWS = 2  # with one, the count would be 0 each time that a window closed


class RecentRecords(NamedTuple):
    on_time: int = 0
    late: int = 0


class Lateness:
    """It goes by reports: until then, a clock that goes back may yet give a record its own window."""

    def __init__(self) -> None:
        self.total = 0
        self._windows: deque[tuple[int, int]] = deque(maxlen=_RECENT_WINDOWS)  # records, and `total` then

    def add(self, records: int, is_late: bool) -> None:
        if is_late:
            self.total += records
        else:
            self._windows.append((records, self.total))

    @property
    def recent(self) -> RecentRecords:
        earlier = self._windows[0][1] if self._windows else 0
        return RecentRecords(sum(records for records, _ in self._windows), self.total - earlier)
