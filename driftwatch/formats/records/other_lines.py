"""The JSON in a log that is no record, and so no drop."""

from collections.abc import Set

from driftwatch.formats.chunks import Lines, Messages
from driftwatch.formats.encodings import logs
from driftwatch.formats.encodings.documents import JsonLines
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.records.opened_chunk import OpenedChunk


def skip_other_lines(opened: OpenedChunk, decoded: Decoded, record_keys: Set[str]) -> None:
    """A logger's line is a record, good or bad, only if it has a key that a record would have."""
    chunk, origins = opened.chunk, {origin for origin, _ in decoded.rejects}
    if opened.is_log and isinstance(chunk, Messages):
        logged = {origin: chunk.payloads[origin] or b"" for origin in origins}
    elif opened.table is None and isinstance(chunk, Lines):
        lines = JsonLines(chunk)
        logged = {origin: lines[origin] for origin in origins if logs.has_level(lines[origin])}
    else:
        return
    others = {
        origin
        for origin, line in logged.items()
        if (keys := logs.keys_in(line)) and keys.isdisjoint(record_keys)
    }
    decoded.skipped += [each for each in decoded.rejects if each[0] in others]
    decoded.rejects = [each for each in decoded.rejects if each[0] not in others]
