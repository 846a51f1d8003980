"""A Kafka source's saved position: `TOPIC/N` holds the next offset to read, and `TOPIC` the topic's id.

No topic has a slash in its name. Format 1 has the offsets alone.
"""

from collections.abc import Mapping

from driftwatch.sources.kafka.cluster import Partition
from driftwatch.sources.source import Position


def name_of(partition: Partition) -> str:
    return f"{partition[0]}/{partition[1]}"


def as_position(offsets: Mapping[Partition, int | None]) -> Position:
    return {name_of(partition): offset for partition, offset in offsets.items()}


def offsets_in(position: Position) -> dict[Partition, int]:
    split = ((key.partition("/"), offset) for key, offset in position.items())
    return {(topic, int(number)): offset for (topic, _, number), offset in split if number}


def read_further(former: Position, own: Position) -> Position:
    """The partitions that another source has read further, in topics that have not been made anew."""
    ids, own_ids, own_offsets = topic_ids_in(former), topic_ids_in(own), offsets_in(own)
    further = {
        each: offset
        for each, offset in offsets_in(former).items()
        if offset > own_offsets.get(each, -1) and own_ids.get(each[0]) in (None, ids.get(each[0]))
    }
    return as_position(further) | {topic: ids[topic] for topic, _ in further if topic in ids}


def topic_ids_in(position: Position) -> dict[str, str]:
    return {key: value for key, value in position.items() if "/" not in key}
