"""Which of a stream's closed windows are judged together. Each report is as if its window were alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftwatch.engine.batch import Batch
from driftwatch.engine.estimate.window_estimate import WindowEstimates
from driftwatch.engine.expected.expected import Outlook
from driftwatch.engine.versions import Reading
from driftwatch.engine.windowing.windower import ClosedWindow

_MOST_SCORES = 100_000  # so that their arrays stay in the processor's cache
_MOST_WINDOWS = 128  # since the shift rule tests the rest of a run again whenever an alert ends


class Run(NamedTuple):
    """Successive windows alike in leading version and in fit, between which no cycle is fitted."""

    records: Sequence[Batch]
    readings: Sequence[Reading]
    estimates: WindowEstimates
    outlooks: Sequence[Outlook]


def read_together(closed: Sequence[ClosedWindow]) -> Iterator[tuple[list[Batch], bool]]:
    """Some windows' records at a time, and whether they are late. A late window is alone."""
    together: list[Batch] = []
    scores = 0
    for window in closed:
        records = window.records()
        scores += records.scores.size
        if together and (window.is_late or scores > _MOST_SCORES or len(together) == _MOST_WINDOWS):
            yield together, False
            together, scores = [], records.scores.size
        if window.is_late:
            yield [records], True
            scores = 0
        else:
            together.append(records)
    if together:
        yield together, False


def end_of_run(readings: Sequence[Reading], start: int) -> int:
    """At the latest. A blind window is alone."""
    if readings[start].is_blind:
        return start + 1
    fits = readings[start].misfit is None
    for at, reading in enumerate(readings[start + 1 :], start + 1):
        if reading.has_new_leader or reading.is_blind or (reading.misfit is None) != fits:
            return at
    return len(readings)
