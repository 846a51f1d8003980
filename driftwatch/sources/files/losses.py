"""Records that were listed, and whose file went before they were read and has not turned up."""

import os
import time
from pathlib import PurePath

from driftwatch.sources.files import names
from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.cursor import Cursor
from driftwatch.sources.files.storage import Storage

RETURN_SECONDS = 2.0  # for a file that is being rewritten to have its content again


class Losses:
    def __init__(self, storage: Storage, contents: Contents) -> None:
        self.storage, self.contents = storage, contents
        self.doubtful = {each for each in contents.gone if not contents.cursors[each].is_read}
        self._uncounted = 0

    def add(self, records: int) -> None:
        self._uncounted += records

    def take(self) -> int:
        lost, self._uncounted = self._uncounted, 0
        return lost

    def forgive_compacted(self, originals: set[int]) -> None:
        """The unread rest of these is in a new file, and so, it is taken, are parts that went unopened."""
        for partition, cursor in self._still_gone().items():
            if partition in originals or not cursor.offset:
                self._settle(partition)

    def count(self) -> None:
        """To be called while every file has been recognised, so that none can be a doubtful content."""
        due = {
            partition: cursor
            for partition, cursor in self._still_gone().items()
            if abs(time.time() - cursor.gone_at) > RETURN_SECONDS
        }
        self.doubtful -= due.keys()
        arrivals = self._arrivals() if any(not cursor.offset for cursor in due.values()) else {}
        for partition, cursor in due.items():
            if not self.storage.is_reachable(os.fsdecode(cursor.path)):
                continue
            # Nothing is known of a content that was never opened, so a later file like it may be it.
            if cursor.offset or all(
                arrivals.get(mark, 0) <= cursor.found_at for mark in names.marks(cursor.path)
            ):
                self._uncounted += cursor.unread_records
            self._settle(partition)

    def _still_gone(self) -> dict[int, Cursor]:
        self.doubtful = {each for each in self.doubtful if each in self.contents.gone}
        return {each: self.contents.cursors[each] for each in self.doubtful}

    def _settle(self, partition: int) -> None:
        self.doubtful.discard(partition)
        self.contents.change(partition, is_read=True, mtime_ns=0)  # so it is read on if it does turn up

    def _arrivals(self) -> dict[PurePath, float]:
        """When a file with each mark last appeared."""
        by_age = sorted(self.contents.cursors.values(), key=lambda cursor: cursor.file_found_at)
        return {
            mark: cursor.file_found_at
            for cursor in by_age
            if cursor.offset
            for mark in names.marks(cursor.path)
        }
