"""Files that went with their folder, as when a mount is lost. Records may be gathering in them."""

from pathlib import PurePath

from driftwatch.sources.files.storage import Entry, Storage
from driftwatch.sources.files.tail import Tail

# Since the last write. While other files are found, the source is up, and the folder may be gone for good.
AWAITED_SECONDS = 600.0


class Absence:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._latest: dict[PurePath, tuple[int, Entry]] = {}  # by folder: its newest file, with the partition

    def note(self, tail: Tail) -> None:
        """The file is no longer listed."""
        folder = PurePath(tail.entry.path).parent
        if tail.is_deleted or (folder not in self._latest and self.storage.is_reachable(tail.entry.path)):
            return
        if folder not in self._latest or tail.entry.mtime_ns > self._latest[folder][1].mtime_ns:
            self._latest[folder] = tail.partition, tail.entry

    def forget_returned(self) -> None:
        """Before a listing, which is then sure to find what has come back."""
        for folder, (_, entry) in list(self._latest.items()):
            if self.storage.is_reachable(entry.path):
                del self._latest[folder]

    def forget_quiet(self) -> None:
        self._latest = {
            folder: each for folder, each in self._latest.items() if each[1].quiet_seconds < AWAITED_SECONDS
        }

    @property
    def partitions(self) -> frozenset[int]:
        return frozenset(partition for partition, _ in self._latest.values())
