"""A chunk opened as far as is possible without knowing the model: JSON payloads, or a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
lazy import pyarrow as pa

from driftwatch.arrays import Ints
from driftwatch.formats.chunks import Chunk, Columns, Reject
from driftwatch.formats.encodings.documents import decode_all, plain_record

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

    def first(self, count: int) -> OpenedChunk:
        return self.part(np.arange(min(count, len(self.origins))))

    def as_documents(self) -> OpenedChunk:
        """With each payload one JSON object."""
        documents = decode_all(self.payloads, _if_object).placed(self.origins)
        rejects = self.rejects + documents.rejects
        return replace(self, origins=documents.origins, payloads=documents.decoded, rejects=rejects)


def found_fields(opened: OpenedChunk) -> list[str]:
    """The columns of a table, or the keys of the first JSON record."""
    if isinstance(opened.chunk, Columns):
        return opened.chunk.all_names
    if opened.table is not None:
        return opened.table.column_names
    return list(next(iter(decode_all(opened.payloads[:30], plain_record).decoded), {}))


def _if_object(payload: bytes) -> bytes:
    _any_object(payload)
    return payload
