"""What the client returns, as chunks of bounded size, with no Python for each message."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from confluent_kafka import Message

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.formats.chunks import Messages, Schemas
from driftwatch.limits import CHUNK_BYTES
from driftwatch.sources.kafka.cluster import Partition
from driftwatch.sources.kafka.position import name_of
from driftwatch.sources.source import Records

_PART_BYTES = 4 * CHUNK_BYTES  # only a sudden rise in the size of messages makes a batch so large
_YEAR_9999 = 253e12  # in milliseconds


def partition_of(message: Message) -> Partition:
    return str(message.topic()), int(message.partition() or 0)


def in_parts(messages: list[Message]) -> Iterator[tuple[list[Message], int]]:
    """Runs of messages, each with its size in bytes."""
    sizes = np.fromiter(map(len, messages), np.int64, len(messages))
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _PART_BYTES)) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(messages)]):
        yield messages[start:stop], int(sizes[start:stop].sum())


def take_new(
    messages: list[Message], owned: dict[Partition, int], number: Callable[[Partition], int], schemas: Schemas
) -> Records:
    """Those that `owned` has yet to read. It is moved past them."""
    numbers = _partition_numbers(messages, number)
    offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
    is_new, moved = np.zeros(len(messages), bool), {}
    for _, rows in groups(numbers):
        # A rebalance inside one `consume` may leave messages that are no longer ours, or repeat some.
        if (partition := partition_of(messages[rows[0]])) in owned:
            highest = np.maximum.accumulate(np.append(owned[partition] - 1, offsets[rows]))
            is_new[rows] = offsets[rows] > highest[:-1]
            moved[name_of(partition)] = owned[partition] = int(highest[-1]) + 1
    if not is_new.all():
        messages = [messages[at] for at in np.flatnonzero(is_new)]
    return Records(_chunk(messages, numbers[is_new], offsets[is_new], schemas) if messages else None, moved)


def _partition_numbers(messages: list[Message], number: Callable[[Partition], int]) -> Ints:
    within_topic = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
    topics = list(map(Message.topic, messages))
    firsts = {topic: number((str(topic), 0)) for topic in set(topics)}
    if len(firsts) == 1:
        return within_topic + firsts[topics[0]]
    return within_topic + np.fromiter(map(firsts.__getitem__, topics), np.int64, len(topics))


def _chunk(messages: list[Message], numbers: Ints, offsets: Ints, schemas: Schemas) -> Messages:
    def place(at: int) -> str:
        return f"{messages[at].topic()}, partition {messages[at].partition()}, offset {offsets[at]}"

    def headers(at: int) -> dict[str, str]:
        pairs: Any = messages[at].headers() or ()
        return {name.lower(): value.decode(errors="replace") for name, value in pairs if value}

    def times() -> Floats:
        milliseconds = np.array([message.timestamp()[1] for message in messages], np.float64)
        return np.where((milliseconds > 0) & (milliseconds < _YEAR_9999), milliseconds / 1000, np.nan)

    return Messages(list(map(Message.value, messages)), place, headers, times, numbers, offsets, schemas)
