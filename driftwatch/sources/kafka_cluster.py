"""Kafka's client settings, and the questions that a worker asks of the cluster."""

import re
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from driftwatch.config.sources import KafkaConfig
from driftwatch.errors import InputError

_TIMEOUT = 3
_DEFAULTS = {
    "client.id": "driftwatch",
    "enable.metrics.push": "false",
    "log_level": "0",  # errors come through the error callback instead
    "session.timeout.ms": "10000",
    "fetch.queue.backoff.ms": "10",
    "queued.max.messages.kbytes": "4096",
    "fetch.max.bytes": "4194304",
    "topic.metadata.refresh.interval.ms": "15000",
    "reconnect.backoff.max.ms": "2000",
}
# The guarantee rests on these.
_FIXED = {
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "false",
    "auto.offset.reset": "error",  # any other value skips lost offsets silently
    "partition.assignment.strategy": "cooperative-sticky",
}

Partition = tuple[str, int]


class Cluster:
    def __init__(self, config: KafkaConfig, group: str) -> None:
        servers, _, topics = config.url.removeprefix("kafka://").partition("/")
        self.topics = [topics] if topics.startswith("^") else topics.split(",")
        self.group = group
        given = {key: value.get_secret_value() for key, value in config.kafka.items()}
        for key in given.keys() & {*_FIXED, "group.id"}:
            raise InputError(f"the Kafka setting {key} is driftwatch's own")
        settings = _DEFAULTS | given | _FIXED
        try:  # with no servers, this only checks the settings
            Consumer(settings | {"group.id": group, "bootstrap.servers": ""}).close()
            re.compile(self.topics[0])
        except KafkaException as error:
            raise InputError(f"Kafka settings: {error.args[0].str()}") from None
        except re.error as error:
            raise InputError(f"the topic pattern is not valid: {error}") from None
        self.settings: dict[str, Any] = settings | {"bootstrap.servers": servers}
        self._admin: AdminClient | None = None

    @property
    def admin(self) -> AdminClient:
        """A connection of its own: on the consumer's, a question would wait behind each fetch."""
        if self._admin is None:
            self._admin = AdminClient(self.settings)
        return self._admin

    def offsets(self, partitions: list[Partition], *, earliest: bool) -> dict[Partition, int]:
        if not partitions:
            return {}
        spec = OffsetSpec.earliest() if earliest else OffsetSpec.latest()
        asked = self.admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=_TIMEOUT,
        )
        return {(each.topic, each.partition): answer.result().offset for each, answer in asked.items()}

    def missing_topic(self) -> str | None:
        existing = self.admin.list_topics(timeout=_TIMEOUT).topics
        for topic in self.topics:
            if not any(
                re.match(topic, name) if topic.startswith("^") else name == topic for name in existing
            ):
                return topic
        return None

    def has_other_members(self) -> bool:
        """False if the cluster cannot say: keeping open windows may repeat records, but loses none."""
        try:
            asked = self.admin.describe_consumer_groups([self.group], request_timeout=_TIMEOUT)
            return len(asked[self.group].result().members) > 1
        except KafkaException:
            return False
