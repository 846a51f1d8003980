"""A chunk opened as far as is possible without knowing the model: JSON payloads, or a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.formats.chunks import Chunk, Columns, Lines, Messages, Reject, Unreadable
from driftwatch.formats.encodings.lines import text_encoding
from driftwatch.formats.fields import FieldMap

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class OpenedChunk:
    chunk: Chunk
    origins: Ints  # for each payload or row, its place in the chunk
    payloads: Sequence[Any] = ()
    table: pa.Table | None = None
    rejects: list[Reject] = field(default_factory=list)

    def part(self, rows: Ints) -> OpenedChunk:
        if self.table is not None:
            return OpenedChunk(self.chunk, self.origins[rows], table=self.table.take(rows))
        return OpenedChunk(self.chunk, self.origins[rows], [self.payloads[row] for row in rows.tolist()])


def open_chunk(chunk: Chunk, fields: FieldMap) -> OpenedChunk:
    match chunk:
        case Messages():
            return OpenedChunk(chunk, np.arange(len(chunk.payloads)), chunk.payloads)
        case Columns():
            return OpenedChunk(chunk, np.arange(len(chunk.table)), table=chunk.table)
        case Unreadable():
            return OpenedChunk(chunk, np.arange(0), rejects=[(0, chunk.fault)])
        case Lines():
            return _open_lines(chunk, fields)


def _open_lines(chunk: Lines, fields: FieldMap) -> OpenedChunk:
    if text_encoding(chunk.head) == "delimited":
        from driftwatch.formats.encodings.delimited import find_header, read_table

        if header := find_header(chunk.head, fields):
            table, origins, rejects = read_table(chunk, header)
            return OpenedChunk(chunk, origins, table=table, rejects=rejects)
    lines = chunk.data.split(b"\n")
    return OpenedChunk(chunk, np.arange(len(lines)), lines)
