"""Opening a chunk: a table is parsed, and JSON is taken out of its compression, log or event."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.formats.chunks import Chunk, Columns, Enclosed, Lines, Messages, Unreadable, holds
from driftwatch.formats.encodings import cloud_events, logs
from driftwatch.formats.encodings.documents import JsonLines
from driftwatch.formats.encodings.message_values import json_values
from driftwatch.formats.encodings.text_kinds import text_kind
from driftwatch.formats.fields import FieldMap, steps
from driftwatch.formats.lakes.partitions import partition_values
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.values.times import TimeReader
lazy from driftwatch.formats.encodings.delimited import find_header, read_table

_SAMPLE_BYTES = 4096  # at each end of a message, in which the keys of an envelope are looked for


def open_chunk(chunk: Chunk, fields: FieldMap) -> OpenedChunk:
    """All of a file's chunk. Of messages, only the first run."""
    return next(open_runs(chunk, fields))


def open_runs(chunk: Chunk, fields: FieldMap) -> Iterator[OpenedChunk]:
    """More than one only where compressed messages are too large to be held at once."""
    match chunk:
        case Columns():
            origins = np.arange(len(chunk.table))
            yield OpenedChunk(chunk, origins, table=chunk.table, partition=partition_values(chunk.name))
        case Unreadable():
            yield OpenedChunk(chunk, np.arange(0), rejects=[(0, chunk.fault)])
        case Lines():
            yield from _open_lines(chunk, fields)
        case Messages():
            for opened in _as_json(OpenedChunk(chunk, np.arange(0))):
                sample = _sample(opened.payloads)
                if holds(sample, b'"log"') and (b'"stdout"' in sample or b'"stderr"' in sample):
                    opened = _out_of_log(opened.as_documents())
                yield from _out_of_events(opened, sample, fields)


def _open_lines(chunk: Lines, fields: FieldMap) -> Iterator[OpenedChunk]:
    kind, partition = text_kind(chunk.head, fields.is_known), partition_values(chunk.name)
    if kind == "table" and (header := find_header(chunk.head, fields.is_known)):
        table, origins, rejects = read_table(chunk, header)
        yield OpenedChunk(chunk, origins, table=table, rejects=rejects, partition=partition)
        return
    lines = JsonLines(chunk)
    opened = OpenedChunk(chunk, np.arange(len(lines)), lines, partition=partition)
    sample = chunk.head if kind == "log" else chunk.head[: 16 * _SAMPLE_BYTES]
    yield from _out_of_events(_out_of_log(opened) if kind == "log" else opened, sample, fields)


def _as_json(opened: OpenedChunk) -> Iterator[OpenedChunk]:
    assert isinstance(opened.chunk, Messages)
    for run, payloads, rejects in json_values(opened.chunk):
        earlier = [] if run.start else opened.rejects
        yield replace(
            opened, origins=np.arange(run.start, run.stop), payloads=payloads, rejects=earlier + rejects
        )


def _sample(payloads: Sequence[bytes | None]) -> bytes:
    present = list(filter(None, payloads))
    if max(map(len, present), default=0) > 2 * _SAMPLE_BYTES:
        present = [each[:_SAMPLE_BYTES] + each[-_SAMPLE_BYTES:] for each in present]
    return b"".join(present)


def _out_of_log(opened: OpenedChunk) -> OpenedChunk:
    return replace(_inside(opened, logs.json_in_log(_numbered(opened))), is_log=True)


def _out_of_events(opened: OpenedChunk, sample: bytes, fields: FieldMap) -> Iterator[OpenedChunk]:
    """Events stay closed if a field is mapped to a path inside their `data`."""
    is_mapped = any(steps(path)[0] == "data" for path in fields.mapped.values())
    if is_mapped or not any(holds(sample, mark) for mark in cloud_events.MARKS):
        yield opened
    else:
        documents = opened.as_documents()
        yield from _as_json(_inside(documents, cloud_events.data_in_events(_numbered(documents))))


def _numbered(opened: OpenedChunk) -> Iterable[tuple[int, bytes]]:
    return zip(opened.origins.tolist(), map(bytes, opened.payloads), strict=True)


def _inside(opened: OpenedChunk, contents: Iterable[Enclosed]) -> OpenedChunk:
    """What envelopes held, as messages of their own. What an envelope does not say, its chunk may."""
    # A blank stands for each envelope that was rejected, so that it keeps a place.
    found = [*contents, *(Enclosed(origin, b"") for origin, _ in opened.rejects)]
    rejects = [(at, fault) for at, (_, fault) in enumerate(opened.rejects, len(found) - len(opened.rejects))]
    outer, origins = opened.chunk, np.array([each.origin for each in found], np.intp)
    sent = outer if isinstance(outer, Messages) else Messages([], outer.place)

    def headers(at: int) -> Mapping[str, str]:
        return {**(sent.headers(found[at].origin) if sent.headers else {}), **(found[at].headers or {})}

    @cache
    def times() -> Floats:
        stated = TimeReader(None).read([each.time for each in found])[0]
        return np.where(np.isnan(stated), sent.times()[origins], stated) if sent.times else stated

    inner = Messages(
        [each.payload for each in found],
        lambda at: outer.place(found[at].origin),
        headers if sent.headers or any(each.headers for each in found) else None,
        times if sent.times or any(each.time for each in found) else None,
        None if sent.partitions is None else sent.partitions[origins],
        None if sent.offsets is None else sent.offsets[origins],
    )
    return replace(
        opened,
        chunk=inner,
        origins=np.arange(len(found)),
        payloads=inner.payloads,
        rejects=rejects,
        outer_origins=origins if opened.outer_origins is None else opened.outer_origins[origins],
    )
