"""One stream's windows that wait for labels, and those that it learns from."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Ints
from driftwatch.engine.labels.correction import Correction
from driftwatch.engine.labels.window import LabelledWindow, remember

_MOST_AWAITING = 2048  # windows


class LabelMemory(Struct, dict=True):
    awaiting: dict[int, LabelledWindow] = {}  # by window
    learnt: dict[int, LabelledWindow] = {}  # the latest windows that late labels nearly covered

    @cached_property
    def correction(self) -> Correction:
        return Correction(list(self.learnt.values()))

    def await_labels(self, window: LabelledWindow, records_so_far: int) -> None:
        awaiting = self.awaiting
        awaiting[window.window] = window
        while len(awaiting) > _MOST_AWAITING or next(iter(awaiting.values())).expires <= records_so_far:
            del awaiting[next(iter(awaiting))]

    def count(self, number: int, labels: Ints) -> LabelledWindow | None:
        """Add labels to the window with this number, unless it is forgotten."""
        if (window := self.awaiting.get(number)) is None:
            return None
        window.counts = window.counts + np.bincount(labels, minlength=len(window.counts))
        if window.counts.sum() >= window.records:
            del self.awaiting[number]
        return window

    def learn(self, window: LabelledWindow) -> None:
        remember(self.learnt, window.window, window)
        self.__dict__.pop("correction", None)
