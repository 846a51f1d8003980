"""Hive partitions: a folder called `region=eu` gives that field to every record below it."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from driftwatch.formats.fields import FieldMap
from driftwatch.formats.values.columns import Column, filled_from
from driftwatch.posteriors.spelling import header_key
lazy from driftwatch.formats.records.rows import Rows

_NULL = "__HIVE_DEFAULT_PARTITION__"


@lru_cache(64)
def partition_values(path: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {header_key(unquote(name)): unquote(value) for name, _, value in pairs if value not in ("", _NULL)}


def partition_value(partition: Mapping[str, str], fields: FieldMap, field: str) -> str | None:
    return next(filter(None, map(partition.get, map(header_key, fields.names(field)))), None)


def with_partition(rows: Rows, partition: Mapping[str, str], fields: FieldMap) -> Rows:
    return _PartitionRows(rows, partition, fields) if partition else rows


class _PartitionRows:
    """A record's own field wins over its folder's."""

    def __init__(self, rows: Rows, partition: Mapping[str, str], fields: FieldMap) -> None:
        self.rows, self.partition, self.fields = rows, partition, fields
        self.origins, self.starts_with = rows.origins, rows.starts_with

    def column(self, field: str) -> Column | None:
        own, value = self.rows.column(field), partition_value(self.partition, self.fields, field)
        if value is None or not (own is None or isinstance(own, list)):
            return own
        return filled_from(own, [value] * len(self.origins))
