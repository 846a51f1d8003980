"""What a text file holds, going by its first lines, which may be garbage or a table's title."""

import re
from codecs import BOM_UTF8
from functools import lru_cache
from typing import Literal

from driftwatch.formats.chunks import Chunk, Lines, Wanted
from driftwatch.formats.encodings import logs
lazy from driftwatch.formats.encodings.delimited import find_header, header_line

TextKind = Literal["json lines", "indented json", "log", "table"]
_ONLY_BRACKETS_FIRST = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\{|\[[ \[{]*)[ \t\r]*\n")


def _is_json(head: bytes) -> bool:
    starts = [line.lstrip(BOM_UTF8 + b" \t")[:2] for line in head.split(b"\n", 30)[:30]]
    starts = [start for start in starts if start.strip()]
    records = sum(start.startswith((b"{", b"[{", b"[[")) for start in starts)
    return records > 0 and (starts[0].startswith(b"{") or 4 * records >= len(starts))


def _begins_with_header(head: bytes, wanted: Wanted) -> bool:
    first = head.partition(b"\n")[0].decode("utf-8-sig", "replace")
    return "{" not in first and sum(map(wanted, re.split("[,;\t|]", first))) > 1


@lru_cache(16)
def text_kind(head: bytes, wanted: Wanted) -> TextKind:
    if _ONLY_BRACKETS_FIRST.match(head):
        return "indented json"
    if logs.is_container_log(head):
        return "log"
    if _is_json(head) and not _begins_with_header(head, wanted):
        return "log" if logs.has_logger_lines(head) else "json lines"
    header = find_header(head, wanted)
    if header and any(map(wanted, header.names)):
        return "table"
    return "log" if logs.has_logger_lines(head) or logs.has_json(head) else "table"


def header_of(chunk: Chunk, wanted: Wanted) -> bytes:
    """The line that names its columns, if it is of a table in text."""
    if isinstance(chunk, Lines) and text_kind(chunk.head, wanted) == "table":
        return header_line(chunk.head, wanted)
    return b""
