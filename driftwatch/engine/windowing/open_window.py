"""The records of a window that has not closed yet."""

from collections.abc import Collection

import numpy as np

from driftwatch.engine.batch import Batch, concatenate

_MOST_PIECES = 64
_SMALL = 4096  # scores. A piece below this costs more to keep apart than to copy again.


class OpenWindow:
    def __init__(self, opened: float) -> None:
        self.opened = opened  # running time
        self.size = 0
        self._pieces: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self._pieces.append(batch)
        self.size += len(batch)
        if len(self._pieces) > _MOST_PIECES:
            self.pieces()

    def pieces(self) -> list[Batch]:
        """The records in a few pieces, each larger than all after it.

        So the large ones seldom change, and neither filling nor saving a window takes quadratic time.
        """
        left = self.size
        for number, piece in enumerate(self._pieces[:-1]):
            left -= len(piece)
            if len(piece) <= left or piece.scores.size < _SMALL:
                self._pieces[number:] = [concatenate(self._pieces[number:])]
                break
        return self._pieces

    def has_partition_in(self, partitions: Collection[int]) -> bool:
        held = (piece.partitions for piece in self._pieces if piece.partitions is not None)
        return any(np.isin(each, list(partitions)).any() for each in held)

    def records(self) -> Batch:
        if len(self._pieces) > 1:
            self._pieces = [concatenate(self._pieces)]
        return self._pieces[0]
