"""`driftwatch demo`: the daemon on the bundled flights predictions, fed at a pace that can be watched."""

import math
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftwatch.cli.logs import start_logging
from driftwatch.cli.run import config_from, exit_cleanly_while_starting, serve
from driftwatch.daemon.loop import Daemon
from driftwatch.daemon.plan import prepare
from driftwatch.engine.ids import ids_from
from driftwatch.engine.labels.picking import WantedLabels
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Messages
from driftwatch.formats.encodings.content import open_file
from driftwatch.formats.encodings.parquet import read_parquet
from driftwatch.formats.values.times import TimeReader
from driftwatch.sources.source import Emit, Records, Source, Status

DATA = Path(__file__).parents[1] / "demo_data"
_STEP = 0.1  # seconds
_AUDIT, _LABEL_DELAY = 30, 3  # picks of a window; windows


class _PacedFlights(Source):
    def __init__(self, pace: float, until: float) -> None:
        self.pace, self.until = pace, until

    def read(self, emit: Emit, stop: Event) -> None:
        emit(Status(lag=0))
        started, size = time.monotonic(), max(1, round(self.pace * _STEP))
        with open_file(DATA / "stream.parquet") as file:
            for chunk in read_parquet(file, "flights", lambda _: True):
                times, _ = TimeReader(None).read(chunk.table["timestamp"].combine_chunks())
                table = chunk.table.slice(0, np.count_nonzero(times <= self.until))
                table = table.append_column("id", pa.array(chunk.first_row + np.arange(len(table))))
                for start in range(0, len(table), size):
                    row = chunk.first_row + start
                    if stop.wait(max(0, started + row / self.pace - time.monotonic())):
                        return
                    emit(Records(replace(chunk, table=table.slice(start, size), first_row=row)))
        stop.wait()


class _Labeller(Source):
    """Stands in for a team that labels the audit's picks, some windows late."""

    def __init__(self, wanted: Callable[[], Sequence[WantedLabels]]) -> None:
        self.wanted, self.next_window = wanted, 0

    def read(self, emit: Emit, stop: Event) -> None:
        emit(Status(lag=0))
        truth = pq.read_table(DATA / "stream.parquet", columns=["label"])["label"]
        while not stop.wait(_STEP):
            for window, texts, _ in self.wanted()[:-_LABEL_DELAY]:
                if window >= self.next_window:
                    self.next_window = window + 1
                    labels = [{"id": row, "label": truth[row - 1].as_py()} for row in ids_from(texts)]
                    emit(Records(Messages([msgspec.json.encode(labels)], lambda _: "the demo's labels")))


def main(options: Namespace) -> int:
    exit_cleanly_while_starting()
    if not 0 < options.pace < math.inf:
        raise InputError("--pace must be a number of records a second, above 0")
    (until,), faults = TimeReader(None).read([options.until or "9000-01-01"])
    if faults:
        raise InputError(f"--until: {faults[0].cause}")
    # The flights are from 2013, and must still page.
    model = {"reference": DATA / "reference.parquet", "max_event_age": "9999w", "audit": _AUDIT}
    source = {"url": str(DATA / "stream.parquet")}
    config = config_from(
        {
            "listen": options.listen,
            "public_url": options.public_url,
            "models": {"flights": model},
            "sources": {"flights": source, "labels": source | {"labels": True}},
        }
    )
    start_logging(structured=True)
    with tempfile.TemporaryDirectory(prefix="driftwatch-demo-") as state_dir:
        flights = _PacedFlights(options.pace, until)
        labeller = _Labeller(lambda: daemon.server.snapshot.models[0].wanted_labels)
        daemon: Daemon = Daemon(
            prepare(config),
            Path(state_dir),
            lambda: config,
            lambda each, *_: labeller if each.labels else flights,
        )
        url = daemon.server.url
        print(
            "A model's guesses at how late New York's flights will arrive, from 1 March 2013 on.\n"
            "Watch the share of very_late when the snowstorm of 8 March comes.\n"
            f"{_AUDIT} flights of each window are audited, {_LABEL_DELAY} windows late. Ctrl-C stops.\n\n"
            f"  Page     {url}/\n  Metrics  {url}/metrics\n  Reports  {url}/api/reports\n",
            flush=True,
        )
        return serve(daemon)
