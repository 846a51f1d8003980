"""Everything that a config asks for, built aside, so that a bad one disturbs nothing that runs."""

from collections.abc import Callable
from dataclasses import dataclass

from driftwatch.config.daemon import Config
from driftwatch.config.sources import SourceConfig
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Wanted
from driftwatch.model import Model
from driftwatch.sources.opening import make_source
from driftwatch.sources.source import Position, Source
from driftwatch.web.server import tls_context

MakeSource = Callable[[SourceConfig, Position, str, Wanted], Source]


@dataclass(frozen=True)
class Plan:
    config: Config
    models: dict[str, Model]


def prepare(config: Config) -> Plan:
    """Loads every reference and checks every source's settings. Touches no state and no network."""
    tls_context(config.http)
    for name, source in config.sources.items():
        if source.kind != "http":
            try:
                make_source(source, {}, "", lambda _: True)
            except ValueError as error:
                raise InputError(f"source {name}: {error}") from None
    return Plan(config, {name: Model(name, each, live=True) for name, each in config.models.items()})


def prepare_reload(config: Config, running: Config) -> Plan:
    for key in ("listen", "state_dir"):
        if getattr(config, key) != getattr(running, key):
            raise InputError(f"{key} can change only with a restart")
    if bool(config.http.tls_cert) != bool(running.http.tls_cert):
        raise InputError("TLS can be turned on or off only with a restart")
    return prepare(config)
