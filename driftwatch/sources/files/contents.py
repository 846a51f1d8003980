"""Every content that has been read, with or without a file today, and the indexes that find it again.

This is the source's position. No search here takes longer with more files.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator
from io import BufferedReader
from itertools import islice
from math import inf
from pathlib import PurePath

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace
from xxhash import xxh3_64

from driftwatch.formats.encodings.content import excerpt
from driftwatch.sources.files import names
from driftwatch.sources.files.cursor import START_BYTES, Cursor
from driftwatch.sources.source import Position, partition_number

MOST_GONE = 20_000  # contents that are remembered for over a day without a file
_DAY = 86_400
_MOST_OWNERS = 4  # of a sampled record; one that more files have is common, and proves nothing
_MOST_EQUALS = 8  # that are weighed as a file's original
_KEY = "content "
Version = tuple[bytes, int, int]  # a file's name, size and time of change


class Contents:
    """By partition number, which a content keeps for good."""

    def __init__(self, position: Position) -> None:
        self.cursors: dict[int, Cursor] = {}
        self.owners: dict[int, tuple[int, ...]] = {}  # by a sampled record's hash
        self.first_found_at = inf
        self.has_text = False
        self.gone: dict[int, None] = {}  # from the longest gone
        self._moved: Position = {}
        self._lengths: Counter[int] = Counter()
        # By the length and hash of the start, and then by where and how it ends.
        self._by_start: dict[tuple[int, int], dict[tuple[int, int], dict[int, None]]] = {}
        self._gone_by_version: dict[Version, int] = {}
        self._with_header: dict[PurePath, int] = {}  # by a mark of its log, the table that was found last
        saved = {
            int(key.removeprefix(_KEY)): msgspec.convert(value, Cursor)
            for key, value in position.items()
            if key.startswith(_KEY)
        }
        for partition in sorted(saved, key=lambda each: saved[each].gone_at):
            self.put(partition, saved[partition])
        self._moved.clear()
        for key, value in position.items():
            if not key.startswith(_KEY):
                self._moved[key] = None
                self.put(partition_number(key), _from_format_1(key, value))

    def take_moves(self) -> Position:
        moved, self._moved = self._moved, {}
        return moved

    def put(self, partition: int, cursor: Cursor) -> None:
        old = self.cursors.get(partition)
        self.cursors[partition] = cursor
        self._moved[f"{_KEY}{partition}"] = astuple(cursor)
        if old is None or (old.offset, old.sample) != (cursor.offset, cursor.sample):
            self._unindex(partition, old)
            self._index(partition, cursor)
        if cursor.header_in_force and not (old and old.header_in_force):
            for mark in names.marks(cursor.origin):
                if cursor.found_at >= self.cursors[self._with_header.setdefault(mark, partition)].found_at:
                    self._with_header[mark] = partition
        if old and not old.identity:
            self._gone_by_version.pop(_version(old), None)
        if cursor.identity:
            self.gone.pop(partition, None)
        else:
            self.gone[partition] = None
            self._gone_by_version[_version(cursor)] = partition

    def change(self, partition: int, **fields: object) -> None:
        self.put(partition, replace(self.cursors[partition], **fields))

    def inherit(self, partition: int, cursor: Cursor) -> None:
        """A content that another source has read further becomes one without a file."""
        if cursor.offset > (self.cursors[partition].offset if partition in self.cursors else 0):
            gone = replace(cursor, identity="", sought_as="", gone_at=cursor.gone_at or time.time())
            # Its rest is no loss, and is read if a file with it is named.
            self.put(partition, gone if gone.is_read else replace(gone, is_read=True, mtime_ns=0))

    def forget(self, partition: int) -> None:
        cursor = self.cursors.pop(partition)
        self._moved[f"{_KEY}{partition}"] = None
        self._unindex(partition, cursor)
        for mark in names.marks(cursor.origin) if cursor.header_in_force else ():
            if self._with_header.get(mark) == partition:
                del self._with_header[mark]
        if not cursor.identity:
            del self.gone[partition]
            self._gone_by_version.pop(_version(cursor), None)

    def forget_oldest(self) -> None:
        while len(self.gone) > MOST_GONE:
            oldest = next(iter(self.gone))
            if time.time() - self.cursors[oldest].gone_at < _DAY:
                return
            self.forget(oldest)

    def last_seen_as(self, cursor: Cursor) -> int | None:
        """The content whose file had this name, size and time of change when it went."""
        return self._gone_by_version.get(_version(cursor))

    def header_before(self, cursor: Cursor) -> bytes:
        """That of the latest table in this content's log, if there was one."""
        marks = names.marks(cursor.origin) & self._with_header.keys() if self._with_header else ()
        tables = [self.cursors[self._with_header[mark]] for mark in marks]
        return max(tables, key=lambda each: each.found_at).header_in_force if tables else b""

    def held_by(self, file: BufferedReader) -> Iterator[int]:
        """The contents that a file has, as far as they have been read."""
        for alike in self._starting_as(file):
            for equals in alike.values():
                if self.cursors[next(iter(equals))].ends_in(file):
                    yield from islice(equals, _MOST_EQUALS)

    def starting_as(self, file: BufferedReader) -> Iterator[int]:
        return (next(iter(equals)) for alike in self._starting_as(file) for equals in alike.values())

    def _starting_as(self, file: BufferedReader) -> Iterator[dict[tuple[int, int], dict[int, None]]]:
        """A start that is shorter than the most ends with a line or with its file."""
        start = excerpt(file, 0, START_BYTES)
        codes = np.frombuffer(start, np.uint8)
        breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
        possible = {*breaks.tolist(), *(breaks + 1).tolist(), len(start)}
        digest, done = xxh3_64(), 0
        for length in sorted(filter(self._lengths.get, possible)):
            digest.update(start[done:length])
            done = length
            if alike := self._by_start.get((length, digest.intdigest())):
                yield alike

    def _index(self, partition: int, cursor: Cursor) -> None:
        if not cursor.offset:
            return
        self.first_found_at = min(self.first_found_at, cursor.found_at)
        self._lengths[cursor.start_bytes] += 1
        alike = self._by_start.setdefault((cursor.start_bytes, cursor.start_hash), {})
        alike.setdefault((cursor.offset, cursor.end_hash), {})[partition] = None
        scores = cursor.sampled_scores
        self.has_text |= bool(scores)
        for digest in {digest for _, digest in cursor.sampled + scores}:
            self.owners[digest] = (*self.owners.get(digest, ()), partition)[:_MOST_OWNERS]

    def _unindex(self, partition: int, cursor: Cursor | None) -> None:
        if cursor is None or not cursor.offset:
            return
        self._lengths[cursor.start_bytes] -= 1
        start, end = (cursor.start_bytes, cursor.start_hash), (cursor.offset, cursor.end_hash)
        del self._by_start[start][end][partition]
        if not self._by_start[start][end]:
            del self._by_start[start][end]
        if not self._by_start[start]:
            del self._by_start[start]
        for _, digest in cursor.sampled + cursor.sampled_scores:
            if others := tuple(each for each in self.owners.pop(digest, ()) if each != partition):
                self.owners[digest] = others


def read_further(former: Position, own: Position) -> Position:
    """The contents that another source has read further, as ones without a file."""
    contents = Contents(own)
    contents.take_moves()
    for partition, cursor in Contents(former).cursors.items():
        contents.inherit(partition, cursor)
    return contents.take_moves()


def _version(cursor: Cursor) -> Version:
    return cursor.path.rpartition(b"/")[2], cursor.size, cursor.mtime_ns


class _Format1(Struct, array_like=True):
    path: bytes
    offset: int
    line: int
    start_bytes: int
    start_hash: int
    read_at: tuple[int, int]  # size and time of change


def _from_format_1(key: str, value: object) -> Cursor:
    """Its keys were a device and inode, or began with "gone". It had no end hash and no sample."""
    old, is_gone = msgspec.convert(value, _Format1), key.startswith("gone ")
    return Cursor(
        origin=old.path,
        path=os.path.realpath(old.path),
        found_at=0.0,
        is_recognised=old.offset > 0,
        identity="" if is_gone else key,
        size=old.read_at[0],
        mtime_ns=old.read_at[1],
        is_read=is_gone or old.offset > 0,
        offset=old.offset,
        line=old.line,
        records=old.line - 1 or old.offset,
        start_bytes=old.start_bytes,
        start_hash=old.start_hash,
    )
