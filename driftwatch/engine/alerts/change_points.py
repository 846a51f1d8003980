"""Change points in a signal, by river's ADWIN.

This calls its compiled core, since to import `river.drift` takes 45 MB and a second.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct, field
lazy from river._river_rust.drift import AdaptiveWindowing

from driftwatch.arrays import Floats

_REMEMBERED = 256


class ChangeHistory(Struct):
    """Enough to rebuild a detector, whose own state is private to river."""

    blocks: list[float] = []  # since the last change
    total: float = 0.0  # of the block that is filling
    count: int = 0


class ChangeHistories(Struct):
    confidence: ChangeHistory = field(default_factory=ChangeHistory)
    errors: ChangeHistory = field(default_factory=ChangeHistory)


class ChangeDetector:
    def __init__(self, history: ChangeHistory, spread: float, block: int) -> None:
        self.history, self.block = history, block
        # ADWIN is fed means of blocks, since it takes one value at a time. Its bound has a term that
        # ignores the variance, so they are scaled to the unit variance at which that term is small.
        self.scale = 1 / (max(spread, 0.01) * block**0.5)
        self.changes = 0

    @cached_property
    def adwin(self) -> AdaptiveWindowing:
        adwin = AdaptiveWindowing(clock=4)
        for value in self.history.blocks:
            adwin.update(value)
        return adwin

    def add(self, values: Floats) -> None:
        history = self.history
        sums = np.cumsum(values) + history.total
        ends = sums[self.block - history.count - 1 :: self.block].tolist()
        before = 0.0
        for end in ends:
            value, before = (end - before) * self.scale, end
            if self.adwin.update(value):
                self.changes += 1
                history.blocks.clear()
                del self.adwin
            else:
                history.blocks.append(value)
        del history.blocks[:-_REMEMBERED]
        history.total, history.count = float(sums[-1]) - before, (history.count + len(values)) % self.block
