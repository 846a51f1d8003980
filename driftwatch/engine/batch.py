"""Records as arrays: the only form in which the engine sees them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from driftwatch import limits
from driftwatch.arrays import Bools, Floats, Ints, Texts
from driftwatch.posteriors.classes import NO_LABEL as NO_LABEL

WHOLE = ""  # the segment that every record is in
NO_ID = 0
NO_TEXT = b""
NO_VERSION = "(none)"
WILDLY_OFF = 5 * 365 * 86400.0  # seconds: so far from other records is an error, not a gap in the traffic
_ABSENT = (np.nan, NO_LABEL, NO_ID, 0, -1, b"", -1, NO_TEXT)  # in each of a batch's columns


class Batch(Struct, gc=False):
    """A column is None where no record has that field."""

    scores: Floats  # (classes, records): class-major, which makes every product fast
    times: Floats | None = None  # epoch seconds
    labels: Ints | None = None  # class numbers
    ids: Ints | None = None  # 64-bit hashes
    partitions: Ints | None = None  # only where a partition can move to another worker
    offsets: Ints | None = None  # its place in that partition
    versions: NDArray[np.bytes_] | None = None  # of the model that scored it, in UTF-8
    streams: Ints | None = None  # the number of its segment's stream, or -1
    id_texts: Texts | None = None  # only under an audit, whose picks must be named

    def __len__(self) -> int:
        return self.scores.shape[1]

    @property
    def columns(self) -> tuple[Any, ...]:
        return astuple(self)[1:]

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        taken: list[Any] = [None if column is None else column[rows] for column in self.columns]
        if isinstance(rows, np.ndarray) and rows.dtype != bool:
            return type(self)(self.scores.take(rows, axis=1), *taken)  # faster than indexing
        return type(self)(self.scores[:, rows], *taken)


class Segments(Struct):
    """The segment of each record in a batch. The name "" is no segment."""

    names: list[str]  # a name may stand twice, as when 7 and "7" both came
    codes: Ints

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(self.names, self.codes[rows])

    def rows_by_name(self) -> Iterator[tuple[str, Ints]]:
        code_of = {name: code for code, name in enumerate(self.names)}
        codes = self.codes
        if len(code_of) < len(self.names):
            codes = np.array([code_of[name] for name in self.names])[codes]
        return ((self.names[code], rows) for code, rows in groups(codes))


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch in new, contiguous arrays, so that no result depends on how records were cut up."""
    if len(batches) == 1:
        only = batches[0]
        return Batch(only.scores.copy("C"), *[None if each is None else each.copy() for each in only.columns])
    scores = np.empty((len(batches[0].scores), sum(map(len, batches))))
    np.concatenate([batch.scores for batch in batches], axis=1, out=scores)
    by_column = zip(*[batch.columns for batch in batches], strict=True)
    return Batch(scores, *[_joined(batches, *each) for each in zip(by_column, _ABSENT, strict=True)])


def _joined(batches: Sequence[Batch], columns: Sequence[Any], absent: object) -> NDArray[Any] | None:
    present = [column for column in columns if column is not None]
    if not present:
        return None
    if len(present) < len(columns):
        columns = [
            np.full(len(batch), absent, present[0].dtype) if column is None else column
            for batch, column in zip(batches, columns, strict=True)
        ]
    return np.concatenate(columns)


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, ascending, with the rows that have it, in their order."""
    if len(keys):
        order = np.argsort(keys, kind="stable")
        ordered = keys[order]
        edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(keys)]
        for start, end in pairwise(edges):
            yield int(ordered[start]), order[start:end]


def version_column(names: list[str], codes: Ints) -> NDArray[np.bytes_]:
    """Names rather than numbers, so that a batch means the same after any restart or reload."""
    stored = [stored_version(name) for name in names]
    # In whole words, which compare several times as fast as text does.
    return np.array(stored, f"S{-(-max(1, *map(len, stored)) // 8) * 8}").take(codes)


def stored_version(name: str) -> bytes:
    return b"" if name == NO_VERSION else name.encode(errors="replace")[: limits.NAME_LENGTH]


def rows_of_version(versions: NDArray[np.bytes_], stored: bytes) -> Ints:
    if len(stored) > versions.itemsize:
        return np.arange(0)
    wanted = np.frombuffer(stored.ljust(versions.itemsize, b"\0"), np.uint64)
    words = versions.view(np.uint64)
    is_same = words[:: len(wanted)] == wanted[0]
    for at in range(1, len(wanted)):
        is_same &= words[at :: len(wanted)] == wanted[at]
    return np.flatnonzero(is_same)


def rows_by_version(versions: NDArray[np.bytes_]) -> dict[str, Ints]:
    names = np.unique(versions)
    return {version_name(names[code]): rows for code, rows in groups(names.searchsorted(versions))}


def version_name(stored: bytes) -> str:
    return stored.decode(errors="replace") or NO_VERSION


def top_class(scores: Floats) -> tuple[Ints, Floats]:
    """Each record's most likely class, the first of equals, and its score. argmax is slower on this axis."""
    confidence = scores.max(axis=0)
    countdown = np.arange(len(scores), 0, -1, dtype=np.int16)[:, None]
    return np.subtract(
        len(scores), ((scores == confidence) * countdown).max(axis=0), dtype=np.intp
    ), confidence


def harden(scores: Floats) -> Floats:
    """All of each record's probability on its top class."""
    return (top_class(scores)[0] == np.arange(len(scores))[:, None]).astype(np.float64)


def time_range(times: Floats | None) -> tuple[float, float] | None:
    """The first and last time among the records, wild ones aside."""
    if times is None:
        return None
    first, last = float(np.fmin.reduce(times)), float(np.fmax.reduce(times))
    if last - first > WILDLY_OFF:
        low, high = np.nanquantile(times, [0.25, 0.75], method="nearest")
        margin = WILDLY_OFF + 3 * (high - low)
        times = times[(times >= low - margin) & (times <= high + margin)]
        first, last = float(times.min()), float(times.max())
    return None if first != first else (first, last)
