"""What other threads hand to the daemon's, taken in groups."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from driftwatch.daemon.feed import Delivery
from driftwatch.web.posts import Accept, Post

Event = Delivery | Post | Accept | None
_LONGEST_WAIT = 0.005  # seconds, for posts that may share a write to disk


class Events:
    """A write to disk costs about as much for one post as for many, so senders are kept in step.

    Those that were just answered usually post again at once. They are waited for, for as long as their
    last write took at most. A lone sender never waits.
    """

    def __init__(self) -> None:
        self._queue: SimpleQueue[Event] = SimpleQueue()
        self.put = self._queue.put  # safe in a signal handler
        self._expected, self._until = 0, 0.0

    def take(self, timeout: float) -> list[Event]:
        """All that have come, after waiting so long for the first."""
        events = []
        with suppress(Empty):
            events.append(self._queue.get(timeout=max(0, timeout)))
            events += [self._queue.get_nowait() for _ in range(self._queue.qsize())]
            while isinstance(events[-1], Post) and len(events) < self._expected:
                events.append(self._queue.get(timeout=max(0, self._until - time.monotonic())))
        return events

    @contextmanager
    def answering(self, posts: int) -> Iterator[None]:
        started = time.monotonic()
        yield
        now = time.monotonic()
        self._expected, self._until = posts + self._queue.qsize(), now + min(now - started, _LONGEST_WAIT)
