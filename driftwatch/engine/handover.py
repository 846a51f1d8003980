"""What an engine does when partitions of its source move between workers."""

from collections.abc import Collection, Iterable

import numpy as np

from driftwatch.engine.batch import groups
from driftwatch.engine.engine import Engine
from driftwatch.engine.report import Report
from driftwatch.engine.windows import OpenWindow


def oldest_open_offsets(engines: Iterable[Engine]) -> dict[int, int]:
    """By partition, the first record that some report still lacks. No commit may pass it."""
    held = [window.records() for engine in engines for _, _, window in engine.open_windows()]
    partitions = [records.partitions for records in held if records.partitions is not None]
    if not partitions:
        return {}
    offsets = np.concatenate([records.offsets for records in held if records.offsets is not None])
    return {partition: int(offsets[rows].min()) for partition, rows in groups(np.concatenate(partitions))}


def hand_over(engine: Engine, partitions: Collection[int]) -> list[Report]:
    """Report every record of these partitions now, so that their next owner need repeat none."""
    holding = [
        (stream, key)
        for stream, key, window in engine.open_windows()
        if (held := window.records().partitions) is not None and np.isin(held, list(partitions)).any()
    ]
    reports = [engine.close(stream, key) for stream, key in holding]
    _retire_unfed(engine, partitions)
    return reports


def abandon(engine: Engine, partitions: Collection[int]) -> None:
    """Forget the unreported records of these partitions, which another worker has read or will read."""
    for stream, key, window in engine.open_windows():
        records = window.records()
        if records.partitions is not None and (theirs := np.isin(records.partitions, list(partitions))).any():
            kept = records[~theirs]
            stream.state.open[key] = OpenWindow(window.opened, [kept], len(kept))
            if not len(kept):
                del stream.state.open[key]
            stream.revision += 1
    _retire_unfed(engine, partitions)


def _retire_unfed(engine: Engine, partitions: Collection[int]) -> None:
    for stream in engine.streams:
        if stream.state.partitions.intersection(partitions):
            stream.state.partitions.difference_update(partitions)
            stream.revision += 1
            if not stream.state.partitions:
                stream.forget()
