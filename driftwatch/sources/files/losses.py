"""Records that were listed, and whose file went before they were read and has not turned up."""

import os
import time
from functools import cached_property
from math import inf
from pathlib import PurePath

from driftwatch.sources.files import names
from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.cursor import Cursor
from driftwatch.sources.files.storage import SETTLED_SECONDS, Storage

RETURN_SECONDS = 2.0  # for a file that is being rewritten to have its content again
_FLUX_SECONDS = 30.0  # the same, while other files come and go before they are opened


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

    def count(self, listed_at: float) -> None:
        """To be called while every file of that listing is recognised, so none is a doubtful content."""
        gone = self._still_gone()
        # A file that went unrecognised may hold any of them, and be back under its next name.
        is_in_flux = any(
            not (cursor.is_recognised or _is_gone_for(RETURN_SECONDS, cursor, listed_at))
            for cursor in gone.values()
        )
        patience = _FLUX_SECONDS if is_in_flux else RETURN_SECONDS
        due = {each: cursor for each, cursor in gone.items() if _is_gone_for(patience, cursor, listed_at)}
        self.doubtful -= due.keys()
        successors = _Successors(self.contents)
        for partition, cursor in due.items():
            if not self.storage.is_reachable(os.fsdecode(cursor.path)):
                continue
            if cursor.has_unread_content and (cursor.offset or not successors.may_hold(cursor)):
                self._uncounted += cursor.unread_records
            self._settle(partition)

    def _still_gone(self) -> dict[int, Cursor]:
        self.doubtful = {each for each in self.doubtful if each in self.contents.gone}
        return {each: self.contents.cursors[each] for each in self.doubtful}

    def _settle(self, partition: int) -> None:
        self.doubtful.discard(partition)
        self.contents.change(partition, is_read=True, mtime_ns=0)  # so it is read on if it does turn up


def _is_gone_for(seconds: float, cursor: Cursor, listed_at: float) -> bool:
    """Only a listing shows that it is still gone. The clock may have been set back."""
    return not listed_at - seconds <= cursor.gone_at <= time.time()


class _Successors:
    """The files that were read. Only names and times can tie one to a content that was never opened."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents

    def may_hold(self, unopened: Cursor) -> bool:
        """As in recognition, a file can be a copy of what came before it, or of what it is named after."""
        arrivals, rotations = self._latest
        written_at = unopened.mtime_ns / 1e9 - SETTLED_SECONDS  # a copy may keep the time, and round it
        return rotations.get(PurePath(os.fsdecode(unopened.path)), -inf) >= written_at or any(
            arrivals.get(mark, 0) > unopened.found_at for mark in names.marks(unopened.path)
        )

    @cached_property
    def _latest(self) -> tuple[dict[PurePath, float], dict[PurePath, float]]:
        """When a file with each mark last appeared, and when a rotation of each path was last written."""
        arrivals: dict[PurePath, float] = {}
        rotations: dict[PurePath, float] = {}
        for cursor in self.contents.cursors.values():
            if cursor.offset:
                for mark in names.marks(cursor.path):
                    arrivals[mark] = max(arrivals.get(mark, 0), cursor.file_found_at)
                for path in names.paths_rotated_from(cursor.path):
                    rotations[path] = max(rotations.get(path, 0), cursor.mtime_ns / 1e9)
        return arrivals, rotations
