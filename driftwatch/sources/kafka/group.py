"""One of the workers between which a consumer group shares the partitions."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from driftwatch.config.sources import KafkaConfig
from driftwatch.sources.kafka.cluster import Partition
from driftwatch.sources.kafka.position import as_position, name_of, offsets_in, topic_ids_in
from driftwatch.sources.kafka.reader import Reader
from driftwatch.sources.source import NOT_CONNECTED, Handover, Position, Status

log = logging.getLogger(__name__)
_COMMIT_EVERY, _REPEAT_COMMIT_EVERY = 1.0, 5.0
# Under the protocol `consumer`, a member that is given nothing is not told so. It waits for two heartbeats,
# or, if it had partitions before a crash, for the session of its former self to end (45 s by default).
_ASSIGNMENT_WAIT, _FORMER_SESSION_WAIT = 12.0, 60.0
_JOINING_TIME = 90.0  # after which a source that has not joined is down


class Commit(NamedTuple):
    """Its text in Kafka tells our commits from another worker's, and this topic's from a deleted one's."""

    offset: int
    worker: str = ""
    topic_id: str = ""

    @classmethod
    def of(cls, found: TopicPartition) -> Commit:
        program, *signature = (found.metadata or "").split(" ")
        return cls(found.offset, *signature[:2]) if program == "driftwatch" else cls(found.offset)

    def to_kafka(self, partition: Partition) -> TopicPartition:
        return TopicPartition(*partition, self.offset, f"driftwatch {self.worker} {self.topic_id}".strip())


class GroupMember(Reader):
    def __init__(self, config: KafkaConfig, position: Position, state_id: str) -> None:
        super().__init__(config, position)
        self.group, self.worker = str(config.group), state_id
        self._committable: dict[Partition, Commit] = {}
        self._committed_at, self._committed = 0.0, self._committable
        self._joining_since: float | None = time.monotonic()  # None while we have an assignment
        self._group_error: str | None = None
        self._partitions_seen: set[Partition] = set()
        self._has_joined = False  # until then, the group may yet turn us away

    def checkpointed(self, position: Position, oldest_open: Callable[[], Mapping[int, int]]) -> None:
        oldest, topic_ids = oldest_open(), topic_ids_in(position)
        self._committable = {
            each: Commit(
                min(offset, oldest.get(self.number(each), offset)), self.worker, topic_ids.get(each[0], "")
            )
            for each, offset in offsets_in(position).items()
        }

    def follow_topics(self) -> None:
        """Patterns are matched here, so that they mean the same under either protocol and with no group."""
        readable = self.topics.readable.keys()
        if readable - self.followed:
            self.followed |= readable
            self.consumer.subscribe(sorted(self.followed), self._on_assign, self._on_revoke, self._on_lost)
        elif self.topics.partitions - self._partitions_seen:
            self.consumer.list_topics(
                timeout=3
            )  # makes the group share them out now, not at its next refresh
        self._partitions_seen = self.topics.partitions

    def why_not_reading(self) -> Status | None:
        if self._joining_since is None:
            return None
        if not self.topics.readable:
            self._joining_since = time.monotonic()
            return Status(self.topics.problem, behind=bool(self.suspended))
        waited = time.monotonic() - self._joining_since
        if (
            self.settings["group.protocol"].lower() != "classic"
            and waited > (_FORMER_SESSION_WAIT if self.suspended else _ASSIGNMENT_WAIT)
            and self.consumer.memberid() in self.cluster.members(self.group)
        ):
            self._on_assign(self.consumer, [])
            return None
        overdue = f"the group {self.group} has not been joined" if waited > _JOINING_TIME else None
        problem = self.topics.problem or self._group_error or overdue
        return Status(problem, behind=True) if problem or self._has_joined else NOT_CONNECTED

    def on_client_error(self, error: KafkaError) -> None:
        is_denied = error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
        self._group_error = (
            f"not authorized to read the group {self.group}" if is_denied else f"{self.group}: {error.str()}"
        )

    def between_batches(self) -> None:
        # Commits are not awaited, and one may fail during a rebalance, so they are repeated.
        interval = _REPEAT_COMMIT_EVERY if self._committed is self._committable else _COMMIT_EVERY
        if time.monotonic() - self._committed_at >= interval:
            self._committed_at, self._committed = time.monotonic(), self._committable
            self._commit(self._committed, wait=False)

    def before_closing(self) -> None:
        """With others in the group, closing revokes our partitions. Otherwise open windows stay with us.

        So they do if the cluster cannot say: that may repeat records, but loses none.
        """
        if self.owned and len(self.cluster.members(self.group)) <= 1:
            if self._hand_over("keep", set()):
                self._commit(self._committable, wait=True)
            self.suspend()
        self._joining_since = time.monotonic()

    def suspend(self) -> None:
        super().suspend()
        self._joining_since = self._joining_since or time.monotonic()

    def forget(self, partitions: set[Partition]) -> None:
        if partitions:  # no successor could read their records again
            self._hand_over("report", partitions)
        super().forget(partitions)

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        starts: dict[Partition, int | None] = {}
        stale = set(self.suspended)
        for found in consumer.committed(assigned, 10) if assigned else ():
            partition, commit = (found.topic, found.partition), Commit.of(found)
            is_valid = commit.offset >= 0 and commit.topic_id in ("", self.topic_ids.get(found.topic))
            starts[partition] = commit.offset if is_valid else None
            # Our own state is ahead of our own commit. After anyone else's commit, it is stale.
            if partition in self.suspended and (not is_valid or commit.worker == self.worker):
                starts[partition] = self.suspended[partition]
                stale.remove(partition)
        # Those of a topic that cannot be read just now have gone to nobody else.
        unsettled = {each: self.suspended[each] for each in stale if each[0] not in self.followed}
        if stale := stale - unsettled.keys():
            log.info(
                "following the group, which has moved on", extra={"partitions": sorted(map(name_of, stale))}
            )
            self._hand_over("abandon", stale)
        self.suspended = {each: offset for each, offset in self.suspended.items() if each not in stale}
        self._committable = {}
        self.start_reading(starts)
        self.suspended, self._joining_since, self._group_error = unsettled, None, None
        self._has_joined = True

    def _on_revoke(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        partitions = {(each.topic, each.partition) for each in revoked} & self.owned.keys()
        if partitions and self._hand_over("report", partitions):
            commits = {
                each: Commit(self.owned[each], self.worker, self.topic_ids.get(each[0], ""))
                for each in partitions
            }
            self._commit(commits, wait=True)
            log.info("partitions handed over", extra={"partitions": sorted(map(name_of, partitions))})
        self.disown(partitions)

    def _on_lost(self, *_: object) -> None:
        self.suspend()  # and no commit: another worker may own them by now

    def _hand_over(self, how: Literal["report", "abandon", "keep"], partitions: set[Partition]) -> bool:
        handover = Handover(how, list(map(self.number, partitions)), as_position(dict.fromkeys(partitions)))
        self.emit(handover)
        return handover.saved.result()

    def _commit(self, commits: dict[Partition, Commit], wait: bool) -> None:
        ours = [commit.to_kafka(each) for each, commit in commits.items() if each in self.owned]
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
