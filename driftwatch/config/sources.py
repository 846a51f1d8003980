"""A source's options. Its URL decides its kind, and each kind has a section of its own."""

import re
from functools import reduce
from operator import or_
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from driftwatch import limits
from driftwatch.config.model import LocalPath, beside_config
from driftwatch.engine.settings import Section
from driftwatch.errors import suggestion

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
Models = Annotated[
    tuple[Name, ...],
    Field(min_length=1),
    BeforeValidator(
        lambda given: given if isinstance(given, list | tuple) else [given],
        json_schema_input_type=Name | list[Name],
    ),
]
SourceKind = Literal["file", "s3", "stdin", "http", "kafka", "redis"]
URL_FORMS = "a path or glob, s3://BUCKET/PREFIX, -, http, kafka://HOST:PORT/TOPIC or redis://HOST:PORT/STREAM"
NO_REDIS_CLUSTER = "Redis Cluster is not supported: name the one node that holds the stream"
NO_SENTINEL = "Redis Sentinel is not supported: name the primary itself, or an address that follows it"
_HOST = r"([\w.-]+|\[[\w:]+\])(:\d{1,5})?"


def without_secrets(url: str) -> str:
    if "://" not in url or re.match(r"s3://[\w.-]+/", url):  # whose keys and globs may have @ and ?
        return url
    return re.sub(r"://.*@", "://", url).partition("?")[0]


def _url(description: str, pattern: str) -> Any:
    """The pattern tells an editor which kind's options to offer. A variable may stand for any URL."""
    schema: dict[str, Any] = {"pattern": rf"{pattern}|\$\{{"}
    return Field(min_length=1, repr=False, description=description, json_schema_extra=schema)


class SourceConfig(Section):
    """What every kind of source has."""

    kind: ClassVar[SourceKind]
    schemes: ClassVar[tuple[str, ...]] = ()

    url: str
    model: Models | None = Field(
        None,
        description="The model that all its records go to, or a list. Default: each record names its own.",
    )
    labels: bool = Field(False, description="Its records are late labels, each with id and label.")

    def carries(self, model: str) -> bool:
        return self.model is None or model in self.model

    def shares_a_model_with(self, other: SourceConfig) -> bool:
        return other.model is None or any(map(self.carries, other.model))

    def reads_some_of(self, other: Self) -> bool:
        """Whether this url takes in something that the other one names, though the two differ."""
        return False

    @property
    def place(self) -> str:
        """What is read, with nothing of how."""
        return self.url

    @property
    def role(self) -> str:
        return "labels" if self.labels else "records"

    @property
    def identity(self) -> str:
        """What a saved position belongs to. Renaming a source or changing its password keeps its place."""
        return f"{self.role} {self.place}"


class FileConfig(SourceConfig):
    """Files, followed as they appear and grow."""

    kind = "file"

    url: str = _url("A path or glob.", "^(?!.*://)")

    @field_validator("url")
    @classmethod
    def _absolute(cls, url: str, info: ValidationInfo) -> str:
        return str(beside_config(Path(url), info).absolute())

    def reads_some_of(self, other: Self) -> bool:
        return PurePath(other.url).full_match(self.url)


class S3Config(SourceConfig):
    """Objects in S3, followed as they appear."""

    kind = "s3"
    schemes = ("s3",)

    url: str = _url("s3://BUCKET/PREFIX, or a glob below a bucket.", "^s3://")

    @field_validator("url")
    @classmethod
    def _names_a_bucket(cls, url: str) -> str:
        if not re.fullmatch(r"s3://[\w.-]+(/.*)?", url):
            raise ValueError(
                "write it as s3://BUCKET/PREFIX, with credentials in AWS's own variables or files"
            )
        return url

    def reads_some_of(self, other: Self) -> bool:
        named = PurePath(other.url)
        return any(each.full_match(self.url) for each in (named, *named.parents))


class StdinConfig(SourceConfig):
    """Standard input."""

    kind = "stdin"

    url: str = _url("-", "^-$")


class PostsConfig(SourceConfig):
    """Records that are posted to the daemon."""

    kind = "http"

    url: str = _url("http", "^http$")

    @model_validator(mode="after")
    def _not_for_labels(self) -> Self:
        if self.labels:
            raise ValueError("/v1/labels is always served, and needs no source")
        return self


class KafkaConfig(SourceConfig):
    """Kafka topics."""

    kind = "kafka"
    schemes = ("kafka",)

    url: str = _url("kafka://HOST:PORT/TOPIC, with commas between several, or /^PATTERN.", "^kafka://")
    group: str | None = Field(
        None, description="The consumer group that workers share. Default: none, so all is read."
    )
    kafka: dict[str, SecretStr] = Field({}, description="librdkafka settings, as for SASL and TLS.")
    schema_registry: SecretStr | None = Field(
        None, description="Schema Registry, for Avro values: https://HOST:PORT, perhaps with USER:PASSWORD@."
    )

    @field_validator("schema_registry")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(f"https?://(.*@)?{_HOST}(/[!-~]*)?", url.get_secret_value()):
            raise ValueError("write it as https://HOST:PORT, or https://USER:PASSWORD@HOST:PORT")
        return url

    @field_validator("url")
    @classmethod
    def _servers_and_topics(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("give Kafka credentials as librdkafka settings, not in the URL")
        if not re.fullmatch(f"kafka://{_HOST}(,{_HOST})*/.+", url):
            raise ValueError("write it as kafka://HOST:PORT/TOPIC")
        return url

    @model_validator(mode="after")
    def _names_a_topic(self) -> Self:
        try:
            if not (self.topic_pattern or self.topic_names):
                raise ValueError("the URL names no topic")
        except re.PatternError as error:
            raise ValueError(f"the topic pattern is not valid: {error}") from None
        return self

    @model_validator(mode="after")
    def _labels_are_not_shared(self) -> Self:
        if self.labels and self.group:
            raise ValueError("a labels source takes no group: every worker must read all the labels")
        return self

    @property
    def servers(self) -> str:
        return self.url.split("/", 3)[2]

    @property
    def topics(self) -> str:
        return self.url.split("/", 3)[3]

    @property
    def topic_pattern(self) -> re.Pattern[str] | None:
        return re.compile(self.topics) if self.topics.startswith("^") else None

    @property
    def topic_names(self) -> list[str]:
        return [] if self.topic_pattern else sorted({name.strip() for name in self.topics.split(",")} - {""})

    def has_broker_among(self, servers: str) -> bool:
        return not set(self.servers.split(",")).isdisjoint(servers.split(","))

    def reads_some_of(self, other: Self) -> bool:
        if not self.has_broker_among(other.servers) or (self.group and self.group == other.group):
            return False
        if pattern := self.topic_pattern:
            return any(map(pattern.match, other.topic_names))
        return not set(self.topic_names).isdisjoint(other.topic_names)


class RedisConfig(SourceConfig):
    """A Redis Stream."""

    kind = "redis"
    schemes = ("redis", "rediss")

    url: str = _url("redis://HOST:PORT/STREAM or /DB/STREAM. rediss:// uses TLS.", "^rediss?://")
    password: SecretStr | None = Field(None, description="The password.")
    ca_file: LocalPath | None = Field(None, description="The certificates to trust with rediss://.")

    @field_validator("url")
    @classmethod
    def _server_and_stream(cls, url: str) -> str:
        scheme, _, rest = url.partition("://")
        credentials, _, place = rest.rpartition("@")
        if re.match(f"{_HOST},", place):
            raise ValueError(f"give one server. {NO_REDIS_CLUSTER}. {NO_SENTINEL}")
        if not re.fullmatch(f"{_HOST}/[^?].*", place):
            raise ValueError(f"write it as {scheme}://HOST:PORT/STREAM")
        if re.search(r"[/?#]", credentials):
            raise ValueError("percent-encode the password, or give it as the setting password")
        _ = urlsplit(url).port  # refuses one that is out of range
        if not _database_and_path(url)[0].isdecimal():
            raise ValueError("db must be a number")
        return url

    @property
    def server_url(self) -> str:
        return urlsplit(self.url)._replace(path="").geturl()

    @property
    def database(self) -> int:
        return int(_database_and_path(self.url)[0])

    @property
    def stream(self) -> str:
        return unquote(_database_and_path(self.url)[1])

    @property
    def place(self) -> str:
        place = f"{without_secrets(self.server_url)}/{_database_and_path(self.url)[1]}"
        return f"{place} db={self.database}" if self.database or re.search("[?&]db=", self.url) else place


def _database_and_path(url: str) -> tuple[str, str]:
    """The database is given as ?db=1, or before the stream as in Redis's own URLs."""
    parts = urlsplit(url)
    if given := parse_qs(parts.query).get("db"):
        return given[0], parts.path[1:]
    found = re.fullmatch(r"/(\d+)/(.+)", parts.path)
    return (found[1], found[2]) if found else ("0", parts.path[1:])


KINDS: tuple[type[SourceConfig], ...] = (
    FileConfig,
    S3Config,
    StdinConfig,
    PostsConfig,
    KafkaConfig,
    RedisConfig,
)


def _kind_of(url: str) -> type[SourceConfig]:
    scheme, found, _ = url.partition("://")
    if not found:
        return StdinConfig if url == "-" else PostsConfig if url == "http" else FileConfig
    by_scheme = {each: kind for kind in KINDS for each in kind.schemes}
    if "sentinel" in scheme or "cluster" in scheme:
        raise ValueError(
            f"{scheme}:// is no source. {NO_SENTINEL if 'sentinel' in scheme else NO_REDIS_CLUSTER}"
        )
    if scheme not in by_scheme:
        raise ValueError(f"{scheme}:// is no source{suggestion(scheme, by_scheme)}; use {URL_FORMS}")
    return by_scheme[scheme]


def _as_its_kind(given: object, info: ValidationInfo) -> SourceConfig:
    """Unlike a union, this reports the errors of the one kind that the URL names."""
    if isinstance(given, SourceConfig):
        return given
    if not isinstance(given, dict):
        raise ValueError("expected the key url")
    kind = _kind_of(str(given.get("url")))
    options = {str(key).replace("-", "_"): value for key, value in given.items()}
    for key in [key for key in options if key not in kind.model_fields]:
        owners = [f"{each.schemes[0]}://" for each in KINDS if key in each.model_fields and each.schemes]
        # A template that serves every kind leaves the others' options empty.
        if owners and options.pop(key):
            raise ValueError(f"{key} applies only to a {' or '.join(owners)} source")
    return kind.model_validate(options, context=info.context)


AnySource = Annotated[SourceConfig, PlainValidator(_as_its_kind, json_schema_input_type=reduce(or_, KINDS))]
