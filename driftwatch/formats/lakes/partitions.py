"""Hive partitions: a folder called `region=eu` gives that field to every record below it."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from driftwatch.formats.fields import FieldMap
from driftwatch.posteriors.spelling import header_key

_NULL = "__HIVE_DEFAULT_PARTITION__"


@lru_cache(64)
def partition_values(path: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {header_key(unquote(name)): unquote(value) for name, _, value in pairs if value not in ("", _NULL)}


def partition_value(partition: Mapping[str, str], fields: FieldMap, field: str) -> str | None:
    return next(filter(None, map(partition.get, map(header_key, fields.names(field)))), None)
