"""Making a stream's current level the expected one, and undoing that."""

from typing import TypedDict

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.batch import WHOLE
from driftwatch.engine.expected.recent import Measured
from driftwatch.engine.report import Shares, by_class
from driftwatch.engine.stream import Stream
from driftwatch.engine.streams import Streams
from driftwatch.errors import InputError, quoted, suggestion

_HAS_MOVED = 2.0  # standard errors, for a segment that does not alert to be accepted with its model


class NoSuchSegmentError(InputError):
    pass


class Change(TypedDict):
    """Of the shares that one stream expects, on average over the week."""

    segment: str
    before: Shares
    expected: Shares
    records: int  # that the level was measured on; 0 if it follows from another's, or is the baseline


def accept(streams: Streams, segment: str, now: float) -> list[Change]:
    """The whole, with the segments that have moved; or one segment, which moves the whole by its part."""
    if (measured := _stream(streams, segment).measure_level()) is None:
        raise InputError("no window has been judged yet, so there is no level to accept")
    levels = {segment: measured} | (_moved_segments(streams) if segment == WHOLE else {})
    before = _averages(streams)
    for name, each in levels.items():
        window, with_model = _stream(streams, name).state.windows, name != segment
        streams.expectations.accept(name, each.level, window, now, with_model=with_model)
    if segment == WHOLE:
        streams.expectations.settle_segments()
    return _apply(streams, before, {name: each.records for name, each in levels.items()})


def undo(streams: Streams, segment: str) -> list[Change]:
    if not streams.expectations.has(segment):  # an idle segment's acceptance outlives its stream
        _stream(streams, segment)
    before = _averages(streams) | {segment: streams.expectations.average(segment)}
    undone = [name for name in streams.expectations.undo(segment) if name in before]
    return _apply(streams, before, dict.fromkeys(undone, 0)) if undone else []


def _stream(streams: Streams, segment: str) -> Stream:
    by_name = {stream.segment: stream for stream in streams}
    if segment not in by_name:
        hint = suggestion(segment, by_name.keys() - {WHOLE})
        raise NoSuchSegmentError(f"there is no segment {quoted(segment)}{hint}")
    return by_name[segment]


def _averages(streams: Streams) -> dict[str, Floats]:
    return {stream.segment: streams.expectations.average(stream.segment) for stream in streams}


def _moved_segments(streams: Streams) -> dict[str, Measured]:
    moved = {}
    for stream in streams:
        if stream.segment != WHOLE and (measured := stream.measure_level()):
            gaps = measured.level.unmixed - streams.expectations.of(stream.segment).level.unmixed
            is_far = np.any(gaps * gaps > _HAS_MOVED**2 * measured.level.variance)
            memory = stream.state.memory
            if is_far or memory.evidence.alerts or memory.labels.alerts.directions:
                moved[stream.segment] = measured
    return moved


def _apply(streams: Streams, before: dict[str, Floats], records: dict[str, int]) -> list[Change]:
    """Tell the streams in `records`, and the whole, that they expect something else."""
    changes, classes, live = [], streams.whole.model.classes, {stream.segment for stream in streams}
    for name in dict.fromkeys([*records, WHOLE]):
        after = streams.expectations.average(name)
        if name in live:
            streams.to_change(name).expect_anew(before[name], after, is_own=name in records)
        shares = by_class(classes, before[name]), by_class(classes, after)
        changes.append(
            Change(segment=name, before=shares[0], expected=shares[1], records=records.get(name, 0))
        )
    return changes
