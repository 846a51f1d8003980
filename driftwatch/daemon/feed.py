"""A running source: its thread, its position, and which of its partitions have unread records."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from threading import Event, Semaphore, Thread

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.config.sources import SourceConfig
from driftwatch.formats.chunks import Messages
from driftwatch.sources.source import (
    NOT_CONNECTED,
    Item,
    Position,
    Records,
    Source,
    Status,
    partition_number,
)

log = logging.getLogger(__name__)
_CHUNKS_AHEAD = 2  # of the daemon's loop; this is what bounds memory under overload


@dataclass
class Delivery:
    feed: Feed
    item: Item


class Feed:
    def __init__(self, name: str, config: SourceConfig, source: Source, position: Position) -> None:
        self.name, self.config, self.source = name, config, source
        self.position = dict(position)
        self.unsaved: Position = {}  # the entries that have moved; None for one that is gone
        self.status = NOT_CONNECTED
        self.lost = 0
        self.room = Semaphore(_CHUNKS_AHEAD)
        self.stopping = Event()
        self.thread: Thread | None = None
        # A source with one partition calls it 0, and so might another source.
        self._sole_partition = partition_number(config.identity)
        self._unread = frozenset([self._sole_partition])
        self._lacking: defaultdict[str, set[int]] = defaultdict(set)  # by model: partitions that hold others'
        self._paused: frozenset[int] = frozenset()

    def start(self, deliver: Callable[[Delivery], None], *, in_turns: bool) -> None:
        def emit(item: Item) -> None:
            while isinstance(item, Records) and self._sole_partition in self._paused:
                if self.stopping.wait(0.01):
                    break
            self.room.acquire()
            deliver(Delivery(self, item))

        self.source.in_turns = in_turns
        self.thread = Thread(target=self._read, args=[emit], name=self.name, daemon=True)
        self.thread.start()

    def _read(self, emit: Callable[[Status], None]) -> None:
        while not self.stopping.is_set():
            try:
                self.source.read(emit, self.stopping)  # type: ignore[arg-type]
            except Exception as error:  # whatever it is, the other sources and the scrapes go on
                cause = str(error).encode(errors="replace").decode() or type(error).__name__
                emit(Status(cause, unread=self.source.unread_while_down()))
                self.stopping.wait(1)

    @property
    def is_running(self) -> bool:
        return self.thread is not None and self.thread.is_alive() and self.source.can_be_interrupted

    @property
    def is_catching_up(self) -> bool:
        """Whether it is worth waiting for. One that is down is not, since that may never end."""
        return self.status.behind and not self.is_down

    @property
    def is_down(self) -> bool:
        return bool(self.status.error) and self.status is not NOT_CONNECTED

    def carries(self, model: str) -> bool:
        return self.config.carries(model)

    def move(self, moved: Position) -> None:
        for key, value in moved.items():
            if value is None:
                self.position.pop(key, None)
            else:
                self.position[key] = value
        self.unsaved |= moved

    def set_status(self, status: Status) -> None:
        is_change = bool(status.error) != bool(self.status.error) or self.status is NOT_CONNECTED
        if is_change and status is not NOT_CONNECTED:
            if status.error:
                log.warning("source is down", extra={"source": self.name, "cause": status.error})
            else:
                log.info("source is up", extra={"source": self.name})
        self.status = status
        unread = status.unread or ([0] if status.behind else [])
        self._unread = frozenset(number or self._sole_partition for number in unread)
        for lacking in self._lacking.values():
            lacking &= self._unread

    def unread_of(self, model: str) -> frozenset[int]:
        """The partitions in which records of this model may be waiting."""
        lacking = self._lacking.get(model)
        return self._unread - lacking if lacking else self._unread

    def partitions_of(self, item: Records) -> Ints | int:
        """Of each message, or of all."""
        if isinstance(item.chunk, Messages) and item.chunk.partitions is not None:
            return item.chunk.partitions
        return item.partition or self._sole_partition

    def note_carried(self, partitions: Ints | int, origins: Mapping[str, Ints]) -> None:
        """Take in which of a chunk's messages each model had, so that none waits for another's partition."""
        for model, own in origins.items():
            if isinstance(partitions, int):
                every, carrying = {partitions}, {partitions} if len(own) else set()
            else:
                every, carrying = (set(np.unique(each).tolist()) for each in (partitions, partitions[own]))
            self._lacking[model] = (self._lacking[model] | every) - carrying

    def pause(self, partitions: Set[int]) -> None:
        if (paused := self._unread & partitions) != self._paused:
            self._paused = paused
            self.source.pause(paused - {self._sole_partition})
