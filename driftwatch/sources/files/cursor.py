"""How far one content has been read, and what it can be known by under another name."""

import os
from io import BufferedReader
from math import ceil

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from driftwatch.formats.chunks import Chunk, Wanted
from driftwatch.formats.encodings.content import Content, excerpt, is_appendable
from driftwatch.formats.encodings.text_kinds import header_of
from driftwatch.formats.hashes.records import NO_RECORD, record_count, sample_hashes

START_BYTES = 65_536
_END_BYTES = 1024
_BYTES_IN_A_RECORD = 100  # until a file has shown its own
LEAST_EVIDENCE = 5  # different records, which two files do not share by chance
Span = tuple[int, int]  # records by number, from the first up to the last


class Cursor(Struct, frozen=True, array_like=True):
    origin: bytes  # the name under which the source first saw it
    path: bytes  # where it was last, with links resolved
    found_at: float
    file_found_at: float = 0.0  # later, if the content has moved to another file
    is_recognised: bool = False  # that file has been held against the other contents
    identity: str = ""  # of its file; empty while it has none
    gone_at: float = 0.0
    sought_as: str = ""  # its file's identity when it left its name, while its rotations are being sought
    size: int = 0  # and time of change, as last listed
    mtime_ns: int = 0
    is_read: bool = False  # as far as it can be, at that size and time
    unfinished_bytes: int = 0  # of a last record that was then not whole
    awaits_end: bool = False  # such as Parquet's footer
    error: str = ""  # why the rest could then not be read
    offset: int = 0  # and line and header, as `Content` keeps them
    line: int = 1
    header: bytes = b""
    header_in_force: bytes = b""  # of a table in text, for a file that follows it and has none
    records: int = 0
    start_bytes: int = 0
    start_hash: int = 0
    end_hash: int = 0  # of the bytes before `offset`, or before `packed_size`; 0 if it is not known
    packed_size: int = 0  # of a file whose offsets do not count its own bytes
    sample: bytes = b""  # of some records: the number, the hash and, in text, the hash of the scores
    copies: tuple[Span, ...] = ()  # records that were read from other files
    copies_end: tuple[int, int] = (0, 0)  # the size at which it was all copies, and the hash of its end
    is_shared: bool = False  # what is added to it may have been read from another file too

    @property
    def unread_bytes(self) -> int:
        if self.is_read:
            return self.unfinished_bytes
        return max(1, self.size - (0 if self.packed_size else self.offset))

    @property
    def unread_records(self) -> int:
        """An estimate, which is 0 only if nothing is unread."""
        is_measured = self.records and not self.packed_size
        return ceil(self.unread_bytes / (self.offset / self.records if is_measured else _BYTES_IN_A_RECORD))

    @property
    def has_unread_content(self) -> bool:
        """A file that was only touched or emptied is to be looked at again, but holds nothing new."""
        return not self.is_read and self.size > (0 if self.packed_size else self.offset)

    @property
    def sampled(self) -> list[tuple[int, int]]:
        return [(number, digest) for number, digest, _ in self._sample_rows()]

    @property
    def sampled_scores(self) -> list[tuple[int, int]]:
        return [(number, scores) for number, _, scores in self._sample_rows() if scores != NO_RECORD]

    @property
    def is_from_format_1(self) -> bool:
        """Then the records that it had read are not sampled."""
        return not self.found_at

    @property
    def is_distinctive(self) -> bool:
        """Whether there is so much of it that an equal file is a copy, whatever its name."""
        if self.is_from_format_1 or self.start_bytes == START_BYTES:
            return self.records > LEAST_EVIDENCE
        return len({digest for _, digest in self.sampled}) >= LEAST_EVIDENCE

    def describes(self, file: BufferedReader) -> bool:
        """Whether a file holds what has been read, and perhaps more."""
        return not self.offset or (
            xxh3_64_intdigest(excerpt(file, 0, self.start_bytes)) == self.start_hash and self.ends_in(file)
        )

    def ends_in(self, file: BufferedReader) -> bool:
        if self.end_hash:
            return self.end_hash == _end_hash(file, self.offset, self.packed_size)
        return not is_appendable(file) or os.fstat(file.fileno()).st_size >= self.offset

    def with_only_copies(self, spans: list[Span], file: BufferedReader) -> Cursor:
        ending = self.size, _end_hash(file, 0, self.size)
        return replace(self, copies=tuple(spans), copies_end=ending, is_shared=True)

    def copies_still_in(self, file: BufferedReader) -> tuple[Span, ...]:
        """Those that were all that it held, if it has since only grown."""
        size, digest = self.copies_end
        return self.copies if size and _end_hash(file, 0, size) == digest else ()

    def as_far_as(self, other: Cursor) -> Cursor:
        """This file's cursor, moved to where that of an equal file stands."""
        return replace(
            self,
            offset=other.offset,
            line=other.line,
            header=other.header,
            header_in_force=other.header_in_force,
            records=other.records,
            start_bytes=other.start_bytes,
            start_hash=other.start_hash,
            end_hash=other.end_hash,
            packed_size=other.packed_size,
            sample=other.sample,
        )

    def after(self, chunk: Chunk, content: Content) -> Cursor | None:
        """None if the file has been cut since: it would be known by hashes of nothing, which any file has."""
        file, offset = content.file, content.offset
        packed_size = 0 if is_appendable(file) else self.size
        start = excerpt(file, 0, START_BYTES if packed_size else min(offset, START_BYTES))
        ending = _ending(file, offset, packed_size)
        is_whole = (len(start), len(ending)) == (min(offset, START_BYTES), min(offset, _END_BYTES))
        if not (packed_size or is_whole):
            return None
        count = record_count(chunk)
        return replace(
            self,
            offset=offset,
            line=content.line,
            header=content.header,
            header_in_force=header_of(chunk, content.wanted) or self.header_in_force,
            records=self.records + count,
            start_bytes=len(start),
            start_hash=xxh3_64_intdigest(start),
            end_hash=xxh3_64_intdigest(ending),
            packed_size=packed_size,
            sample=self._sample_with(chunk, content.wanted, count),
            copies=tuple(span for span in self.copies if span[1] > self.records + count),
        )

    def _sample_with(self, chunk: Chunk, wanted: Wanted, count: int) -> bytes:
        """Records 0, 1, 3, 7, 15 and so on, of which any beginning has some, and the last few."""
        rows, first, end = self._sample_rows(), self.records, self.records + count
        last_few = range(max(first, end - LEAST_EVIDENCE), end)
        early = [(1 << power) - 1 for power in range(first.bit_length(), last_few.start.bit_length())]
        for numbers in early, last_few:
            hashes = sample_hashes(chunk, wanted, [number - first for number in numbers])
            rows += [[at, *each] for at, each in zip(numbers, hashes, strict=True) if each[0] != NO_RECORD]
        kept = [row for row in rows[:-LEAST_EVIDENCE] if row[0] & (row[0] + 1) == 0]
        return np.array(kept + rows[-LEAST_EVIDENCE:], "<u8").tobytes()

    def _sample_rows(self) -> list[list[int]]:
        return np.frombuffer(self.sample, "<u8").reshape(-1, 3).tolist()


def _end_hash(file: BufferedReader, offset: int, packed_size: int) -> int:
    return xxh3_64_intdigest(_ending(file, offset, packed_size))


def _ending(file: BufferedReader, offset: int, packed_size: int) -> bytes:
    end = packed_size or offset
    start = max(0, end - _END_BYTES)
    return os.pread(file.fileno(), end - start, start) if packed_size else excerpt(file, start, end - start)
