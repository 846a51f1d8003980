"""The audit's picks as a CSV for a spreadsheet, and a CSV of labels as the JSON Lines that a post holds."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from driftwatch.errors import InputError
from driftwatch.formats.audit.chances import DRAWN_FIELDS
from driftwatch.formats.chunks import Chunk, Lines
from driftwatch.formats.encodings.content import read_chunks
from driftwatch.formats.fields import FieldMap
from driftwatch.posteriors.spelling import header_key
lazy from driftwatch.formats.encodings.delimited import find_header, read_table

_FIELDS = ("model", "id", "label", *DRAWN_FIELDS)
_SNIFFED = 4096  # bytes
_FORMULA = r"\s*[=+\-@'].*|[\t\r].*"
# A spreadsheet saves these back changed: without leading zeros, rounded, as a date, or in capitals.
_NOT_KEPT = r"(?!(?:0|[1-9]\d{0,10})$)\d[\d\s.,:/%eE+\-]*|(?i:true|false)"
_NEEDS_APOSTROPHE = re.compile(f"{_FORMULA}|{_NOT_KEPT}", re.DOTALL)


def as_text(cell: object) -> str:
    """With an apostrophe in front where a spreadsheet would not leave it as it is. Ids match without it."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return f"'{text}" if _NEEDS_APOSTROPHE.fullmatch(text) else text


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue().encode()


def may_be_table(body: bytes) -> bool:
    start = body[:_SNIFFED].removeprefix(BOM_UTF8).lstrip()
    return not start.startswith((b"{", b"[")) and any(mark in start for mark in (b",", b";", b"\t", b"|"))


def labels_as_json(body: bytes, fields: Sequence[FieldMap]) -> bytes:
    """A row whose label is blank is left out: it has not been labelled yet."""
    field_of = {header_key(name): field for field in _FIELDS for each in fields for name in each.names(field)}

    def field_named(name: str) -> str | None:
        return field_of.get(header_key(name))

    chunks = read_chunks(
        io.BufferedReader(io.BytesIO(body)), "the body", lambda name: bool(field_named(name))
    )
    rows = (row for chunk in chunks for row in _rows(chunk, field_named))
    return msgspec.json.Encoder().encode_lines([row for row in rows if row["label"].strip()]) or b"[]"


def _rows(chunk: Chunk, field_named: Callable[[str], str | None]) -> Iterator[dict[str, str]]:
    header = (
        find_header(chunk.head, lambda name: bool(field_named(name))) if isinstance(chunk, Lines) else None
    )
    fields = list(map(field_named, header.names)) if header else []
    if not (isinstance(chunk, Lines) and header and "id" in fields and "label" in fields):
        raise InputError("the body is not JSON, nor a table with the columns id and label")
    table, _, rejects = read_table(chunk, header)
    if rejects:
        origin, fault = rejects[0]
        raise InputError(f"{chunk.place(origin)}: {fault.cause}")
    columns = {field: table.column(fields.index(field)).to_pylist() for field in _FIELDS if field in fields}
    if "model" in columns:
        columns["model"] = [name.removeprefix("'") for name in columns["model"]]
    return (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
