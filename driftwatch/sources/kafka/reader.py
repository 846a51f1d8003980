"""Reading the partitions that are ours. Which those are is for alone.py and group.py to say."""

import logging
import time
from abc import abstractmethod
from contextlib import suppress
from math import inf
from threading import Event

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftwatch.config.sources import KafkaConfig
from driftwatch.formats.chunks import Schemas
from driftwatch.sources.batch_size import BatchSize
from driftwatch.sources.kafka.cluster import Cluster, Partition, Topics
from driftwatch.sources.kafka.messages import in_parts, partition_of, take_new
from driftwatch.sources.kafka.position import as_position, name_of, offsets_in, topic_ids_in
from driftwatch.sources.kafka.progress import Progress
from driftwatch.sources.kafka.registry import Registry
from driftwatch.sources.kafka.settings import NO_MSK_IAM, client_settings
from driftwatch.sources.source import Emit, Position, Records, Source, Status, partition_number

log = logging.getLogger(__name__)
_SURVEY_EVERY = 1.0
# The client would read a topic that was made anew from the old one's offset. It first backs off for half a
# second (fetch.error.backoff.ms), so messages are known to be the old topic's for this long after a look.
_TOPIC_IDS_HOLD = 0.4


class Reader(Source):
    def __init__(self, config: KafkaConfig, position: Position) -> None:
        self.identity = config.identity
        self.settings = client_settings(config)
        self.cluster = Cluster(self.settings, config.topic_names, config.topic_pattern)
        self.registry = Registry(config) if config.schema_registry else None
        self.owned: dict[Partition, int] = {}  # with the next offset to read
        self.suspended = offsets_in(position)  # ours before a restart or an outage, and perhaps again
        self.topic_ids = topic_ids_in(position)  # of the topics that these offsets belong to
        self.topics = Topics({}, None)
        self._made_anew: set[str] = set()
        self._to_pause: frozenset[int] = frozenset()

    @abstractmethod
    def follow_topics(self) -> None:
        """See to it that our part of `topics` comes to be owned, through `start_reading`."""

    @abstractmethod
    def why_not_reading(self) -> Status | None:
        """None once it is settled which partitions are ours."""

    @abstractmethod
    def on_client_error(self, error: KafkaError) -> None:
        """An error that belongs to no partition."""

    def between_batches(self) -> None:
        pass

    def before_closing(self) -> None:
        self.suspend()

    def pause(self, partitions: frozenset[int]) -> None:
        self._to_pause = partitions

    def unread_while_down(self) -> frozenset[int]:
        return frozenset(map(self.number, self.suspended))

    def number(self, partition: Partition) -> int:
        return partition_number(f"{self.identity} {partition[0]}") // 2 + partition[1]

    def read(self, emit: Emit, stop: Event) -> None:
        self.emit = emit
        while not stop.is_set():
            self.consumer = Consumer(self.settings | {"error_cb": self._on_connection_error})
            try:
                self._read_while_client_serves(stop)
                self.before_closing()
            except KafkaException as error:
                self.suspend()
                raise OSError(error.args[0].str()) from None
            except BaseException:
                self.suspend()
                raise
            finally:
                self.consumer.close()
                self.cluster.disconnect()

    def _read_while_client_serves(self, stop: Event) -> None:
        self.followed: set[str] = set()  # the topics that this client has heard of
        self._paused: set[Partition] = set()
        self._progress, self._batch = Progress(), BatchSize()
        self._connection_error: str | None = None
        self._is_client_misled = False
        self._looked_at = surveyed_at = -inf
        while not (stop.is_set() or self._is_client_misled):
            if time.monotonic() - surveyed_at >= _SURVEY_EVERY:
                self.emit(self._survey())
                surveyed_at = time.monotonic()
            self._apply_pauses()
            self._deliver(self.consumer.consume(self._batch.count, 0.1), stop)
            self.between_batches()

    def start_reading(self, starts: dict[Partition, int | None]) -> None:
        """From the given offsets, or from the beginning where there is none."""
        # What a topic that was made anew has already discarded is a loss, which starting at 0 brings out.
        unknown = [each for each, start in starts.items() if start is None and each[0] not in self._made_anew]
        offsets = {each: start or 0 for each, start in starts.items()}
        offsets |= self.cluster.offsets(unknown, earliest=True)
        self.owned |= offsets
        self.emit(self._all_unread(self.topics.problem))  # time windows wait for them from now on
        self.emit(Records(None, as_position(offsets)))
        self.consumer.incremental_assign([TopicPartition(*each, start) for each, start in offsets.items()])
        if offsets:
            log.info("partitions assigned", extra={"partitions": sorted(map(name_of, offsets))})

    def disown(self, partitions: set[Partition]) -> dict[Partition, int]:
        """Returns how far they were read."""
        self._resume(self._paused & partitions)  # or the client would keep them paused for their next turn
        return {partition: self.owned.pop(partition) for partition in partitions}

    def suspend(self) -> None:
        self.suspended |= self.disown(set(self.owned))

    def forget(self, partitions: set[Partition]) -> None:
        """Their topic was made anew, so that their offsets mean nothing."""
        offsets = self.disown(partitions & self.owned.keys())
        offsets |= {each: self.suspended.pop(each) for each in partitions & self.suspended.keys()}
        lost = sum(self._progress.unread(*each) for each in offsets.items())
        self.emit(Records(None, as_position(dict.fromkeys(partitions)), lost=lost))

    def _look_at_topics(self) -> None:
        self._looked_at, self.topics = time.monotonic(), self.cluster.topics()
        for name, topic in self.topics.readable.items():
            if not topic.id or topic.id == self.topic_ids.get(name):
                continue
            if name in self.topic_ids:
                log.warning("the topic was made anew, and is read again", extra={"topic": name})
                self.forget({each for each in self.owned | self.suspended if each[0] == name})
                self._made_anew.add(name)
                self._is_client_misled |= name in self.followed
            self.topic_ids[name] = topic.id
            self.emit(Records(None, {name: topic.id}))

    def _apply_pauses(self) -> None:
        if self._to_pause or self._paused:
            wanted = {partition for partition in self.owned if self.number(partition) in self._to_pause}
            self._resume(self._paused - wanted)
            if added := wanted - self._paused:
                self.consumer.pause([TopicPartition(*partition) for partition in added])
                self._paused |= added

    def _resume(self, partitions: set[Partition]) -> None:
        if partitions:
            self._paused -= partitions
            with suppress(KafkaException):  # the client may have failed, or lost them already
                self.consumer.resume([TopicPartition(*partition) for partition in partitions])

    def _deliver(self, messages: list[Message], stop: Event) -> None:
        if messages and time.monotonic() - self._looked_at > _TOPIC_IDS_HOLD:
            with suppress(KafkaException):  # the survey will say so
                self._look_at_topics()
        errors = list(filter(Message.error, messages))
        if errors:
            messages = [message for message in messages if not message.error()]
        if (schemas := self._schemas_of(messages, stop)) is None:
            return
        for part, size in in_parts(messages) if messages else ():
            self._batch.adapt(len(part), size)
            self.emit(take_new(part, self.owned, self.number, schemas))
        for message in errors:
            self._on_error(message)

    def _schemas_of(self, messages: list[Message], stop: Event) -> Schemas | None:
        """Messages wait for the registry, and none is lost. None if the source is stopped meanwhile."""
        while True:
            try:
                return self.registry.schemas_of(map(Message.value, messages)) if self.registry else {}
            except OSError as error:
                self.emit(self._all_unread(str(error)))
            if stop.wait(_SURVEY_EVERY):
                return None

    def _on_error(self, message: Message) -> None:
        error, partition = message.error(), partition_of(message)
        assert error is not None
        if error.fatal():
            raise KafkaException(error)
        if message.topic() is None:
            self.on_client_error(error)
        elif partition in self.owned and error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._look_at_topics()
            if partition in self.owned:
                self._move_into_range(partition)
        elif partition in self.owned:
            self._progress.errors[partition] = error.str()

    def _move_into_range(self, partition: Partition) -> None:
        offset, earliest = self.owned[partition], self.cluster.offsets([partition], earliest=True)[partition]
        start = max(offset, earliest)
        if offset > self.cluster.offsets([partition], earliest=False)[partition]:
            log.warning(
                "the partition has shrunk, and is read again", extra={"partition": name_of(partition)}
            )
            start = earliest
        self.emit(Records(None, as_position({partition: start}), lost=max(0, earliest - offset)))
        self.owned[partition] = start
        self.consumer.incremental_unassign([TopicPartition(*partition)])
        self.consumer.incremental_assign([TopicPartition(*partition, start)])

    def _on_connection_error(self, error: KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._connection_error = error.str() + (f". {NO_MSK_IAM}" if "AWS_MSK_IAM" in error.str() else "")

    def _survey(self) -> Status:
        try:
            self._look_at_topics()
            if self._is_client_misled:
                return self._all_unread(self.topics.problem)
            self.follow_topics()
            if status := self.why_not_reading():
                return status
            # A topic that cannot be read holds up no other's windows.
            readable = sorted(self.owned.keys() & self.topics.partitions)
            ends = self.cluster.offsets(readable, earliest=False)
        except KafkaException as error:
            self.cluster.disconnect()
            return self._all_unread(self._connection_error or error.args[0].str())
        self._connection_error = None
        self._progress.update(self._reached(readable), ends, self._paused)
        lags, problem = self._progress.lags, self.topics.problem or self._progress.problem
        return Status(
            problem,
            lag=sum(lags.values()) or (None if problem else 0),
            behind=self._progress.is_behind,
            unread=frozenset(self.number(partition) for partition, lag in lags.items() if lag),
        )

    def _reached(self, partitions: list[Partition]) -> dict[Partition, int]:
        reached = {partition: self.owned[partition] for partition in partitions}
        with suppress(KafkaException):  # the client's position also passes the markers of transactions
            for each in self.consumer.position([TopicPartition(*partition) for partition in partitions]):
                reached[each.topic, each.partition] = max(each.offset, reached[each.topic, each.partition])
        return reached

    def _all_unread(self, problem: str | None) -> Status:
        return Status(problem, behind=True, unread=frozenset(map(self.number, self.owned)))
