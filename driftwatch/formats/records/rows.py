"""Records whose fields can be had by name, whether they came as JSON or as a table."""

from collections.abc import Mapping
from typing import Any, Protocol

lazy import pyarrow as pa

from driftwatch.arrays import Floats, Ints
from driftwatch.formats.chunks import Reject
from driftwatch.formats.fields import OF_FEW_NAMES, FieldMap, steps
from driftwatch.formats.lakes.partitions import partition_value
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.values.cells import dig
from driftwatch.formats.values.columns import Column, distinct, values
from driftwatch.posteriors.spelling import header_key, loosely


class Rows(Protocol):
    @property
    def origins(self) -> Ints:
        """For each record, its message, line or row in the chunk."""

    def column(self, field: str) -> Column | None:
        """None if no record has the field."""

    def starts_with(self, field: str) -> bool:
        """Whether the first record has the field: a cheap hint of what the others have."""


class JsonRows:
    def __init__(self, shape: JsonShape, records: list[Any], origins: Ints) -> None:
        self.shape, self.records, self.origins = shape, records, origins
        self._absent = shape.absent_from(records)

    def column(self, field: str) -> Column | None:
        return self.shape.column(self.records, field, self._absent)

    def plain_numbers(self, fields: list[str]) -> Floats | None:
        return self.shape.plain_numbers(self.records, fields, self._absent)

    def starts_with(self, field: str) -> bool:
        return self.shape.column(self.records[:1], field, self._absent) is not None


class TableRows:
    def __init__(self, table: pa.Table, origins: Ints, fields: FieldMap) -> None:
        self.table, self.origins, self.fields = table, origins, fields
        self.names: list[str] = table.column_names
        self._by_key = {header_key(name): name for name in reversed(self.names)} | {
            name: name for name in self.names
        }

    def column(self, field: str) -> Column | None:
        found = self._as_stored(field)
        is_decoded = isinstance(found, pa.DictionaryArray) and field not in OF_FEW_NAMES
        return found.dictionary_decode() if is_decoded else found

    def _as_stored(self, field: str) -> Any:
        for name in self.fields.names(field):
            if (column := self._named(name)) is not None:
                return column
            first, *inner = steps(name)
            if inner and (outer := self._named(first)) is not None:
                found = [dig(value, inner) for value in values(outer)]
                if found.count(None) < len(found):
                    return found
        if field.startswith("p_"):  # p_1.0 and p_True are p_1
            wanted = loosely(field[2:])
            for name in self.names:
                if (own := self.fields.class_of(name)) is not None and loosely(own) == wanted:
                    return self._named(name)
        return None

    def starts_with(self, field: str) -> bool:
        return True

    def _named(self, name: str) -> pa.Array | None:
        found = self._by_key.get(name, self._by_key.get(header_key(name)))
        if found is None:
            return None
        chunks = self.table.column(self.names.index(found))
        return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


class _PartitionRows:
    """A record's own field wins over its folder's."""

    def __init__(self, rows: Rows, partition: Mapping[str, str], fields: FieldMap) -> None:
        self.rows, self.partition, self.fields = rows, partition, fields
        self.origins, self.starts_with = rows.origins, rows.starts_with

    def column(self, field: str) -> Column | None:
        own, value = self.rows.column(field), partition_value(self.partition, self.fields, field)
        if value is None:
            return own
        if own is None:
            return [value] * len(self.origins)
        if {None, ""}.isdisjoint(distinct(own)[0]):
            return own
        return [value if each in (None, "") else each for each in values(own)]


def with_partition(rows: Rows, partition: Mapping[str, str], fields: FieldMap) -> Rows:
    return _PartitionRows(rows, partition, fields) if partition else rows


def rows_of(opened: OpenedChunk, shape: JsonShape, fields: FieldMap) -> tuple[Rows, list[Reject]]:
    if opened.table is not None:
        return with_partition(TableRows(opened.table, opened.origins, fields), opened.partition, fields), []
    documents = shape.documents(opened.payloads).placed(opened.origins)
    rows = JsonRows(shape, documents.decoded, documents.origins)
    return with_partition(rows, opened.partition, fields), documents.rejects
