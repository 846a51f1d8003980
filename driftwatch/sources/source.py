"""What every source is, and what it tells the daemon."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal

from xxhash import xxh3_64_intdigest

from driftwatch.formats.chunks import Chunk

Position = dict[str, Any]  # by file or partition; plain values, saved with the engine's state


def partition_number(name: str) -> int:
    """A partition is one of a source's files or Kafka partitions. Each is read at its own speed."""
    return xxh3_64_intdigest(name.encode()) >> 1


@dataclass
class Records:
    chunk: Chunk | None
    moved: Position = field(default_factory=dict)  # entries that change with it; None removes one
    partition: int = 0  # unless the chunk names one for each message
    lost: int = 0  # records that were deleted before they could be read


@dataclass
class Preview:
    """A partition's next records, which will come again. They only show where it stands in time."""

    chunk: Chunk
    partition: int
    tell: Callable[[float], None]  # the source their earliest time, from the daemon's thread


@dataclass(frozen=True)
class Status:
    error: str | None = None  # None while the source is up
    lag: int | None = None  # records
    behind: bool = False  # working through a backlog
    unread: frozenset[int] = frozenset()  # all others had been read to their end when this was sent


NOT_CONNECTED = Status("not connected yet", behind=True)  # not up, but worth waiting for


@dataclass
class Handover:
    """Partitions change hands. The source waits for `saved`, which says whether the outcome is on disk."""

    how: Literal["report", "abandon", "keep"]  # what becomes of their records in open windows
    partitions: list[int]
    moved: Position
    saved: Future[bool] = field(default_factory=Future)


type Item = Records | Preview | Status | Handover
Emit = Callable[[Item], None]


class Source(ABC):
    can_be_interrupted = True
    in_turns = False  # time windows need all partitions side by side; others need files one after another
    is_pressed = False  # set from the daemon's thread: time windows that wait for it near their limit

    @abstractmethod
    def read(self, emit: Emit, stop: Event) -> None:
        """Runs in a thread of its own until `stop` is set. After an error it is called again."""

    def unread_while_down(self) -> frozenset[int]:
        """The partitions in which records may be gathering while `read` fails."""
        return frozenset()

    def checkpointed(self, position: Position, oldest_open: Callable[[], Mapping[int, int]]) -> None:  # noqa: B027
        """Called from the daemon's thread once `position` is on disk."""

    def pause(self, partitions: frozenset[int]) -> None:  # noqa: B027
        """Read none of these until a later call leaves them out: they are too far ahead in event time.

        Called from the daemon's thread. A paused partition with records waiting is still `unread`.
        """
