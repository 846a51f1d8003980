"""The source that a URL stands for. Each client library is imported only if it is used."""

from pathlib import Path

from driftwatch.config.sources import KafkaConfig, RedisConfig, S3Config, SourceConfig
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Wanted
from driftwatch.sources.files.bucket import Bucket
from driftwatch.sources.files.disk import Disk
from driftwatch.sources.files.follower import FileSource
from driftwatch.sources.pipe import PipeSource
from driftwatch.sources.source import Position, Source
lazy from driftwatch.sources.kafka import kafka_source
lazy from driftwatch.sources.redis_stream import RedisSource


def make_source(config: SourceConfig, position: Position, state_id: str, wanted: Wanted) -> Source:
    """Checks the settings, but connects to nothing."""
    if isinstance(config, KafkaConfig):
        return kafka_source(config, position, state_id)
    if isinstance(config, RedisConfig):
        return RedisSource(config, position)
    if isinstance(config, S3Config):
        return FileSource(Bucket(config.url), position, wanted)
    path = Path(config.url)
    if config.kind == "stdin" or path.is_fifo():
        return PipeSource(path, wanted)
    if path.is_dir():
        raise InputError(f"{path} is a folder; to follow its files, use a glob such as '{path}/*.jsonl'")
    return FileSource(Disk(config.url), position, wanted)
