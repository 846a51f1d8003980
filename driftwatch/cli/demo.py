"""`driftwatch demo`: the daemon on the bundled flights predictions, fed at a pace that can be watched."""

import math
import tempfile
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np

from driftwatch.cli.logs import start_logging
from driftwatch.cli.run import config_from, exit_cleanly_while_starting, serve
from driftwatch.daemon.loop import Daemon
from driftwatch.daemon.plan import prepare
from driftwatch.errors import InputError
from driftwatch.formats.encodings.content import open_file
from driftwatch.formats.encodings.parquet import read_parquet
from driftwatch.formats.times import TimeReader
from driftwatch.sources.source import Emit, Records, Source, Status

DATA = Path(__file__).parents[1] / "demo_data"
_STEP = 0.1  # seconds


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
                for start in range(0, len(table), size):
                    row = chunk.first_row + start
                    if stop.wait(max(0, started + row / self.pace - time.monotonic())):
                        return
                    emit(Records(replace(chunk, table=table.slice(start, size), first_row=row)))
        stop.wait()


def main(options: Namespace) -> int:
    exit_cleanly_while_starting()
    if not 0 < options.pace < math.inf:
        raise InputError("--pace must be a number of records a second, above 0")
    (until,), faults = TimeReader(None).read([options.until or "9000-01-01"])
    if faults:
        raise InputError(f"--until: {faults[0].cause}")
    # The flights are from 2013, and must still page.
    model = {"reference": DATA / "reference.parquet", "max_event_age": "9999w"}
    source = {"url": str(DATA / "stream.parquet")}
    config = config_from(
        {
            "listen": options.listen,
            "public_url": options.public_url,
            "models": {"flights": model},
            "sources": {"flights": source},
        }
    )
    start_logging(structured=True)
    with tempfile.TemporaryDirectory(prefix="driftwatch-demo-") as state_dir:
        daemon = Daemon(
            prepare(config), Path(state_dir), lambda: config, lambda *_: _PacedFlights(options.pace, until)
        )
        url = daemon.server.url
        print(
            "A model's guesses at how late New York's flights will arrive, from 1 March 2013 on.\n"
            "Watch the share of very_late when the snowstorm of 8 March comes. Ctrl-C stops.\n\n"
            f"  Page     {url}/\n  Metrics  {url}/metrics\n  Reports  {url}/api/reports\n",
            flush=True,
        )
        return serve(daemon)
