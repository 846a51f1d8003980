"""Playing a stream's own labels back as if they came late."""

from collections import defaultdict, deque

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.engine.batch import NO_LABEL
from driftwatch.engine.labels.vetting import NEIGHBOURS
from driftwatch.engine.labels.window import LabelledWindow, Labels


class DelayedLabels:
    def __init__(self, delay: int) -> None:
        self.delay = delay
        self._waiting: defaultdict[str, deque[LabelledWindow | None]] = defaultdict(deque)

    def after_window(self, segment: str, labelled: LabelledWindow | None) -> LabelledWindow | None:
        """The segment's window of `delay` windows ago, if it had labels."""
        waiting = self._waiting[segment]
        waiting.append(labelled)
        return waiting.popleft() if len(waiting) > self.delay else None


def reveal(window: LabelledWindow, labels: Ints, top: Ints) -> LabelledWindow | None:
    """Give a window its records' own labels: only those of its picks, if it has any."""
    labels = labels[window.picks.rows] if window.picks else labels
    given = np.flatnonzero(labels != NO_LABEL)
    if window.picks:
        window.answer_picks(given, labels[given])
    else:
        window.count(Labels(labels[given], top[given]))
    window.expires = window.reading.window + 2 * NEIGHBOURS  # here the clock counts windows, not records
    return window if window.labels else None
