"""`driftwatch replay`: the engine over finished files."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

lazy from rich.console import Console
lazy from rich.progress import Progress

from driftwatch.cli.logs import start_logging
from driftwatch.cli.options import model_config
from driftwatch.cli.records import usable_records
from driftwatch.cli.results import Results
from driftwatch.engine.gathering import Records, gathered
from driftwatch.engine.report import Report
from driftwatch.engine.revised import HeldReports
from driftwatch.errors import InputError
from driftwatch.formats.lakes.lake import Lake
from driftwatch.model import Model
from driftwatch.rejects import RejectLog
from driftwatch.time_order import in_time_order


def main(options: Namespace) -> int:
    start_logging(structured=False)
    config = model_config(options)
    lake = Lake(options.streams, without=[*config.reference_files, *filter(None, [options.report])])
    delay = 0 if config.audit and options.label_delay is None else options.label_delay
    model = Model(options.model or "default", config, live=False, label_delay=delay)
    inputs = map(Path, [*(each.path for each in lake.files), *config.reference_files])
    results = Results(model, options, Path(lake.name).name, inputs)
    with _progress(lake) as advance:
        for reports in _reports(lake, model, options.model, HeldReports(delay)):
            results.add(reports)
            advance()
    return results.finish()


def _reports(lake: Lake, model: Model, routed: str | None, held: HeldReports) -> Iterator[list[Report]]:
    chunks = lake.chunks(model.decoder.fields.is_needed_without_ids)
    damage: list[InputError] = []

    def up_to_any_damage() -> Iterator[Records]:
        """What was read before it is still reported."""
        try:
            yield from usable_records(chunks, lake.name, model.decoder, routed, model.count_faults)
        except InputError as error:
            damage.append(error)

    records = up_to_any_damage()
    if model.config.span:
        records = in_time_order(records)
    elif all(each.size for each in lake.files):  # a pipe may be slow to bring more
        records = gathered(records)
    for batch, segments in records:
        yield held.through(model.add(batch, segments, inf))
    last = model.flush(inf)
    RejectLog().note_engine_drops(model.name, lake.name, last.drops)
    yield held.through(last) + held.rest()
    if damage:
        raise damage[0]


@contextmanager
def _progress(lake: Lake) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    # Results are redirected only if they go to the terminal too, where they must appear above the bar.
    with Progress(
        console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Replaying", total=sum(each.size for each in lake.files) or None)
        yield lambda: bar.update(task, completed=lake.bytes_read)
