"""What a source need not read, since one that has left the config did, as when a glob or a URL is edited."""

from collections.abc import Callable, Mapping

from driftwatch.config.sources import KafkaConfig, SourceConfig
from driftwatch.sources.files import contents
from driftwatch.sources.source import Position
lazy from driftwatch.sources.kafka import position as kafka


def inherited(config: SourceConfig, own: Position, former: Mapping[str, Position]) -> Position:
    """The entries to add to the source's own position. `former` is by identity."""
    moved: Position = {}
    for identity, position in former.items():
        role, _, place = identity.partition(" ")
        if role == config.role and (read_further := _comparison(config, place)):
            moved |= read_further(position, own | moved)
    return moved


def _comparison(config: SourceConfig, place: str) -> Callable[[Position, Position], Position] | None:
    if config.kind in ("file", "s3") and place.startswith(("/", "s3://")):
        return contents.read_further
    # A group has its commits to go on from.
    if isinstance(config, KafkaConfig) and not config.group and place.startswith("kafka://"):
        return kafka.read_further if config.has_broker_among(place.split("/")[2]) else None
    return None
