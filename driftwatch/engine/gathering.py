"""Small batches joined into a large one, since windows that close in one call are read together."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from driftwatch.engine.batch import WHOLE, Batch, Segments, concatenate

type Records = tuple[Batch, Segments | None]
_ENOUGH_SCORES = 250_000  # a larger batch is no cheaper for each record
_LEAST_WIDTH = 8  # a record's time, id and other columns take room too


class Gathering:
    def __init__(self) -> None:
        self._parts: list[Records] = []
        self._scores = 0

    def __bool__(self) -> bool:
        return bool(self._parts)

    @property
    def is_enough(self) -> bool:
        return self._scores >= _ENOUGH_SCORES

    def add(self, batch: Batch, segments: Segments | None) -> None:
        if len(batch):
            self._parts.append((batch, segments))
            self._scores += len(batch) * max(len(batch.scores), _LEAST_WIDTH)

    def take(self) -> Records:
        parts, self._parts, self._scores = self._parts, [], 0
        return parts[0] if len(parts) == 1 else joined(parts)


def gathered(given: Iterable[Records]) -> Iterator[Records]:
    gathering = Gathering()
    for records in given:
        gathering.add(*records)
        if gathering.is_enough:
            yield gathering.take()
    if gathering:
        yield gathering.take()


def joined(parts: Sequence[Records]) -> Records:
    return concatenate([batch for batch, _ in parts]), joined_segments(parts)


def joined_segments(parts: Sequence[Records]) -> Segments | None:
    """With only the names that are in use."""
    if all(segments is None for _, segments in parts):
        return None
    code_of: dict[str, int] = {}
    codes = []
    for batch, segments in parts:
        own = segments or Segments([WHOLE], np.zeros(len(batch), np.intp))
        used = np.flatnonzero(np.bincount(own.codes, minlength=len(own.names))).tolist()
        recoded = np.zeros(len(own.names), np.int32)
        recoded[used] = [code_of.setdefault(own.names[code], len(code_of)) for code in used]
        codes.append(recoded[own.codes])
    return Segments(list(code_of), np.concatenate(codes))
