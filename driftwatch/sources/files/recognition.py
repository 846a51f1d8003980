"""Before a new file is read: whether it is a known content under a new name, or holds copies of some.

A file can be a copy only of what was there before it. Equal files that appear together all count,
unless one is named as a rotation of the other, since several writers may well have written them.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Event

from msgspec.structs import replace

from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk, Wanted
from driftwatch.formats.encodings.content import is_appendable, is_table
from driftwatch.formats.hashes.records import record_hashes, score_hashes
from driftwatch.formats.hashes.tables import Hashes
from driftwatch.sources.files import names
from driftwatch.sources.files.copies import Copies, Survey, merged
from driftwatch.sources.files.cursor import START_BYTES, Cursor
from driftwatch.sources.files.followed import FollowedFiles, age_order
from driftwatch.sources.files.tail import Tail

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 10.0  # for a copy to be finished, or its originals to be deleted
_TOO_FEW_TO_TELL = 64  # records, of a file that is still being written


class Recognition:
    def __init__(self, files: FollowedFiles, wanted: Wanted) -> None:
        self.files, self.contents, self.wanted = files, files.contents, wanted

    def settle(self, tail: Tail, stop: Event) -> bool:
        """Move the file's cursor past what was read elsewhere. False if that cannot be told yet."""
        started = time.monotonic()
        if started < tail.next_try:
            return False
        tail.waiting_since, tail.waits_for_other = tail.waiting_since or started, False
        is_patient = started - tail.waiting_since < PATIENCE_SECONDS
        if self._by_bytes(tail, is_patient) and self._by_records(tail, is_patient, stop):
            self.contents.change(tail.partition, is_recognised=True)
            tail.waiting_since = None
            return True
        tail.next_try = time.monotonic() + 4 * (time.monotonic() - started)  # a large file takes long
        return False

    def _by_bytes(self, tail: Tail, is_patient: bool) -> bool:
        original = self._original(tail)
        if original is None:
            return True
        holder = self.files.holder(original)
        if holder and not holder.cursor.is_read and _can_be_read(holder):
            tail.waits_for_other = True
            return False
        if holder is None or holder.unnamed_since:
            self.files.take_over(tail, original)
            return True
        if is_patient and not tail.entry.is_settled:  # it may be about to replace its original
            return False
        self.contents.put(tail.partition, replace(tail.cursor.as_far_as(holder.cursor), is_shared=True))
        return True

    def _original(self, tail: Tail) -> int | None:
        """The content that this file holds and that has been read the furthest."""
        file, own, cursors = tail.open(), tail.cursor, self.contents.cursors
        same = None if own.offset else self.contents.last_seen_as(own)
        if same is not None and cursors[same].describes(file):
            return same
        held = [
            each
            for each in self.contents.held_by(file)
            if cursors[each].offset > own.offset and self._may_be_copy(tail, each)
        ]
        return max(held, key=lambda each: (cursors[each].offset, not cursors[each].identity), default=None)

    def _may_be_copy(self, tail: Tail, partition: int) -> bool:
        """A few equal records may be chance, so for those the names or times must agree too."""
        new, old = tail.cursor, self.contents.cursors[partition]
        if self._is_relative(tail, partition):
            return True
        if old.is_distinctive:
            return old.found_at < new.file_found_at or not old.identity or _is_rotation(old, of=new)
        is_moved = old.mtime_ns == new.mtime_ns or names.is_compressed_name(tail.entry.path)
        return is_moved and old.found_at < new.file_found_at and self._is_deleted(partition)

    def _is_relative(self, tail: Tail, partition: int) -> bool:
        new, old = tail.cursor, self.contents.cursors[partition]
        return _is_rotation(new, of=old) or (new.path == old.path and self._is_deleted(partition))

    def _is_deleted(self, partition: int) -> bool:
        holder = self.files.holder(partition)
        return holder is None or holder.unnamed_since is not None

    def _by_records(self, tail: Tail, is_patient: bool, stop: Event) -> bool:
        cursor, file = tail.cursor, tail.open()
        if cursor.is_read:
            return True
        if is_appendable(file) and (cursor.size == cursor.offset or self._is_start_of_unsampled(tail)):
            tail.mark_read()
            return True
        if tail.cursor.file_found_at <= self.contents.first_found_at and not cursor.is_shared:
            return True
        was_settled = tail.entry.is_settled  # if it settles only during the survey, that has missed its end
        survey = self._survey(tail, stop)
        if not survey.records and not was_settled:  # its first record is not whole yet
            return False
        copies = self._copies(tail, survey)
        may_become_one = copies.originals or (survey.originals and survey.records < _TOO_FEW_TO_TELL)
        if is_patient and (copies.awaits_deletion or (may_become_one and not was_settled)):
            return False
        new = survey.outside(copies.spans)
        if copies.originals and (new or copies.lost) and self._has_unread_elder(tail):
            tail.waits_for_other = True
            return False
        if not stop.is_set():
            self._skip(tail, copies, survey.records - new, has_new=new > 0 or not copies.spans)
        return not stop.is_set()

    def _survey(self, tail: Tail, stop: Event) -> Survey:
        start = Cursor(b"", b"", 0.0) if tail.cursor.is_shared else tail.cursor
        survey = Survey(self.contents, self._hashes(tail, start, record_hashes, stop), start.records)
        if survey.originals or not self.contents.has_text or not is_table(tail.open()):
            return survey
        scores = self._hashes(tail, start, score_hashes, stop)
        return Survey(self.contents, scores, start.records, by_scores=True)

    def _copies(self, tail: Tail, survey: Survey) -> Copies:
        cursor = tail.cursor
        relatives = {each for each in survey.originals if self._is_relative(tail, each)}
        copies = survey.copies(tail.partition, relatives)
        is_later = any(
            self.contents.cursors[each].found_at < cursor.file_found_at for each in copies.originals
        )
        if not (is_later or cursor.is_shared or relatives.intersection(copies.originals)):
            return Copies()
        # Equal scores may be of the same inputs scored again, so only a table that replaces text is its copy.
        if survey.by_scores and not all(map(self._is_deleted, copies.originals)):
            suspected = copies.suspected + survey.records - survey.outside(copies.spans)
            return Copies([], copies.originals, suspected=suspected, awaits_deletion=True)
        if copies.spans:
            copies.spans = merged([*copies.spans, *cursor.copies_still_in(tail.open())])
        return copies

    def _is_start_of_unsampled(self, tail: Tail) -> bool:
        """A shorter copy of a content from format 1, which is known only by how it starts."""
        for partition in self.contents.starting_as(tail.open()):
            old = self.contents.cursors[partition]
            is_unsampled = old.is_from_format_1 and old.start_bytes == START_BYTES
            if is_unsampled and tail.entry.size < old.offset and self._is_relative(tail, partition):
                return True
        return False

    def _hashes(
        self, tail: Tail, start: Cursor, hashes_of: Callable[[Chunk, Wanted], Hashes], stop: Event
    ) -> Iterator[Hashes]:
        content = tail.content_after(start, self.wanted)
        can_grow = is_appendable(tail.open())
        with suppress(InputError):  # it is met again, and reported, when the file is read
            for chunk in content.chunks(
                finished=tail.storage.files_are_finished, settled=tail.entry.is_settled
            ):
                yield hashes_of(chunk, self.wanted)
                if stop.is_set() or (can_grow and content.offset >= tail.entry.size):
                    return

    def _has_unread_elder(self, tail: Tail) -> bool:
        """What seems new in a compacted file may be in a part that is still to be read."""
        return any(
            age_order(other) < age_order(tail) and not other.cursor.is_read and _can_be_read(other)
            for other in self.files.waiting()
        )

    def _skip(self, tail: Tail, copies: Copies, skipped: int, has_new: bool) -> None:
        cursor = tail.cursor
        if copies.originals:
            self._log(tail, copies, skipped)
            self.files.losses.add(copies.lost)
            self.files.losses.forgive_compacted(set(copies.originals))
        if not has_new:  # it stays unread, so that nothing is lost if it grows into something else
            self.contents.put(tail.partition, cursor.with_only_copies(copies.spans, tail.open()))
            tail.mark_read()
            return
        for original in copies.originals:
            if self.contents.cursors[original].identity and cursor.is_shared:
                self.contents.change(original, is_shared=True, is_recognised=False)
        self.contents.change(tail.partition, copies=tuple(copies.spans), copies_end=(0, 0), is_shared=False)

    def _log(self, tail: Tail, copies: Copies, skipped: int) -> None:
        one_of = os.fsdecode(self.contents.cursors[copies.originals[0]].path)
        details = {"file": tail.entry.path, "originals": len(copies.originals), "such_as": one_of}
        if copies.lost:
            log.warning(
                "skipped a file whose new records are mixed with ones that were read before",
                extra=details | {"lost": copies.lost},
            )
        elif skipped:
            log.info("skipped records that were read before", extra=details | {"records": skipped})
        if copies.suspected:
            log.warning(
                "reading a file that may hold records that were read before",
                extra=details | {"records": copies.suspected},
            )


def _can_be_read(tail: Tail) -> bool:
    return not (tail.error or tail.waits_for_other)


def _is_rotation(new: Cursor, of: Cursor) -> bool:
    originals = set(map(os.fsencode, names.paths_rotated_from(new.path)))
    return bool(originals & {of.origin, of.path})
