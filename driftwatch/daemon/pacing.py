"""Which sources should wait for which, so that a backlog neither fills memory nor outruns its labels."""

import time
from collections.abc import Iterable, Mapping, Sequence
from math import inf

from driftwatch.daemon.feed import Feed
from driftwatch.model import Model

# Of `label_retention`: while both have a backlog, labels are kept this far ahead of their records.
_LEAST_LEAD, _MOST_LEAD = 0.25, 0.5
_MOST_SHARE = 0.05  # of the time, that pacing may take


class Pacer:
    """Pacing visits every unread partition. Among thousands of small files it cannot follow each chunk."""

    def __init__(self) -> None:
        self._rests_until, self._is_stale = 0.0, False

    def note_change(self) -> None:
        self._is_stale = True

    def seconds_until_due(self) -> float:
        return self._rests_until - time.monotonic() if self._is_stale else inf

    def pace_if_due(self, models: Mapping[str, Model], feeds: Sequence[Feed]) -> None:
        if self.seconds_until_due() <= 0:
            started = time.thread_time()
            _pace(models, feeds)
            self._rests_until = time.monotonic() + (time.thread_time() - started) / _MOST_SHARE
            self._is_stale = False


def _pace(models: Mapping[str, Model], feeds: Sequence[Feed]) -> None:
    ahead: set[int] = set()
    awaited: set[int] = set()  # one model may wait for a partition that is ahead for another
    pressed: set[Feed] = set()
    for name, model in models.items():
        own = [feed for feed in feeds if feed.carries(name) and not feed.is_down]
        records = [feed for feed in own if not feed.config.labels]
        labels = [feed for feed in own if feed.config.labels and feed.is_catching_up]
        unread = unread_partitions(name, records)
        slowest, faster, is_pressed = model.engine.pace(unread)
        pressed.update(records if is_pressed else ())
        if labels and any(feed.is_catching_up for feed in records) and model.config.label_retention:
            lead = model.engine.labels.join.labels_ahead / model.config.label_retention
            if lead > _MOST_LEAD:
                slowest, faster = unread - faster, faster | unread_partitions(name, labels)
            elif lead < _LEAST_LEAD:
                slowest, faster = unread_partitions(name, labels), unread
        ahead |= faster
        awaited |= slowest
    for feed in feeds:
        feed.source.is_pressed = feed in pressed
        feed.pause(ahead - awaited)


def unread_partitions(model: str, feeds: Iterable[Feed]) -> frozenset[int]:
    return frozenset().union(*(feed.unread_of(model) for feed in feeds))
