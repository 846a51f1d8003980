"""The questions that a worker asks of the cluster."""

import re
import time
from math import inf
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AclOperation, AdminClient, OffsetSpec

Partition = tuple[str, int]
_TIMEOUT = 3
_MATCH_EVERY = 5.0  # seconds; a large cluster's whole list of topics is costly
_NO_ID = "A" * 22  # what brokers before Kafka 2.8 give


class Topic(NamedTuple):
    id: str  # a topic that is deleted and made again has a new one. Empty if the broker gives none
    partitions: int


class Topics(NamedTuple):
    readable: dict[str, Topic]
    problem: str | None  # why the others cannot be read

    @property
    def partitions(self) -> set[Partition]:
        return {(name, number) for name, topic in self.readable.items() for number in range(topic.partitions)}


class Cluster:
    def __init__(self, settings: dict[str, Any], names: list[str], pattern: re.Pattern[str] | None) -> None:
        """The topics are given by their names, or by a pattern."""
        self._settings, self._names, self._pattern = settings, names, pattern
        self._matched_at = -inf
        self._client: AdminClient | None = None

    @property
    def _admin(self) -> AdminClient:
        """A connection of its own: on the consumer's, a question would wait behind each fetch."""
        if self._client is None:
            self._client = AdminClient(self._settings)
        return self._client

    def disconnect(self) -> None:
        """After a failure, a client may go on asking brokers that have left, or leaders that have changed."""
        self._client = None

    def topics(self) -> Topics:
        """Raises KafkaException if the cluster does not answer."""
        if self._pattern and (not self._names or time.monotonic() - self._matched_at >= _MATCH_EVERY):
            self._names = sorted(
                filter(self._pattern.match, self._admin.list_topics(timeout=_TIMEOUT).topics)
            )
            self._matched_at = time.monotonic()
        if self._pattern and not self._names:
            return Topics({}, f"there is no topic {self._pattern.pattern} yet, or none that may be read")
        answers = self._admin.describe_topics(
            TopicCollection(self._names), include_authorized_operations=True, request_timeout=_TIMEOUT
        )
        readable, problems = {}, []
        for name, answer in answers.items():
            found = self._topic(name, answer)
            if isinstance(found, Topic):
                readable[name] = found
            else:
                problems.append(found)
        return Topics(readable, "; ".join(problems[:3]) or None)

    def _topic(self, name: str, answer: Any) -> Topic | str:
        """The topic, or why it cannot be read."""
        denied = f"not authorized to read the topic {name}"
        try:
            description = answer.result()
        except KafkaException as error:
            causes = {
                KafkaError.UNKNOWN_TOPIC_OR_PART: f"there is no topic {name} yet",
                KafkaError.TOPIC_AUTHORIZATION_FAILED: denied,
                KafkaError.TOPIC_EXCEPTION: f"{name!r} is not a valid name for a topic",
            }
            if error.args[0].code() not in causes:
                raise
            self._matched_at = -inf
            return causes[error.args[0].code()]
        allowed = description.authorized_operations or ()  # not every broker lists them
        if AclOperation.DESCRIBE in allowed and AclOperation.READ not in allowed:
            return denied
        return Topic(str(description.topic_id).replace(_NO_ID, ""), len(description.partitions))

    def offsets(self, partitions: list[Partition], *, earliest: bool) -> dict[Partition, int]:
        if not partitions:
            return {}
        spec = OffsetSpec.earliest() if earliest else OffsetSpec.latest()
        asked = self._admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=_TIMEOUT,
        )
        return {(each.topic, each.partition): answer.result().offset for each, answer in asked.items()}

    def members(self, group: str) -> list[str]:
        """Empty if the cluster cannot say."""
        try:
            asked = self._admin.describe_consumer_groups([group], request_timeout=_TIMEOUT)
            return [member.member_id for member in asked[group].result().members]
        except KafkaException:
            return []
