"""`driftwatch run`: the daemon, from flags or from a config file."""

import gc
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from platformdirs import user_state_path
from pydantic import ValidationError
from xxhash import xxh3_64_hexdigest

from driftwatch.cli.logs import start_logging
from driftwatch.cli.options import as_flag, model_config, model_settings
from driftwatch.config.daemon import Config
from driftwatch.config.file import load_config
from driftwatch.config.sources import without_secrets
from driftwatch.errors import InputError
lazy from driftwatch.daemon.loop import Daemon
lazy from driftwatch.daemon.plan import prepare

_WITHOUT_CONFIG = (
    "source",
    "model",
    "labels",
    "group",
    "kafka",
    "schema_registry",
    "tls_cert",
    "tls_key",
    "allow_anonymous",
)


def main(options: Namespace) -> int:
    exit_cleanly_while_starting()
    reread = _config_reader(options)
    config = reread()
    start_logging(structured=True)
    plan = prepare(config)
    if options.dry_run:
        print(f"All is well. Models: {', '.join(config.models)}. Sources: {', '.join(config.sources)}.")
        return 0
    return serve(Daemon(plan, config.state_dir or _default_state_dir(config, options.config), reread))


def exit_cleanly_while_starting() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def serve(daemon: Daemon) -> int:
    for number, action in (
        (signal.SIGTERM, daemon.stop),
        (signal.SIGINT, daemon.stop),
        (signal.SIGHUP, daemon.reload),
    ):
        signal.signal(number, lambda *_, action=action: action())
    gc.freeze()  # the libraries and references stay for good, and each full collection would scan them
    return 0 if daemon.run() else 1


def config_from(settings: dict[str, Any]) -> Config:
    try:
        return Config(**{key: value for key, value in settings.items() if value is not None})
    except ValidationError as error:
        raise as_flag(error) from None


def _config_reader(options: Namespace) -> Callable[[], Config]:
    shared = {
        "listen": options.listen,
        "public_url": options.public_url,
        "state_dir": options.state_dir and options.state_dir.absolute(),
    }
    if options.config:
        for key in [*model_settings(options), *(key for key in _WITHOUT_CONFIG if getattr(options, key))]:
            raise InputError(f"with --config, {key} belongs in {options.config}")
        return lambda: load_config(options.config, {key: value for key, value in shared.items() if value})
    if not options.source:
        raise InputError("give a SOURCE and --reference FILE, or --config FILE")
    # A named model takes only the records that name it, or no model at all.
    pinned = None if options.model else "default"
    kafka = {"kafka": dict(options.kafka or ()), "schema_registry": options.schema_registry}
    sources = {
        without_secrets(options.source): {
            "url": options.source,
            "model": pinned,
            "group": options.group,
            **kafka,
        }
    }
    if options.labels:
        own_kafka = kafka if options.labels.startswith("kafka://") else {}
        sources["labels"] = {"url": options.labels, "model": pinned, "labels": True, **own_kafka}
    config = config_from(
        {
            **shared,
            "http": {key: getattr(options, key) for key in ("tls_cert", "tls_key", "allow_anonymous")},
            "models": {options.model or "default": model_config(options)},
            "sources": {name[-256:]: source for name, source in sources.items()},
        }
    )
    return lambda: config


def _default_state_dir(config: Config, path: Path | None) -> Path:
    origin = str(path.absolute()) if path else next(iter(config.sources.values())).identity
    return user_state_path("driftwatch") / xxh3_64_hexdigest(
        f"{origin} {config.listen}".encode(errors="replace")
    )
