"""The daemon: where it listens, its models, and their sources."""

import os
import re
from functools import lru_cache
from ipaddress import ip_address
from itertools import permutations
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from driftwatch.config.model import LocalPath, ModelConfig
from driftwatch.config.sources import AnySource, Name
from driftwatch.config.sources import SourceConfig as SourceConfig
from driftwatch.engine.settings import Section
from driftwatch.errors import quoted, suggestion

DEFAULT_LISTEN = "127.0.0.1:9788"


@lru_cache(16)  # every request asks
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class HttpConfig(Section):
    token: SecretStr | None = Field(
        default_factory=lambda: os.environ.get("DRIFTWATCH_TOKEN") or None,
        validate_default=True,
        min_length=1,
        description="The bearer token that posts must carry. Default: the variable DRIFTWATCH_TOKEN.",
    )
    allow_anonymous: bool = Field(False, description="Take posts without a token, even off loopback.")
    tls_cert: LocalPath | None = Field(None, description="Serve HTTPS with this PEM certificate chain.")
    tls_key: LocalPath | None = Field(None, description="Its private key, unless that is in the same file.")

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        return self


class Config(Section):
    listen: str = Field(DEFAULT_LISTEN, description="The address to serve on, as HOST:PORT.")
    public_url: str | None = Field(
        None, description="Where browsers reach the page, for links in alerts. Default: where it is scraped."
    )
    state_dir: LocalPath | None = Field(
        None, description="Where state is kept. Default: a folder under the user's state directory."
    )
    history: int = Field(10_000, ge=1, description="How many reports to keep of each model and segment.")
    history_megabytes: int = Field(
        400, ge=1, description="The most disk that all reports may take. They never take over half of it."
    )
    http: HttpConfig = Field(default_factory=lambda: HttpConfig.model_validate({}))
    models: dict[Name, ModelConfig] = Field(min_length=1)
    sources: dict[Name, AnySource] = Field(min_length=1)

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        if not re.fullmatch(r"(.*:)?\d{1,5}", listen) or int(listen.rpartition(":")[2]) > 65535:
            raise ValueError(f"{quoted(listen)} is not HOST:PORT, such as {DEFAULT_LISTEN}")
        return listen

    @field_validator("public_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@#?<>|]+[^\s#?<>|]*", url):
            raise ValueError(
                "give an address such as https://driftwatch.example.com, with no password or query"
            )
        return url and url.rstrip("/")

    @field_validator("sources")
    @classmethod
    def _each_read_once(cls, sources: dict[str, SourceConfig]) -> dict[str, SourceConfig]:
        """Sources with one url, each for another model, become the first of them with all those models."""
        merged: dict[str, SourceConfig] = {}
        first_of: dict[str, str] = {}
        for name, source in sources.items():
            first = first_of.setdefault(source.identity, name)
            if (earlier := merged.setdefault(first, source)) is source:
                continue
            if earlier.shares_a_model_with(source):
                raise ValueError(f"{name} has the same url as {first}, so each must name another model")
            if source.model_copy(update={"model": earlier.model}) != earlier:
                raise ValueError(f"{name} has the same url as {first}, so only their model may differ")
            assert earlier.model and source.model  # one that names none carries every model
            merged[first] = earlier.model_copy(update={"model": earlier.model + source.model})
        return merged

    @field_validator("sources")
    @classmethod
    def _none_overlap(cls, sources: dict[str, SourceConfig]) -> dict[str, SourceConfig]:
        of_records = [(name, each) for name, each in sources.items() if not each.labels]
        for (name, source), (other_name, other) in permutations(of_records, 2):
            if (
                source.kind == other.kind
                and source.shares_a_model_with(other)
                and source.reads_some_of(other)
            ):
                raise ValueError(
                    f"{name} reads what {other_name} names, so those records would count twice. "
                    "Narrow its url, or remove one of them"
                )
        return sources

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, source in self.sources.items():
            for model in set(source.model or ()) - self.models.keys():
                hint = suggestion(model, self.models)
                raise ValueError(f"sources.{name}.model: there is no model {model!r}{hint}")
            if source.kind == "http" and not self.may_post:
                raise ValueError(
                    f"anyone who can reach {self.listen} could post records. Set DRIFTWATCH_TOKEN or "
                    "http.token, or opt out with --allow-anonymous or http.allow_anonymous"
                )
        for model in self.models:
            if not self.sources_of(model):
                raise ValueError(f"models.{model}: no source feeds it")
        return self

    def sources_of(self, model: str) -> list[str]:
        """The sources that may carry this model's predictions."""
        return [name for name, each in self.sources.items() if not each.labels and each.carries(model)]

    @property
    def address(self) -> tuple[str, int]:
        host, colon, port = self.listen.rpartition(":")
        return host.strip("[]") or ("0.0.0.0" if colon else "127.0.0.1"), int(port)

    @property
    def may_post(self) -> bool:
        return bool(self.http.token or self.http.allow_anonymous or is_loopback(self.address[0]))
