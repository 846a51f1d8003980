"""Kafka topics, shared between workers by a consumer group. docs/kafka.md states the guarantee."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Event
from typing import Any, Literal

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftwatch.arrays import Floats, Ints
from driftwatch.config.sources import KafkaConfig
from driftwatch.engine.batch import groups
from driftwatch.formats.chunks import Messages
from driftwatch.sources.kafka_cluster import Cluster, Partition
from driftwatch.sources.source import Emit, Handover, Position, Records, Source, Status, partition_number

log = logging.getLogger(__name__)
_BATCH = 6000
_SURVEY_EVERY, _COMMIT_EVERY = 1.0, 1.0


def _key(partition: Partition) -> str:
    return f"{partition[0]}/{partition[1]}"


def _partition(key: str) -> Partition:
    topic, _, number = key.rpartition("/")
    return topic, int(number)


class KafkaSource(Source):
    def __init__(self, config: KafkaConfig, position: Position, state_id: str) -> None:
        self.identity = config.identity
        self.cluster = Cluster(
            config, config.group or f"driftwatch-{state_id}-{partition_number(self.identity):x}"
        )
        self.signature = f"driftwatch {state_id}"  # on each commit, to tell ours from another worker's
        self.owned: dict[Partition, int] = {}  # with the next offset to read
        # Partitions that were ours before a restart or a lost session. The next assignment settles them.
        self.suspended = {_partition(key): offset for key, offset in position.items()}
        self.committable: dict[Partition, int] = {}
        self.ends: dict[Partition, int] = {}  # at the last survey
        self._reached: dict[Partition, int] = {}
        self.assigned = False
        self.last_error = ""

    def checkpointed(self, position: Position, oldest_open: Callable[[], Mapping[int, int]]) -> None:
        oldest = oldest_open()
        read = {_partition(key): offset for key, offset in position.items()}
        self.committable = {
            each: min(offset, oldest.get(self._number(each), offset)) for each, offset in read.items()
        }

    def read(self, emit: Emit, stop: Event) -> None:
        self.emit, self.stop = emit, stop
        settings = self.cluster.settings | {"group.id": self.cluster.group, "error_cb": self._note_error}
        self.consumer = Consumer(settings)
        try:
            self.consumer.subscribe(self.cluster.topics, self._on_assign, self._on_revoke, self._on_lost)
            surveyed, committed = 0.0, (0.0, self.committable)
            while not stop.is_set():
                self._deliver(self.consumer.consume(_BATCH, 0.1))
                now = time.monotonic()
                if now - surveyed >= _SURVEY_EVERY:
                    emit(self._survey())
                    surveyed = time.monotonic()
                # Commits are not awaited, and one may fail during a rebalance, so they are repeated.
                if now - committed[0] >= _COMMIT_EVERY * (5 if committed[1] is self.committable else 1):
                    committed = now, self.committable
                    self._commit(self.committable, wait=False)
            if self.owned and not self.cluster.has_other_members():
                if self._hand_over("keep", {}):
                    self._commit(self.committable, wait=True)
                self._suspend()
        except BaseException:
            self._suspend()
            raise
        finally:
            self.consumer.close()

    def _number(self, partition: Partition) -> int:
        return partition_number(f"{self.identity} {partition[0]}") // 2 + partition[1]

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        commits = {
            (each.topic, each.partition): each
            for each in (consumer.committed(assigned, 10) if assigned else ())
        }
        # Our own state is ahead of our own commit. After anyone else's commit, it is stale.
        resumed = {
            partition: self.suspended[partition]
            for partition, commit in commits.items()
            if partition in self.suspended and (commit.offset < 0 or commit.metadata == self.signature)
        }
        starts = {partition: commit.offset for partition, commit in commits.items()} | resumed
        starts |= self.cluster.offsets([each for each, offset in starts.items() if offset < 0], earliest=True)
        if stale := self.suspended.keys() - resumed.keys():
            log.info(
                "following the group, which has moved on", extra={"partitions": sorted(map(_key, stale))}
            )
            self._hand_over("abandon", dict.fromkeys(stale))
        self.suspended, self.committable, self.assigned = {}, {}, True
        self.owned |= starts
        self.emit(
            Status(behind=True, partitions=len(self.owned), unread=frozenset(map(self._number, self.owned)))
        )
        self.emit(Records(None, {_key(partition): offset for partition, offset in starts.items()}))
        consumer.incremental_assign(
            [TopicPartition(*partition, offset) for partition, offset in starts.items()]
        )
        if starts:
            log.info("partitions assigned", extra={"partitions": sorted(map(_key, starts))})

    def _on_revoke(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        partitions = {(each.topic, each.partition) for each in revoked} & self.owned.keys()
        if partitions and self._hand_over("report", dict.fromkeys(partitions)):
            self._commit({partition: self.owned[partition] for partition in partitions}, wait=True)
            log.info("partitions handed over", extra={"partitions": sorted(map(_key, partitions))})
        for partition in partitions:
            del self.owned[partition]

    def _on_lost(self, *_: object) -> None:
        self._suspend()  # and no commit: another worker may own them by now

    def _suspend(self) -> None:
        self.suspended, self.owned, self.assigned = self.suspended | self.owned, {}, False

    def _hand_over(
        self, how: Literal["report", "abandon", "keep"], partitions: dict[Partition, None]
    ) -> bool:
        handover = Handover(how, list(map(self._number, partitions)), dict.fromkeys(map(_key, partitions)))
        self.emit(handover)
        return handover.saved.result()

    def _commit(self, offsets: dict[Partition, int], wait: bool) -> None:
        ours = [
            TopicPartition(*each, offset, self.signature)
            for each, offset in offsets.items()
            if each in self.owned
        ]
        for _ in range(3 if ours else 0):
            try:
                self.consumer.commit(offsets=ours, asynchronous=not wait)  # type: ignore[call-overload]
                return
            except KafkaException as error:
                log.warning(
                    "a commit failed, so records may be repeated", extra={"cause": error.args[0].str()}
                )
                if error.args[0].code() != KafkaError.REBALANCE_IN_PROGRESS:
                    return
                time.sleep(0.3)

    def _deliver(self, messages: list[Message]) -> None:
        errors = (
            [message for message in messages if message.error()] if any(map(Message.error, messages)) else []
        )
        if errors:
            messages = [message for message in messages if not message.error()]
        if messages:
            self._emit_messages(messages)
        for message in errors:
            self._on_error(message)

    def _emit_messages(self, messages: list[Message]) -> None:
        numbers = self._numbers(messages)
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        fresh, moved = np.zeros(len(messages), bool), {}
        for _, rows in groups(numbers):
            first = messages[rows[0]]
            partition = (str(first.topic()), int(first.partition() or 0))
            # A rebalance inside one `consume` may leave messages that are no longer ours, or repeat some.
            if partition in self.owned:
                highest = np.maximum.accumulate(np.append(self.owned[partition] - 1, offsets[rows]))
                fresh[rows] = offsets[rows] > highest[:-1]
                moved[_key(partition)] = self.owned[partition] = int(highest[-1]) + 1
        if not fresh.all():
            messages, numbers, offsets = (
                [messages[at] for at in np.flatnonzero(fresh)],
                numbers[fresh],
                offsets[fresh],
            )
        self.emit(Records(_chunk(messages, numbers, offsets), moved))

    def _numbers(self, messages: list[Message]) -> Ints:
        numbers = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        topics = self.cluster.topics
        if len(topics) == 1 and not topics[0].startswith("^"):
            return numbers + self._number((topics[0], 0))
        names = list(map(Message.topic, messages))
        firsts = {name: self._number((str(name), 0)) for name in set(names)}
        return numbers + np.fromiter(map(firsts.__getitem__, names), np.int64, len(names))

    def _on_error(self, message: Message) -> None:
        error, partition = message.error(), (str(message.topic()), int(message.partition() or 0))
        assert error is not None
        if error.code() != KafkaError._AUTO_OFFSET_RESET or partition not in self.owned:
            self._note_error(error)
            return
        earliest = self.cluster.offsets([partition], earliest=True)[partition]
        if earliest <= self.owned[partition]:
            latest = self.cluster.offsets([partition], earliest=False)[partition]
            if latest >= self.owned[partition]:
                earliest = self.owned[partition]  # nothing is wrong any more
            else:
                log.warning(
                    "the partition was made anew, and is read again", extra={"partition": _key(partition)}
                )
        self.emit(Records(None, {_key(partition): earliest}, lost=max(0, earliest - self.owned[partition])))
        self.owned[partition] = earliest
        self.consumer.incremental_unassign([TopicPartition(*partition)])
        self.consumer.incremental_assign([TopicPartition(*partition, earliest)])

    def _note_error(self, error: KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error.str()

    def _survey(self) -> Status:
        numbers = frozenset(map(self._number, self.owned))
        try:
            if not self.owned and (topic := self.cluster.missing_topic()):
                return Status(
                    f"there is no topic {topic} yet", behind=not self.assigned and bool(self.suspended)
                )
            if not self.assigned:
                return Status(self.last_error or None, behind=True)
            ends = self.cluster.offsets(list(self.owned), earliest=False)
        except KafkaException as error:
            return Status(
                self.last_error or error.args[0].str(), behind=True, partitions=len(numbers), unread=numbers
            )
        reached = dict(self.owned)
        with suppress(KafkaException):  # the client's position also passes the markers of transactions
            for each in self.consumer.position([TopicPartition(*partition) for partition in self.owned]):
                reached[each.topic, each.partition] = max(each.offset, reached[each.topic, each.partition])
        lags = {partition: max(0, end - reached[partition]) for partition, end in ends.items()}
        # Under steady load there is always some lag. Behind means not even where the end was a survey ago.
        behind = any(reached[partition] < self.ends.get(partition, end) for partition, end in ends.items())
        stuck = self.last_error if behind and reached == self._reached else None
        self.ends, self.last_error, self._reached = ends, self.last_error if behind else "", reached
        unread = frozenset(self._number(partition) for partition, lag in lags.items() if lag)
        return Status(stuck or None, sum(lags.values()), behind, len(numbers), unread)


def _chunk(messages: list[Message], numbers: Ints, offsets: Ints) -> Messages:
    def place(at: int) -> str:
        return f"{messages[at].topic()}, partition {messages[at].partition()}, offset {offsets[at]}"

    def headers(at: int) -> dict[str, str]:
        pairs: Any = messages[at].headers() or ()
        return {name.lower(): value.decode(errors="replace") for name, value in pairs if value}

    def times() -> Floats:
        milliseconds = np.array([message.timestamp()[1] for message in messages], np.float64)
        return np.where((milliseconds > 0) & (milliseconds < 253e12), milliseconds / 1000, np.nan)

    return Messages(list(map(Message.value, messages)), place, headers, times, numbers, offsets)
