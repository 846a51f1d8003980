"""The files that are followed, kept in step with what is listed as files come, change, move and go."""

import os
import time
from contextlib import suppress

from msgspec.structs import replace

from driftwatch.sources.files.absence import Absence
from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.cursor import Cursor
from driftwatch.sources.files.losses import Losses
from driftwatch.sources.files.rivals import CLAIMING, Rivals
from driftwatch.sources.files.storage import SETTLED_SECONDS, Entry, Listing, Storage
from driftwatch.sources.files.tail import Tail
from driftwatch.sources.source import partition_number

_MOST_HELD_OPEN = 128


class FollowedFiles:
    def __init__(self, storage: Storage, contents: Contents) -> None:
        self.storage, self.contents = storage, contents
        self.tails = {
            cursor.identity: Tail(
                storage, contents, partition, Entry(os.fsdecode(cursor.path), cursor.size, cursor.mtime_ns)
            )
            for partition, cursor in contents.cursors.items()
            if cursor.identity
        }
        self.unnamed: set[Tail] = set()
        self._with_news = set(self.tails.values())
        self.losses = Losses(storage, contents)
        self.rivals = Rivals(contents)
        self.absence = Absence(storage)
        self._held_open: dict[Tail, None] = {}
        self.listed_at = 0.0
        # By partition: the cursor as it first and last left, and since when it has been sought.
        self._sought: dict[int, tuple[list[Cursor], float | None]] = {
            partition: ([replace(cursor, identity=cursor.sought_as)], None)
            for partition, cursor in contents.cursors.items()
            if cursor.sought_as
        }

    def update(self, named: Listing) -> None:
        self.listed_at = time.time()
        for identity, tail in list(self.tails.items()):
            entry = named.get(identity)
            if entry == tail.entry and not tail.unnamed_since:
                continue
            cursor = tail.cursor
            if self._update(tail, entry):
                self._seek(tail.partition, cursor)
        for identity in named.keys() - self.tails.keys():
            self._follow(identity, named[identity], os.fsencode(named[identity].path))
        self._follow_rotations(named)
        for tail in list(self.unnamed):
            if self.storage.look(tail.cursor.identity, tail.entry.path, tail.file) is None:
                if not tail.cursor.is_read:  # it may have moved on since it was found
                    self._seek(tail.partition, tail.cursor)
                self.release(tail)
        self.rivals.keep_only(named)

    def leave_to_rivals(self) -> None:
        """Two saved positions have the same file if their sources fed different models then."""
        with CLAIMING:
            for identity, tail in list(self.tails.items()):
                if self.rivals.has(identity):
                    self.contents.change(tail.partition, is_read=True, mtime_ns=0)  # its rest is no loss
                    self.release(tail)

    def waiting(self) -> list[Tail]:
        """Those that have something unread, from the oldest."""
        self._with_news = {tail for tail in self._with_news if tail.cursor.unread_bytes}
        return sorted(self._with_news, key=age_order)

    def holder(self, partition: int) -> Tail | None:
        cursor = self.contents.cursors.get(partition)
        return self.tails.get(cursor.identity) if cursor else None

    def used(self, tail: Tail) -> None:
        self._held_open.pop(tail, None)
        if tail.cursor.is_read and not self.storage.keeps_files_open:
            tail.close()
            return
        self._held_open[tail] = None
        if len(self._held_open) > _MOST_HELD_OPEN:
            self._close(next(iter(self._held_open)))

    def close_all(self) -> None:
        for tail in self.tails.values():
            self._close(tail)

    def release(self, tail: Tail) -> None:
        """The file is no longer followed. Its content is remembered, in case it turns up again."""
        cursor = tail.cursor
        self._close(tail)
        del self.tails[cursor.identity]
        self.unnamed.discard(tail)
        self._with_news.discard(tail)
        if not (cursor.size or cursor.offset or cursor.sought_as):
            self.contents.forget(tail.partition)
            return
        self.contents.change(tail.partition, identity="", gone_at=time.time())
        if not cursor.is_read:
            self.losses.doubtful.add(tail.partition)

    def take_over(self, tail: Tail, partition: int) -> None:
        """The file goes on from where this content was left."""
        if holder := self.holder(partition):
            self.release(holder)
        old, new = self.contents.cursors[partition], tail.cursor
        is_unchanged = (old.size, old.mtime_ns) == (new.size, new.mtime_ns)
        cursor = replace(old, path=new.path, identity=new.identity, size=new.size, mtime_ns=new.mtime_ns)
        self.contents.forget(tail.partition)
        is_read = old.is_read and is_unchanged
        self.contents.put(
            partition,
            replace(cursor, file_found_at=new.file_found_at, is_recognised=is_read, is_read=is_read),
        )
        tail.partition = partition

    def _seek(self, partition: int, cursor: Cursor) -> None:
        earlier, _ = self._sought.get(partition, ([], None))
        self._sought[partition] = [*earlier[:1], cursor], None
        if partition in self.contents.cursors:
            self.contents.change(partition, sought_as=cursor.identity)

    def _follow_rotations(self, named: Listing) -> None:
        """A search misses what is renamed under it, so it is repeated for a while, and after a restart."""
        now = time.monotonic()
        sought = dict.fromkeys(cursor for cursors, _ in self._sought.values() for cursor in cursors)
        for cursor, identity, entry in self.storage.rotations(sought, named):
            self._follow_rotated(cursor, identity, entry)
        for partition, (cursors, since) in list(self._sought.items()):
            if since is None:
                self._sought[partition] = cursors, now
            elif now - since >= SETTLED_SECONDS:
                del self._sought[partition]
                self._stop_seeking(partition)

    def _stop_seeking(self, partition: int) -> None:
        if cursor := self.contents.cursors.get(partition):
            self.contents.change(partition, sought_as="")
            if not (cursor.size or cursor.offset or cursor.identity):
                self.contents.forget(partition)

    def _update(self, tail: Tail, named: Entry | None) -> bool:
        """True if its content may have been rotated away."""
        cursor, has_left = tail.cursor, named is None and not tail.unnamed_since
        if has_left:
            tail.unnamed_since = time.monotonic()
            self.unnamed.add(tail)
            self.absence.note(tail)
        elif named:
            tail.unnamed_since = None
            self.unnamed.discard(tail)
        entry = named or self.storage.look(cursor.identity, tail.entry.path, tail.file)
        if entry is None:
            return has_left or not cursor.is_read  # rotated once more
        # With nothing read, a truncation cannot be seen.
        may_be_truncated = bool(named) and not cursor.offset and entry.mtime_ns != cursor.mtime_ns
        return self._note(tail, entry) or has_left or may_be_truncated

    def _note(self, tail: Tail, entry: Entry) -> bool:
        """Take a file's present name, size and time. True if it now has other content."""
        cursor, is_renamed = tail.cursor, entry.path != tail.entry.path
        path = os.fsencode(self.storage.real_path(entry.path)) if is_renamed else cursor.path
        tail.entry = entry
        if (entry.size, entry.mtime_ns) == (cursor.size, cursor.mtime_ns):
            if path != cursor.path:
                self.contents.change(tail.partition, path=path)
            return False
        self._with_news.add(tail)
        # A new file may get the inode of one that was deleted, unless that is still open.
        is_rewritten = bool(
            cursor.offset and path != cursor.path and not (tail.file or cursor.is_distinctive)
        )
        if not cursor.offset:
            is_rewritten = not cursor.is_read and entry.size < cursor.size
        elif not is_rewritten:
            with suppress(OSError):  # it is met again, and reported, when the file is read
                is_rewritten = tail.was_rewritten()
                self.used(tail)
        if is_rewritten:
            self.release(tail)
            if not tail.unnamed_since:
                self._follow(cursor.identity, entry, os.fsencode(entry.path))
            return True
        if path != cursor.path:  # it may be a compacted file that has the inode of its first part
            self.contents.change(tail.partition, file_found_at=self.listed_at, is_recognised=False)
        if cursor.packed_size or cursor.is_shared or not cursor.offset:
            tail.stop_reading()
            self.contents.change(tail.partition, is_recognised=False)
        self.contents.change(
            tail.partition, path=path, size=entry.size, mtime_ns=entry.mtime_ns, is_read=False
        )
        return False

    def _follow(self, identity: str, entry: Entry, origin: bytes) -> Tail | None:
        """None if another source has the file."""
        if self.rivals.has(identity):
            return None
        partition = partition_number(f"{identity} {self.listed_at} {len(self.contents.cursors)}")
        path = os.fsencode(self.storage.real_path(entry.path))
        cursor = Cursor(origin, path, self.listed_at, self.listed_at, identity=identity)
        cursor = replace(cursor, size=entry.size, mtime_ns=entry.mtime_ns, is_read=not entry.size)
        with CLAIMING:
            if self.rivals.has(identity):
                return None
            self.contents.put(partition, cursor)
            tail = self.tails[identity] = Tail(self.storage, self.contents, partition, entry)
        self.rivals.hand_over(cursor)
        self._with_news.add(tail)
        return tail

    def _follow_rotated(self, left: Cursor, identity: str, entry: Entry) -> None:
        if identity in self.tails and not self._note(self.tails[identity], entry):
            return
        if tail := self._follow(identity, entry, left.origin):
            tail.unnamed_since = time.monotonic()
            self.unnamed.add(tail)

    def _close(self, tail: Tail) -> None:
        self._held_open.pop(tail, None)
        tail.close()


def age_order(tail: Tail) -> tuple[bool, int, str]:
    """Files that were rotated away first, then the oldest first."""
    return not tail.unnamed_since, tail.entry.mtime_ns, tail.entry.path
