"""With no group, every partition is ours. Nothing is joined or committed, so no group needs an ACL."""

from confluent_kafka import KafkaError, TopicPartition

from driftwatch.sources.kafka.reader import Reader


class LoneReader(Reader):
    def follow_topics(self) -> None:
        readable = self.topics.partitions
        if gone := self.owned.keys() - readable:
            self.suspended |= self.disown(gone)
            self.consumer.incremental_unassign([TopicPartition(*partition) for partition in gone])
        if new := readable - self.owned.keys():
            self.followed |= self.topics.readable.keys()
            self.start_reading({partition: self.suspended.get(partition) for partition in new})
            self.suspended = {each: offset for each, offset in self.suspended.items() if each not in new}

    def why_not_reading(self) -> None:
        return None

    def on_client_error(self, error: KafkaError) -> None:
        """These are about the group that the client looks up all the same."""
