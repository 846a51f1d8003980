"""Kafka topics, read alone or shared between workers by a consumer group. docs/kafka.md has the guarantee."""

from driftwatch.config.sources import KafkaConfig
from driftwatch.sources.kafka.alone import LoneReader
from driftwatch.sources.kafka.group import GroupMember
from driftwatch.sources.source import Position, Source


def kafka_source(config: KafkaConfig, position: Position, state_id: str) -> Source:
    return GroupMember(config, position, state_id) if config.group else LoneReader(config, position)
