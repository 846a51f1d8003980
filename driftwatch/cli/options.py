"""The commands and their flags. A model's flags are its config keys, with the same help."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Container
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic import ValidationError

from driftwatch.config.daemon import DEFAULT_LISTEN, Config
from driftwatch.config.flags import REPEATABLE, flag
from driftwatch.config.model import ModelConfig
from driftwatch.engine.settings import Settings, explain
from driftwatch.errors import InputError
from driftwatch.version import __version__

_ONLY_IN_RUN = ("segment_expiry", "label_retention", "max_event_age")
_FAILURES = ("shift", "misfit", "drops", "unjudged")
_METAVARS = {
    "reference": "[VERSION=]FILE",
    "timezone": "ZONE",
    "window": "N|SPAN",
    "alert_on": "CLASS=up|down|both,...",
    "baseline": "CLASS=SHARE,...",
    **dict.fromkeys(("segment_by", "version_by"), "FIELD"),
    "classes": "A,B,...",
    "positive": "CLASS",
    "sanity_check": "true|false",
    **dict.fromkeys(("max_wait", "grace", "segment_expiry", "max_event_age"), "DURATION"),
    **dict.fromkeys(("tolerance", "false_alarm_rate"), "SHARE"),
    **dict.fromkeys(("max_segments", "audit", "label_retention", "top_k", "max_reference_values"), "N"),
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help\n")


def _pair(text: str) -> tuple[str, str]:
    name, found, value = text.partition("=")
    if not found:
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value.strip()


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def _failures(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if unknown := [name for name in names if name not in _FAILURES]:
        raise ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(_FAILURES)}")
    return names


def _choices(annotation: object) -> list[str]:
    """The values of a Literal, which may be optional."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    if get_origin(annotation) in (dict, list):
        return []
    return [choice for member in get_args(annotation) for choice in _choices(member)]


def _add_model_flags(command: ArgumentParser, *, live: bool, without: Container[str] = ()) -> None:
    group = command.add_argument_group("the model")
    fields = ModelConfig.model_fields
    for key in sorted(fields, key=lambda key: key != "reference"):
        field = fields[key]
        if key in without or (key in _ONLY_IN_RUN and not live):
            continue
        choices = _choices(field.annotation)
        default = f" Default: {field.default}." if field.default and not field.is_required() else ""
        extra: dict[str, Any] = {"metavar": "|".join(choices) or _METAVARS.get(key, "NAME")}
        if key in REPEATABLE:
            extra = {"metavar": "NAME=VALUE", "action": "append", "type": _pair}
        elif key in ("reference", "alert_on"):
            extra["action"] = "append"
        group.add_argument(
            flag(key), dest=key, default=SUPPRESS, help=f"{field.description}{default}", **extra
        )


def parser() -> ArgumentParser:
    root = _Parser(
        prog="driftwatch",
        description="True class shares and shift alerts from a classifier's predictions, without labels.",
    )
    root.add_argument("--version", action="version", version=f"driftwatch {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, usage: str) -> ArgumentParser:
        prog = f"driftwatch {name}"
        return commands.add_parser(
            name, prog=prog, help=summary, description=summary, usage=f"%(prog)s {usage}"
        )

    places = "A file, a folder, a glob, s3://BUCKET/PREFIX, or -."
    public_url = Config.model_fields["public_url"].description
    listen = f"The address to serve on. Default: {DEFAULT_LISTEN}."
    model = "The model's name. Records that name another are skipped. Default: all records are one model's."

    demo = command("demo", "Run the daemon on the bundled flights predictions.", "[options]")
    demo.add_argument("--listen", metavar="ADDR", help=listen)
    demo.add_argument("--public-url", metavar="URL", help=public_url)
    demo.add_argument("--pace", type=float, default=500, metavar="N", help="Records a second. Default: 500.")
    demo.add_argument(
        "--until", metavar="TIME", help="Stop feeding here, so that the alert of that moment stays on."
    )

    check = command(
        "check", "Say whether a model can be monitored, and how well.", "--reference FILE [options]"
    )
    check.add_argument("--format", choices=["table", "json"], default="table")
    check.add_argument(
        "--traffic",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="Real, unlabelled predictions to hold the reference against.",
    )
    check.add_argument(
        "--fail-on", choices=["no", "limits"], type=str.lower, help="Exit 3 on this verdict or a worse one."
    )
    check.add_argument("--model", metavar="NAME", help=model)
    _add_model_flags(check, live=False)

    reference = command(
        "reference",
        "Join a log with its labels into a new reference.",
        "PREDICTIONS... --labels FILE -o FILE [options]",
    )
    reference.add_argument(
        "predictions", nargs="+", metavar="PREDICTIONS", help=f"Records with ids. {places}"
    )
    reference.add_argument(
        "--labels",
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="Records with id and label.",
    )
    reference.add_argument(
        "-o",
        dest="out",
        type=Path,
        required=True,
        metavar="FILE",
        help="A .csv, .tsv, .jsonl or .parquet file to write.",
    )
    reference.add_argument("--since", metavar="TIME", help="Leave out earlier records.")
    reference.add_argument("--until", metavar="TIME", help="Leave out records from this time on.")
    reference.add_argument("--model", metavar="NAME", help=model)
    _add_model_flags(reference, live=False, without=Settings.model_fields.keys() - {"sanity_check"})

    replay = command("replay", "Run the engine over finished files.", "PATH... --reference FILE [options]")
    replay.add_argument("streams", nargs="+", metavar="PATH", help=places)
    replay.add_argument("--format", choices=["table", "jsonl", "csv"], default="table")
    replay.add_argument("--report", type=Path, metavar="FILE.html", help="Also write a standalone page.")
    replay.add_argument(
        "--fail-on",
        type=_failures,
        action="extend",
        default=[],
        metavar=",".join(_FAILURES),
        help="Exit 3 if any of those named happened. Unjudged: the whole could have shifted unseen.",
    )
    replay.add_argument(
        "--label-delay",
        type=_count,
        metavar="WINDOWS",
        help="Learn from the stream's labels, this many windows late. With --audit, from the picks' alone.",
    )
    replay.add_argument("--model", metavar="NAME", help=model)
    _add_model_flags(replay, live=False)

    accept = command(
        "accept", "Make the current level of a running daemon's model the expected one.", "MODEL [options]"
    )
    accept.add_argument("model", metavar="MODEL", help="Its name, which is default unless it was given one.")
    accept.add_argument("--segment", metavar="NAME", help="Only this segment, and its part of the whole.")
    accept.add_argument("--undo", action="store_true", help="Expect the baseline again.")
    accept.add_argument(
        "--url",
        action="append",
        help=f"The daemon; once for each Kafka worker. Default: http://{DEFAULT_LISTEN}. "
        "A token is taken from DRIFTWATCH_TOKEN.",
    )

    run = command("run", "Run the daemon.", "(SOURCE --reference FILE | --config FILE) [options]")
    run.add_argument(
        "source",
        nargs="?",
        metavar="SOURCE",
        help="A path or glob, "
        "s3://BUCKET/PREFIX, -, http, kafka://HOST:PORT/TOPIC or redis://HOST:PORT/STREAM.",
    )
    run.add_argument(
        "--config", type=Path, metavar="FILE", help="YAML, for any number of models and sources."
    )
    run.add_argument("--dry-run", action="store_true", help="Check the settings and references, and exit.")
    run.add_argument("--listen", metavar="ADDR", help=listen)
    run.add_argument("--public-url", metavar="URL", help=public_url)
    run.add_argument(
        "--state-dir", type=Path, metavar="DIR", help="Default: a folder in your state directory."
    )
    run.add_argument("--model", metavar="NAME", help=model)
    run.add_argument("--labels", metavar="SOURCE", help="A source of late labels, beside POST /v1/labels.")
    run.add_argument("--group", metavar="NAME", help="The Kafka consumer group. Default: a unique name.")
    run.add_argument(
        "--kafka", type=_pair, action="append", metavar="NAME=VALUE", help="A librdkafka setting."
    )
    run.add_argument("--schema-registry", metavar="URL", help="For Avro values on Kafka.")
    run.add_argument("--tls-cert", type=Path, metavar="FILE", help="Serve HTTPS with this certificate chain.")
    run.add_argument("--tls-key", type=Path, metavar="FILE", help="Its private key.")
    run.add_argument(
        "--allow-anonymous", action="store_true", help="Take posts off loopback without a token."
    )
    _add_model_flags(run, live=True)
    return root


def model_settings(options: Namespace) -> dict[str, Any]:
    given = {key: value for key, value in vars(options).items() if key in ModelConfig.model_fields}
    if "reference" in given:
        given["reference"] = _references(given["reference"], "version_by" in given)
    if "alert_on" in given:
        given["alert_on"] = ",".join(given["alert_on"])
    return {key: dict(value) if key in REPEATABLE else value for key, value in given.items()}


def _references(given: list[str], has_versions: bool) -> str | dict[str, str]:
    """A path may hold = too, as a partition's folder does."""
    files: dict[str, str] = {}
    for text in given:
        version, found, file = text.partition("=")
        if not found or "://" in version or Path(text).exists() or not (has_versions or Path(file).exists()):
            if has_versions and len(given) > 1:
                raise InputError(f"--reference: {text} needs its version, as in --reference VERSION={text}")
        elif files.setdefault(version.strip(), file) != file:
            raise InputError(f"--reference: version {version!r} is given twice")
    return files or given[-1]


def model_config(options: Namespace) -> ModelConfig:
    try:
        return ModelConfig(**model_settings(options))
    except ValidationError as error:
        raise as_flag(error) from None


def as_flag(error: ValidationError) -> InputError:
    """The problem, under the name of the flag that caused it."""
    place = [str(part) for part in error.errors()[0]["loc"]]
    message = explain(error)
    if not place:
        return InputError(message)
    cause = message.removeprefix(f"{'.'.join(place)}: ")
    if place[0] == "sources":
        return InputError(f"the source: {cause}")
    key = place[-1] if place[0] == "http" else "model" if place[0] == "models" else place[0]
    return InputError(f"{flag(key)}{' ' if cause == 'is required' else ': '}{cause}")
