"""A running source: its thread, its position, and how far its partitions have come in event time."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from threading import Event, Semaphore, Thread

import numpy as np

from driftwatch.config.daemon import SourceConfig
from driftwatch.engine.batch import Batch, groups
from driftwatch.sources.source import Handover, Position, Records, Source, Status

log = logging.getLogger(__name__)
_CHUNKS_AHEAD = 2  # of the daemon's loop; this is what bounds memory under overload


@dataclass
class Delivery:
    feed: "Feed"
    item: Records | Status | Handover


class Feed:
    def __init__(self, name: str, config: SourceConfig, source: Source, position: Position) -> None:
        self.name, self.config, self.source = name, config, source
        self.position = dict(position)
        self.revision = 0
        self.status = Status("not connected yet", behind=True)
        self.lost = 0
        self.room = Semaphore(_CHUNKS_AHEAD)
        self.stopping = Event()
        self.thread: Thread | None = None
        self._partition_times: dict[int, float] = {}
        self._newest = self._idle_until = -inf

    def start(self, deliver: Callable[[Delivery], None]) -> None:
        def emit(item: Records | Status | Handover) -> None:
            self.room.acquire()
            deliver(Delivery(self, item))

        self.thread = Thread(target=self._read, args=[emit], name=self.name, daemon=True)
        self.thread.start()

    def _read(self, emit: Callable[[Status], None]) -> None:
        while not self.stopping.is_set():
            try:
                self.source.read(emit, self.stopping)  # type: ignore[arg-type]
            except Exception as error:  # whatever it is, the other sources and the scrapes go on
                emit(Status(str(error).encode(errors="replace").decode() or type(error).__name__))
                self.stopping.wait(1)

    @property
    def is_running(self) -> bool:
        return self.thread is not None and self.thread.is_alive() and self.source.can_be_interrupted

    def move(self, moved: Position) -> None:
        for key, value in moved.items():
            if value is None:
                self.position.pop(key, None)
            else:
                self.position[key] = value
        self.revision += bool(moved)

    def set_status(self, status: Status) -> None:
        if bool(status.error) != bool(self.status.error) or self.status.error == "not connected yet":
            if status.error:
                log.warning("source is down", extra={"source": self.name, "cause": status.error})
            else:
                log.info("source is up", extra={"source": self.name})
        self.status = status
        # Whatever an idle partition delivers from now on was written after all that has been read so far.
        self._idle_until = self._newest
        self._partition_times = {
            partition: time for partition, time in self._partition_times.items() if partition in status.unread
        }

    def note_times(self, batch: Batch, partition: int) -> None:
        if batch.times is None or not len(batch):
            return
        for each, rows in (
            [(partition, slice(None))] if batch.partitions is None else groups(batch.partitions)
        ):
            latest = float(np.median(batch.times[rows][-5:]))
            self._partition_times[each] = latest
            self._newest = max(self._newest, latest)

    def hold(self, only_source: bool) -> float:
        """The oldest event time that this source may still deliver, going by its partitions."""
        if self.status.partitions <= 1:
            if only_source or not self.status.behind:
                return inf
            return self._newest
        unread = (self._partition_times.get(partition, -inf) for partition in self.status.unread)
        return (
            min([self._idle_until, *unread])
            if len(self.status.unread) < self.status.partitions
            else min(unread)
        )
