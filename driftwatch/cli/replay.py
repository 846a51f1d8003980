"""`driftwatch replay`: the engine over finished files."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

from driftwatch.cli.logs import start_logging
from driftwatch.cli.options import model_config
from driftwatch.cli.results import Results
from driftwatch.engine.report import Report
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.decoder import Decoded
from driftwatch.formats.lake import Lake
from driftwatch.formats.opened_chunk import open_chunk
from driftwatch.formats.reference import found_fields, mapping_advice
from driftwatch.formats.routing import Router
from driftwatch.formats.serving.response import ENVELOPES
from driftwatch.model import Model
from driftwatch.rejects import RejectLog
from driftwatch.time_order import Records, in_time_order

# These say that the file is being read the wrong way, and the few records that pass would mislead.
_MISREAD = ("not_probabilities", "ambiguous_date")
_HELD_CHUNKS = 3


def main(options: Namespace) -> int:
    start_logging(structured=False)
    config = model_config(options)
    lake = Lake(options.streams, without=[*config.reference_files, *filter(None, [options.report])])
    model = Model(options.model or "default", config, live=False, label_delay=options.label_delay)
    inputs = map(Path, [*(each.path for each in lake.files), *config.reference_files])
    results = Results(model, options, Path(lake.name).name, inputs)
    chunks = lake.chunks(model.decoder.fields.is_needed_without_ids)
    with _progress(lake) as advance:
        for reports in _reports(chunks, lake.name, model, options.model):
            results.add(reports)
            advance()
    return results.finish()


def _reports(chunks: Iterator[Chunk], name: str, model: Model, routed: str | None) -> Iterator[list[Report]]:
    rejects = RejectLog()
    damage: list[InputError] = []

    def up_to_any_damage() -> Iterator[Records]:
        """What was read before it is still reported."""
        try:
            yield from _records(chunks, name, model, routed, rejects)
        except InputError as error:
            damage.append(error)

    records = up_to_any_damage()
    for batch, segments in in_time_order(records) if model.config.span else records:
        yield model.add(batch, segments, inf).reports
    last = model.flush(inf)
    rejects.note_engine_drops(model.name, name, last.drops)
    yield last.reports
    if damage:
        raise damage[0]


def _records(
    chunks: Iterator[Chunk], name: str, model: Model, routed: str | None, rejects: RejectLog
) -> Iterator[Records]:
    router, usable = Router({model.name: model.decoder}, None if routed else model.name), 0
    unlogged: list[tuple[Chunk, Decoded]] = []  # so that a file that is all bad gets one message, not many
    for chunk, by_model in ((each, part) for each in chunks for part in router.decode_in_parts(each)):
        decoded = by_model.get(model.name) or model.decoder.nothing([])
        _refuse_if_misread(chunk, decoded, is_first=not usable)
        model.count_faults(decoded)
        usable += len(decoded.batch)
        if usable or ((decoded.rejects or decoded.skipped) and len(unlogged) < _HELD_CHUNKS):
            unlogged.append((chunk, decoded))
        while usable and unlogged:
            earlier, part = unlogged.pop(0)
            faults = [reject for reject in part.rejects if reject[1].reason != "other_model"]
            rejects.note("dropped a record", model.name, earlier, faults)
            rejects.note("ignored a label", model.name, earlier, part.bad_labels)
        yield decoded.batch, decoded.segments
    if not usable:
        raise InputError(_why_nothing(name, model, unlogged))


def _refuse_if_misread(chunk: Chunk, decoded: Decoded, is_first: bool) -> None:
    misread = [(origin, fault) for origin, fault in decoded.rejects if fault.reason in _MISREAD]
    is_undecided = any(fault.reason == "ambiguous_date" for _, fault in misread)
    if is_undecided or (is_first and len(misread) > max(20, 3 * len(decoded.batch))):
        raise InputError(f"{chunk.place(misread[0][0])}: {misread[0][1].cause}")


def _why_nothing(name: str, model: Model, unusable: list[tuple[Chunk, Decoded]]) -> str:
    if not unusable:
        return f"{name}: there are no records"
    chunk, decoded = unusable[0]
    origin, fault = (decoded.rejects or decoded.skipped)[0]
    cause = fault.cause
    if fault.reason == "missing_scores" and model.config.input_format == "flat":
        found = found_fields(open_chunk(chunk, model.decoder.fields))
        logs = ENVELOPES.intersection(found)
        cause += f". {mapping_advice(found)}" + ", or name the serving log with --input-format" * bool(logs)
    return f"no record can be used. {chunk.place(origin)}: {cause}"


@contextmanager
def _progress(lake: Lake) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # Results are redirected only if they go to the terminal too, where they must appear above the bar.
    with Progress(
        console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Replaying", total=sum(each.size for each in lake.files) or None)
        yield lambda: bar.update(task, completed=lake.bytes_read)
