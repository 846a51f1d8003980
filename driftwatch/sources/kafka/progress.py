"""Whether reading keeps up, judged from one look at the partitions' ends to the next."""

import time

from driftwatch.sources.kafka.cluster import Partition
from driftwatch.sources.kafka.position import name_of

_PATIENCE = 30.0  # seconds in which records wait and none comes; longer than a change of leader takes


class Progress:
    def __init__(self) -> None:
        self.lags: dict[Partition, int] = {}
        self.is_behind = False
        self.errors: dict[Partition, str] = {}  # of fetching; each stands until its partition moves
        self._stalled: set[Partition] = set()
        self._ends: dict[Partition, int] = {}
        self._reached: dict[Partition, int] = {}
        self._moved_at = time.monotonic()

    def update(
        self, reached: dict[Partition, int], ends: dict[Partition, int], paused: set[Partition]
    ) -> None:
        # Under steady load there is always some lag. Behind means not even where the end was a look ago.
        behind = {each for each, end in ends.items() if reached[each] < min(end, self._ends.get(each, end))}
        unmoved = {each for each in ends if reached[each] == self._reached.get(each)}
        self._stalled = (behind & unmoved) - paused
        if not self._stalled or len(unmoved) < len(ends):
            self._moved_at = time.monotonic()
        self.errors = {
            each: error
            for each, error in self.errors.items()
            if each in unmoved or (each in ends and each not in self._reached)
        }
        self.lags = {each: max(0, end - reached[each]) for each, end in ends.items()}
        self.is_behind, self._ends, self._reached = bool(behind), ends, reached

    @property
    def problem(self) -> str | None:
        for partition in sorted(self._stalled & self.errors.keys()):
            return f"{name_of(partition)}: {self.errors[partition]}"
        if time.monotonic() - self._moved_at > _PATIENCE and self._stalled:
            return f"records wait in {name_of(min(self._stalled))}, but none arrives"
        return None

    def unread(self, partition: Partition, offset: int) -> int:
        """How many messages were known to wait after `offset`."""
        return min(self.lags.get(partition, 0), max(0, self._ends.get(partition, 0) - offset))
