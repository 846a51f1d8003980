"""Playing a stream's own labels back as if they came late."""

from collections import defaultdict, deque

from driftwatch.engine.labels.window import LabelledWindow


class DelayedLabels:
    def __init__(self, delay: int) -> None:
        self.delay = delay
        self._waiting: defaultdict[str, deque[LabelledWindow | None]] = defaultdict(deque)

    def after_window(self, segment: str, labelled: LabelledWindow | None) -> LabelledWindow | None:
        """The segment's window of `delay` windows ago, if it had labels."""
        waiting = self._waiting[segment]
        waiting.append(labelled)
        return waiting.popleft() if len(waiting) > self.delay else None
