"""A Redis Stream, read with XREAD from a saved id. A consumer group would split it between readers.

A stream has no identity, and one that is made anew may use the same ids again. So the position also holds
digests of two entries: the last one read, and the stream's first.
"""

import logging
from itertools import chain
from operator import itemgetter
from threading import Event
from typing import NamedTuple

from redis import RedisError
from xxhash import xxh3_64_hexdigest

from driftwatch.config.sources import RedisConfig
from driftwatch.formats.chunks import Messages
from driftwatch.sources.batch_size import BatchSize
from driftwatch.sources.redis_server import (
    START,
    Entry,
    EntryId,
    ReplyTooLargeError,
    StreamInfo,
    StreamServer,
    parse_id,
)
from driftwatch.sources.source import Emit, Position, Records, Source, Status

log = logging.getLogger(__name__)
_CLOCK_IDS = 10**12  # ids from here up are milliseconds, as the server gives them
_ONLY_PARTITION = frozenset({0})
_PAUSE_SECONDS = 0.1


def _digest(entry: Entry) -> str:
    return xxh3_64_hexdigest(b"\0".join([entry[0], *entry[1]]))


def _data(fields: list[bytes]) -> bytes | None:
    return dict(zip(fields[::2], fields[1::2], strict=True)).get(b"data")


class Bookmark(NamedTuple):
    """The saved position. Format 1 has `id` and `passed` alone."""

    id: bytes = b"0-0"
    # How many entries the stream had been given up to `id`. Trimming is silent; this shows it.
    passed: int | None = None
    digest: str | None = None
    first_id: bytes | None = None
    first_digest: str | None = None


class RedisSource(Source):
    def __init__(self, config: RedisConfig, position: Position) -> None:
        self.server = StreamServer(config)
        self.bookmark = Bookmark(**position)
        self._batch = BatchSize()
        self._is_paused = False

    def pause(self, partitions: frozenset[int]) -> None:
        self._is_paused = bool(partitions & _ONLY_PARTITION)

    def unread_while_down(self) -> frozenset[int]:
        return frozenset() if self._last_read == START else _ONLY_PARTITION

    def read(self, emit: Emit, stop: Event) -> None:
        told = None
        try:
            while not stop.is_set():
                is_paused = self._is_paused
                try:
                    status = self._read_once(emit, 0 if is_paused else self._batch.count)
                except ReplyTooLargeError:
                    self._batch = BatchSize()
                    continue
                if status != told:
                    emit(told := status)
                if is_paused:
                    stop.wait(_PAUSE_SECONDS)
                elif not status.behind:
                    stop.wait(0.01)  # lets entries gather, which costs far less than taking each alone
                    self.server.wait_for_entry(self._last_read)
        except RedisError as error:
            raise OSError(self.server.cause(error)) from None
        finally:
            self.server.close()

    @property
    def _last_read(self) -> EntryId:
        return parse_id(self.bookmark.id)

    def _read_once(self, emit: Emit, count: int) -> Status:
        saved = self.bookmark
        info, entries = self.server.look(self._last_read, count + 1, may_give_up=count > 1)
        last = entries.pop(0) if entries and entries[0][0] == saved.id else None
        del entries[count:]
        is_drained = not entries and count > 0
        if self._is_made_anew(info, last):
            log.warning("the stream was made anew, and is read again", extra={"stream": self.server.stream})
            self.bookmark, entries, is_drained = Bookmark(passed=0), [], False
        elif last is None and self._was_restored(info):
            self.bookmark = Bookmark(b"%d-%d" % min(self._last_read, info.newest))
        lost = self._advance(info, entries, is_drained)
        if self.bookmark != saved:
            emit(Records(self._chunk(entries) if entries else None, self.bookmark._asdict(), lost=lost))
        is_behind = not is_drained and self._last_read < info.newest
        passed = self.bookmark.passed
        lag = None if info.added is None or passed is None else max(int(is_behind), info.added - passed)
        return Status(lag=lag, behind=is_behind, unread=_ONLY_PARTITION if is_behind else frozenset())

    def _is_made_anew(self, info: StreamInfo, last: Entry | None) -> bool:
        """`last` is the entry that now has the id of the last one read."""
        mark = self.bookmark
        if self._last_read == START:
            return False
        if info.first and info.first[0] == mark.first_id and _digest(info.first) != mark.first_digest:
            return True
        if last:
            return mark.digest not in (None, _digest(last))
        if self._has_only_unread(info):
            removed = None if info.added is None else info.added - info.length
            return info.newest < self._last_read or (removed is not None and removed < (mark.passed or 0))
        if info.newest >= self._last_read and (info.newest_deleted or info.newest) >= self._last_read:
            return False  # XDEL explains it
        # The last entry read is gone, and older ones are there: a snapshot's, or another stream's.
        assert info.first is not None
        if mark.first_id and parse_id(info.first[0]) <= parse_id(mark.first_id) <= info.newest:
            _, found = self.server.look(parse_id(mark.first_id), 1, may_give_up=False)
            return list(map(_digest, found)) != [mark.first_digest]
        return self._last_read[0] < _CLOCK_IDS  # the server gives a new stream later ids

    def _was_restored(self, info: StreamInfo) -> bool:
        """Whether the stream, though the same, has forgotten the last entry read, as after a failover."""
        if self.bookmark.passed is None and info.newest >= self._last_read:
            return False  # already noticed
        return not self._has_only_unread(info) and (info.newest_deleted or START) < self._last_read

    def _has_only_unread(self, info: StreamInfo) -> bool:
        return info.first is None or parse_id(info.first[0]) > self._last_read

    def _advance(self, info: StreamInfo, entries: list[Entry], is_drained: bool) -> int:
        """Move the bookmark past `entries`. Returns how many were removed before they could be read."""
        before = passed = self.bookmark.passed
        if info.added is not None and self._has_only_unread(info):
            passed = max(passed or 0, info.added - info.length)
        if entries:
            self.bookmark = self.bookmark._replace(id=entries[-1][0], digest=_digest(entries[-1]))
            passed = None if passed is None else passed + len(entries)
        if info.added is not None and (is_drained or self._last_read == info.newest):
            passed = info.added
        if info.first:
            self.bookmark = self.bookmark._replace(first_id=info.first[0], first_digest=_digest(info.first))
        self.bookmark = self.bookmark._replace(passed=passed)
        return 0 if before is None or passed is None else max(0, passed - before - len(entries))

    def _chunk(self, entries: list[Entry]) -> Messages:
        fields = list(map(itemgetter(1), entries))
        self._batch.adapt(len(entries), sum(map(len, chain.from_iterable(fields))))
        is_data_first = set(map(itemgetter(0), fields)) == {b"data"}
        payloads = list(map(itemgetter(1) if is_data_first else _data, fields))
        return Messages(payloads, lambda at: f"{self.server.stream}, entry {entries[at][0].decode()}")
