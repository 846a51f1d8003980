"""All that some records hold, whether or not a field is read from it."""

from collections.abc import Iterator
from typing import Any

from driftwatch.formats.encodings.documents import decode_all, plain_record
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.values.cells import nested
from driftwatch.formats.values.columns import values

MOST_CELLS, _DEPTH = 200_000, 4


def every_column(opened: OpenedChunk) -> dict[str, list[Any]]:
    """By its path, as --field takes it. The first record says which there are."""
    if opened.table is None:
        top = _keyed(decode_all(opened.payloads, plain_record).decoded)
    else:
        top = dict(zip(opened.table.column_names, map(values, opened.table), strict=True))
    return dict(_by_path(top, _DEPTH))


def _keyed(records: list[Any]) -> dict[str, list[Any]]:
    keys = list(records[0])[: MOST_CELLS // len(records)] if records else []
    return {str(key): [each.get(key) if isinstance(each, dict) else None for each in records] for key in keys}


def _by_path(columns: dict[str, list[Any]], depth: int) -> Iterator[tuple[str, list[Any]]]:
    for name, column in columns.items():
        if not name or not column:
            continue
        column = list(map(nested, column))
        yield name, column
        if depth and isinstance(column[0], dict):
            inner = {f"{name}.{key}": each for key, each in _keyed(column).items()}
            yield from _by_path(inner, depth - 1)
        elif depth and isinstance(column[0], list) and len(column[0]) == 1:
            only = [each[0] if isinstance(each, list) and each else None for each in column]
            yield from _by_path({f"{name}[0]": only}, depth - 1)
