"""The stored history of the streams that are being looked at."""

import time
from collections.abc import Iterable
from threading import Lock
from typing import NamedTuple

import msgspec
from xxhash import xxh64_hexdigest

from driftwatch.engine.report import Report
from driftwatch.verdicts.history import History
from driftwatch.web.backend import Backend
from driftwatch.web.series import Series, history_json

# Reports grow with the number of classes, so many classes get a shorter history.
_MOST_WINDOWS, _MOST_SHARES, _FEWEST_WINDOWS = 5000, 30_000, 100
_REST = 10  # times as long as a reading took, before the next: viewers must not take the engine's core
_KEPT = 16


class Stored(NamedTuple):
    history: History | None
    json: bytes
    digest: str
    saved_at: float  # of the checkpoint that was read
    rests_until: float


class Histories:
    def __init__(self) -> None:
        self._read: dict[tuple[str, str], Stored] = {}  # the most recently asked for last
        self._lock = Lock()

    def get(self, backend: Backend, model: str, segment: str, classes: int) -> Stored:
        """Blocks, so call it from a thread."""
        with self._lock:
            stored, saved_at = (
                self._read.pop((model, segment), None),
                backend.snapshot.checkpoint.succeeded_at,
            )
            if stored is None or (stored.saved_at != saved_at and time.monotonic() >= stored.rests_until):
                started = time.thread_time()
                depth = max(_FEWEST_WINDOWS, min(_MOST_WINDOWS, _MOST_SHARES // classes))
                history, json = _summed_up(backend.read_reports([model], segment, depth))
                rests_until = time.monotonic() + _REST * (time.thread_time() - started)
                stored = Stored(history, json, xxh64_hexdigest(json), saved_at, rests_until)
            self._read[model, segment] = stored
            if len(self._read) > _KEPT:
                del self._read[next(iter(self._read))]
            return stored


def _summed_up(reports: Iterable[bytes]) -> tuple[History | None, bytes]:
    """Of the reports since the classes last changed, as they may with a new reference."""
    history, series = None, Series([])
    for text in reports:
        report: Report = msgspec.json.decode(text)
        if report.get("late"):
            continue
        if history and report["baseline"].keys() == history.latest["baseline"].keys():
            history.add(report)
        else:
            history, series = History(report), Series(list(report["baseline"]))
        series.add(report)
    return history, msgspec.json.encode(history and history_json(history, series))
