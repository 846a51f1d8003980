"""Avro, rewritten as JSON, so that fields, routing and serving logs are read in one way.

Source: the Apache Avro specification, "Object Container Files". fastavro decodes the records. The blocks
are opened here, so that Arrow's Snappy serves, and so that a block's size has a limit.
"""

import bz2
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader, BytesIO
from typing import Any

import msgspec
lazy import pyarrow as pa
lazy from fastavro import parse_schema, schemaless_reader

from driftwatch import limits
from driftwatch.errors import CutShort, InputError
from driftwatch.formats.chunks import Lines, Schema, Wanted
from driftwatch.formats.encodings.compression import inflated

MAGIC = b"Obj\x01"
_SYNC_BYTES = 16
_BLOCK_BYTES = 128 * limits.MIB
_PAST_THE_LIMIT = _BLOCK_BYTES + 1
_TOO_LARGE = f"a block is larger than the limit of {_BLOCK_BYTES // limits.MIB} MiB"
as_json = msgspec.json.Encoder(decimal_format="number").encode


def parsed_schema(*texts: str | bytes) -> Schema:
    """The last, which may use the types of the others."""
    named: dict[str, Any] = {}
    *_, last = (parse_schema(json.loads(text, object_hook=_with_plain_times), named) for text in texts)
    return last


def _with_plain_times(part: dict[str, Any]) -> dict[str, Any]:
    """Epoch numbers tell their unit by their size, and making datetimes of them would take half the time."""
    return (
        {"type": "long"}
        if part.get("type") == "long" and "logicalType" in part and "name" not in part
        else part
    )


def read_avro(content: BufferedReader, name: str, wanted: Wanted, skip: int = 0) -> Iterator[Lines]:
    """One line of JSON for each record after the first `skip`."""
    lines: list[bytes] = []
    size, damage = 0, None
    try:
        for line in map(as_json, _records(content, skip)):
            lines.append(line)
            if (size := size + len(line)) >= limits.CHUNK_BYTES:
                yield Lines.of_json(lines, name, skip + 1, "record")
                skip, lines, size = skip + len(lines), [], 0
    except InputError as error:
        damage = InputError(f"{name}: {error}")
    except EOFError:
        damage = CutShort(f"{name}: the Avro data is cut short")
    except Exception as error:  # fastavro raises whatever its parsing runs into
        damage = InputError(f"{name}: the Avro data is damaged ({error or type(error).__name__})")
    if lines:
        yield Lines.of_json(lines, name, skip + 1, "record")
    if damage:
        raise damage


def _records(content: BufferedReader, skip: int) -> Iterator[Any]:
    def read(source: Any, schema: Any) -> Any:
        return schemaless_reader(source, schema, None)

    content.read(len(MAGIC))
    metadata, sync = read(content, {"type": "map", "values": "bytes"}), content.read(_SYNC_BYTES)
    schema = parsed_schema(metadata["avro.schema"])
    codec = metadata.get("avro.codec", b"null").decode()
    if codec not in _CODECS:
        raise InputError(f"the Avro codec {codec!r} is not read; use one of {', '.join(_CODECS)}")
    while content.peek(1):
        count, size = read(content, "long"), read(content, "long")
        data = content.read(max(0, min(size, _PAST_THE_LIMIT)))
        if len(data) < _PAST_THE_LIMIT and (end := content.read(_SYNC_BYTES)) != sync:
            if len(end) < _SYNC_BYTES:
                raise EOFError
            raise ValueError("a block does not end where it should")
        if skip >= count:
            skip -= count
            continue
        if len(data) >= _PAST_THE_LIMIT or len(data := _CODECS[codec](data)) >= _PAST_THE_LIMIT:
            raise InputError(_TOO_LARGE)
        block = BytesIO(data)
        for number in range(min(count, len(data))):
            record = schemaless_reader(block, schema, None)
            if number >= skip:
                yield record
        skip = 0


def _snappy(data: bytes) -> bytes:
    """Snappy begins with its full size, seven bits to a byte. Avro adds a checksum."""
    length = next(at for at, byte in enumerate(data, 1) if byte < 128)
    size = sum((byte & 127) << 7 * at for at, byte in enumerate(data[:length]))
    if size >= _PAST_THE_LIMIT:
        raise InputError(_TOO_LARGE)
    block = pa.decompress(data[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(block).to_bytes(4) != data[-4:]:
        raise ValueError("a block's checksum is wrong")
    return block


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, _PAST_THE_LIMIT),
    "snappy": _snappy,
    "zstandard": lambda data: inflated(data, _PAST_THE_LIMIT),
    "bzip2": lambda data: bz2.BZ2Decompressor().decompress(data, _PAST_THE_LIMIT),
    "xz": lambda data: lzma.LZMADecompressor().decompress(data, _PAST_THE_LIMIT),
}
