"""A message's value as JSON text, whether it came compressed or in Schema Registry's framing.

That framing is a zero byte and the schema's id in four bytes, before Avro, JSON or protobuf.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from operator import itemgetter
from typing import Any

lazy from fastavro import schemaless_reader, schemaless_writer

from driftwatch import limits
from driftwatch.formats.chunks import Fault, Messages, Reject, Schema, Schemas
from driftwatch.formats.encodings import compression
from driftwatch.formats.encodings.avro import as_json

FRAME_BYTES = 5
PROTOBUF = Fault("invalid_row", "Protobuf is not read; send JSON, or Avro with Schema Registry")
_NO_REGISTRY = Fault(
    "invalid_row",
    "it has Schema Registry's framing: for Avro on Kafka, pass --schema-registry URL. Protobuf is not read",
)
_ENCODED = {b"\0", *compression.FIRST_BYTES}
_FRAME_FIELD = " "  # which no schema may call a field
_RUN_BYTES = 4 * limits.CHUNK_BYTES


def frames_in(payloads: Iterable[bytes | None]) -> set[bytes]:
    """The distinct frames, each of which names a schema."""
    return {start for start in _starts(payloads, FRAME_BYTES) if len(start) == FRAME_BYTES and not start[0]}


def json_values(chunk: Messages) -> Iterator[tuple[range, Sequence[Any], list[Reject]]]:
    """Runs of messages, so that only so much is held decompressed. A rejected message is left blank."""
    payloads = _with_avro_as_json(chunk)
    if _ENCODED.isdisjoint(_starts(payloads, 1)):
        yield range(len(payloads)), payloads, []
        return
    values: list[bytes | None] = []
    rejects: list[Reject] = []
    size = 0
    for at, payload in enumerate(payloads):
        value = payload and _as_json(payload, chunk.schemas)
        if isinstance(value, Fault):
            rejects.append((at, value))
            value = b""
        values.append(value)
        if (size := size + len(value or b"")) > _RUN_BYTES or at + 1 == len(payloads):
            yield range(at + 1 - len(values), at + 1), values, rejects
            values, rejects, size = [], [], 0


def _with_avro_as_json(chunk: Messages) -> Sequence[bytes | None]:
    """The fast way. Where one message of a schema is bad, all of them are left to be read one by one."""
    payloads = list(chunk.payloads)
    for frame, schema in chunk.schemas.items():
        if isinstance(schema, dict) and schema["type"] == "record":
            own = {at: each for at, each in enumerate(payloads) if each and each.startswith(frame)}
            if texts := _read_together(list(own.values()), frame, _many_of(schema)):
                for at, text in zip(own, texts, strict=True):
                    payloads[at] = text
    return payloads


def _many_of(schema: Schema) -> Schema:
    """Messages, with their frames, as one Avro array: a call of fastavro costs more than a small record."""
    frame = {"name": _FRAME_FIELD, "type": {"type": "fixed", "name": "frame", "size": FRAME_BYTES}}
    framed = schema | {"fields": [frame, *schema["fields"]]}
    return schema | {"fields": [{"name": "all", "type": {"type": "array", "items": framed}}]}


def _read_together(messages: list[bytes], frame: bytes, many: Schema) -> list[bytes] | None:
    """None unless each record ends where the next message begins."""
    schemaless_writer(count := BytesIO(), "long", len(messages))
    stream = BytesIO(b"".join([count.getvalue(), *messages, b"\0"]))
    with suppress(Exception):  # fastavro raises whatever its parsing runs into
        read: Any = schemaless_reader(stream, many, None)
        frames = [record.pop(_FRAME_FIELD) for record in read["all"]]
        if frames == [frame] * len(messages) and not stream.read(1):
            return list(map(as_json, read["all"]))
    return None


def _starts(payloads: Iterable[bytes | None], size: int) -> set[bytes]:
    return set(map(itemgetter(slice(size)), filter(None, payloads)))


def _as_json(payload: bytes, schemas: Schemas) -> bytes | Fault:
    if payload[0]:
        try:
            is_compressed = compression.is_compressed(payload)
            return compression.inflated(payload, limits.BODY_BYTES + 1) if is_compressed else payload
        except compression.DAMAGE as error:
            return Fault("invalid_json", compression.cause_of(error))
    schema, body = schemas.get(payload[:FRAME_BYTES]), payload[FRAME_BYTES:]
    if schema is None:  # JSON needs none
        return body if body[:1] + body.rstrip()[-1:] in (b"{}", b"[]") else _NO_REGISTRY
    if isinstance(schema, Fault):
        return schema
    try:
        value = as_json(schemaless_reader(stream := BytesIO(body), schema, None))
        if stream.tell() == len(body):
            return value
    except Exception:  # fastavro raises whatever its parsing runs into
        pass
    return Fault(
        "invalid_row", f"it is not Avro of its schema, number {int.from_bytes(payload[:FRAME_BYTES])}"
    )
