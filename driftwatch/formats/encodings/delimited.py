"""CSV and TSV. Every cell is read as text, so that `007` and `NA` stay what they are."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from driftwatch import limits
from driftwatch.arrays import Ints
from driftwatch.formats.chunks import Fault, Lines, Reject, Wanted, count_of
from driftwatch.formats.encodings.logs import has_json

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_FRACTION = re.compile(r"-?\d*[.,]\d")
_WORD = re.compile(r"[._]*[^\W\d_]")  # tidymodels begins names with a dot
_NOT_SCORES = ("id", "label", "timestamp", "model")
csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class Header:
    line: int  # from 1
    separator: str
    names: list[str]


@lru_cache(256)
def find_header(head: bytes, is_known: Wanted) -> Header | None:
    """The early line and the separator that name the most fields; failing that, the most words."""
    candidates = [
        Header(number, separator, [name.strip() for name in cells])
        for number, line in enumerate(head.splitlines()[:_HEADER_WITHIN], 1)
        if not has_json(line)
        for separator in _SEPARATORS + " " * (b'" "' in line)  # R quotes names, and parts them by spaces
        for cells in _split([line.decode("utf-8-sig", "replace").removeprefix("# ")], separator)  # numpy's
        if any(cells) and len(cells) <= 10 * limits.CLASSES
    ]

    def merit(header: Header) -> tuple[int, int, int]:
        known = sum(map(is_known, header.names))
        if known:
            return known, len(header.names), -header.line
        return 0, sum(bool(_WORD.match(name)) for name in header.names), -header.line

    header = max(candidates, key=merit, default=None)
    return replace(header, names=["", *header.names]) if header and _has_row_names(head, header) else header


@lru_cache(256)
def header_line(head: bytes, is_known: Wanted) -> bytes:
    """Empty if the best that `find_header` finds is only a row."""
    header = find_header(head, is_known)
    if not header or not any(map(is_known, header.names)) or any(map(_FRACTION.match, header.names)):
        return b""
    return head.splitlines()[header.line - 1] + b"\n"


def goes_on_from(earlier_header: bytes, head: bytes, is_known: Wanted) -> bool:
    """Whether a table has no header, and its rows are as wide as that of an earlier file."""
    if header_line(head, is_known) or not (header := find_header(earlier_header, is_known)):
        return False
    lines = [line.decode(errors="replace") for line in head.splitlines()[:_HEADER_WITHIN]]
    # Truncation may have cut the first row in two.
    return any(len(row) == len(header.names) for row in _split(lines, header.separator))


def _has_row_names(head: bytes, header: Header) -> bool:
    """R's write.table begins each row with its name, and gives that column no heading."""
    lines = [line.decode(errors="replace") for line in head.splitlines()[header.line :][:_HEADER_WITHIN]]
    rows = list(filter(None, _split(lines[:-1] or lines, header.separator)))
    is_one_wider = all(len(row) == len(header.names) + 1 for row in rows) and any(row[-1] for row in rows)
    return is_one_wider and len({row[0] for row in rows} - {"0"}) == len(rows)


def find_new_header(data: bytes, header: Header, is_known: Wanted) -> tuple[int, int] | None:
    """The start and end of the first line that names the columns anew, as where files were joined."""
    known = [name for name in header.names if is_known(name)]
    # Any header that can be read names the scores.
    mark = min(known, key=lambda name: name.lower() in _NOT_SCORES, default="").encode().lower()
    if not mark or not all(
        byte in data or upper in data for byte, upper in zip(mark, mark.upper(), strict=True)
    ):
        return None
    lowered, end = data.lower(), 0
    while (found := lowered.find(mark, end)) >= 0:
        start, end = data.rfind(b"\n", 0, found) + 1, data.find(b"\n", found) + 1 or len(data)
        cells = next(_split([data[start:end].decode("utf-8-sig", "replace")], header.separator), [])
        names = [cell.strip() for cell in cells]
        named = {name.encode().lower() for name in names if is_known(name)}
        is_new = names not in (header.names, header.names[not header.names[0] :])
        is_row = any(map(_FRACTION.match, names))  # where columns are bare classes, its labels are known too
        if is_new and not is_row and mark in named and len(named) >= min(2, len(known)):
            return start, end
    return None


def read_table(lines: Lines, header: Header) -> tuple[pa.Table, Ints, list[Reject]]:
    """The rows, the line of each within the chunk, and the lines that are no rows."""
    skipped = max(0, header.line + 1 - lines.first_line) if lines.begins_with_head else 0
    data = b"".join(lines.data.splitlines(keepends=True)[skipped:]) if skipped else lines.data
    table = _read_clean(data, header, count_of(b"\n", data) if skipped else lines.newlines)
    rejects: list[Reject] = []
    if table is not None:
        origins: Ints = np.arange(len(table))
    else:
        table, origins, rejects = _read_carefully(data, header)
    # Files that were joined repeat their header.
    for cells in ([""] * len(header.names), header.names):
        if (skip := _rows_equal_to(table, cells)) is not None:
            table, origins = table.filter(pc.invert(skip)), origins[~skip.to_numpy()]
    return (
        table.rename_columns(header.names),
        origins + skipped,
        [(line + skipped, why) for line, why in rejects],
    )


def cells_by_name(line: bytes, header: Header) -> dict[str, str]:
    cells = next(_split([line.decode(errors="replace")], header.separator), [])
    return dict(zip(header.names, cells, strict=False))


def _rows_equal_to(table: pa.Table, cells: list[str]) -> pa.ChunkedArray | None:
    equal = True
    for column, cell in zip(table.columns, cells, strict=True):
        equal = pc.and_(equal, pc.equal(column, cell))
        if not pc.any(equal).as_py():
            return None
    return equal


def _schema(header: Header) -> pa.Schema:
    return pa.schema([(str(number), pa.string()) for number in range(len(header.names))])


def _read_clean(data: bytes, header: Header, newlines: int) -> pa.Table | None:
    """The fast way, which holds if each line is one good row."""
    schema = _schema(header)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=schema.names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=schema),
        )
    except pa.ArrowInvalid:
        return None
    return table if len(table) == newlines + (not data.endswith(b"\n")) else None


def _read_carefully(data: bytes, header: Header) -> tuple[pa.Table, Ints, list[Reject]]:
    """Line by line: Arrow gives no line numbers, and lets one stray quote swallow the rows after it."""
    lines = io.StringIO(data.decode("utf-8", "surrogateescape"), newline="").readlines()
    width = len(header.names)
    rows, origins, rejects = [], [], []
    for line, cells in _records(lines, header.separator, width):
        if cells is not None and not any(map(str.strip, cells)):
            continue
        if cells is None:
            rejects.append((line, Fault("invalid_row", "a quotation mark is not closed")))
        elif (len(cells) < width and all(header.names[len(cells) :])) or any(map(str.strip, cells[width:])):
            rejects.append((line, Fault("invalid_row", f"{len(cells)} cells, but the header has {width}")))
        elif not _is_unicode("".join(cells)):
            rejects.append((line, Fault("invalid_row", "not UTF-8 text; save the file as UTF-8")))
        else:
            rows.append(cells[:width] + [""] * (width - len(cells)))
            origins.append(line)
    columns = list(map(list, zip(*rows, strict=True))) or [[]] * width
    return pa.table(columns, schema=_schema(header)), np.array(origins, np.intp), rejects


def _records(lines: list[str], separator: str, width: int) -> Iterator[tuple[int, list[str] | None]]:
    line = 0
    while line < len(lines):
        start = line
        # A quoted cell may run over several lines, but not without end.
        reader = csv.reader(_from(lines, start), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells: list[str] | None = next(reader)
            if reader.line_num > 1 and len(cells or ()) != width:
                raise csv.Error
            line += reader.line_num
        except csv.Error:
            closed = lines[start].count('"') % 2 == 0
            cells = next(_split(lines[start : start + 1], separator), None) if closed else None
            line += 1
        yield start, cells


def _from(lines: list[str], start: int) -> Iterator[str]:
    return map(lines.__getitem__, range(start, min(len(lines), start + 1000)))


def _split(lines: list[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error:
        return


def _is_unicode(text: str) -> bool:
    return text.isascii() or not any("\udc80" <= character <= "\udcff" for character in text)
