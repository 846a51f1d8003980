"""A chunk opened as far as is possible without knowing the model: JSON payloads, or a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import msgspec
import numpy as np
lazy import pyarrow as pa

from driftwatch.arrays import Floats, Ints
from driftwatch.formats.chunks import Chunk, Columns, Enclosed, Lines, Messages, Reject, Unreadable, holds
from driftwatch.formats.encodings import cloud_events, logs
from driftwatch.formats.encodings.documents import JsonLines, decode_all
from driftwatch.formats.encodings.message_values import json_values
from driftwatch.formats.encodings.text_kinds import text_kind
from driftwatch.formats.fields import FieldMap, steps
from driftwatch.formats.records.partitions import partition_values
from driftwatch.formats.values.times import TimeReader
lazy from driftwatch.formats.encodings.delimited import find_header, read_table

_SAMPLE_BYTES = 4096  # at each end of a message, in which the keys of an envelope are looked for
plain_record = msgspec.json.Decoder(dict[str, Any]).decode
_any_object = msgspec.json.Decoder(msgspec.defstruct("record", [], gc=False)).decode


@dataclass
class OpenedChunk:
    chunk: Chunk
    origins: Ints  # for each payload or row, its place in the chunk
    payloads: Sequence[Any] = ()
    table: pa.Table | None = None
    rejects: list[Reject] = field(default_factory=list)
    partition: Mapping[str, str] = field(default_factory=dict)  # fields that its file's path gives
    # If `chunk` is what was found inside envelopes, the place of each in the chunk that the source gave.
    outer_origins: Ints | None = None
    is_log: bool = False  # which also has lines that are no records

    def part(self, rows: Ints) -> OpenedChunk:
        part = replace(self, origins=self.origins[rows], rejects=[])
        if self.table is not None:
            part.table = self.table.take(rows)
        else:
            part.payloads = [self.payloads[row] for row in rows.tolist()]
        return part

    def as_documents(self) -> OpenedChunk:
        """With each payload one JSON object."""
        documents = decode_all(self.payloads, _if_object)
        rejects = self.rejects + [(int(self.origins[at]), fault) for at, fault in documents.rejects]
        return replace(
            self, origins=self.origins[documents.origins], payloads=documents.decoded, rejects=rejects
        )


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


def found_fields(opened: OpenedChunk) -> list[str]:
    """The columns of a table, or the keys of the first JSON record."""
    if isinstance(opened.chunk, Columns):
        return opened.chunk.all_names
    if opened.table is not None:
        return opened.table.column_names
    return list(next(iter(decode_all(opened.payloads[:30], plain_record).decoded), {}))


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


def _if_object(payload: bytes) -> bytes:
    _any_object(payload)
    return payload
