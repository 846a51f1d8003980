"""A message's value as JSON text, whether it came compressed or in Schema Registry's framing.

That framing is a zero byte and the schema's id in four bytes, before Avro, JSON or protobuf.
"""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from operator import itemgetter
from typing import Any

lazy from fastavro import schemaless_reader

from driftwatch import limits
from driftwatch.formats.chunks import Fault, Messages, Reject, Schemas
from driftwatch.formats.encodings import compression
from driftwatch.formats.encodings.avro import as_json

FRAME_BYTES = 5
PROTOBUF = Fault("invalid_row", "Protobuf is not read; send JSON, or Avro with Schema Registry")
_NO_REGISTRY = Fault(
    "invalid_row",
    "it has Schema Registry's framing: for Avro on Kafka, pass --schema-registry URL. Protobuf is not read",
)
_ENCODED = {b"\0", *compression.FIRST_BYTES}
_RUN_BYTES = 4 * limits.CHUNK_BYTES


def frames_in(payloads: Iterable[bytes | None]) -> set[bytes]:
    """The distinct frames, each of which names a schema."""
    return {start for start in _starts(payloads, FRAME_BYTES) if len(start) == FRAME_BYTES and not start[0]}


def json_values(chunk: Messages) -> Iterator[tuple[range, Sequence[Any], list[Reject]]]:
    """Runs of messages, so that only so much is held decompressed. A rejected message is left blank."""
    if _ENCODED.isdisjoint(_starts(chunk.payloads, 1)):
        yield range(len(chunk.payloads)), chunk.payloads, []
        return
    values: list[bytes | None] = []
    rejects: list[Reject] = []
    size = 0
    for at, payload in enumerate(chunk.payloads):
        value = payload and _as_json(payload, chunk.schemas, schemaless_reader)
        if isinstance(value, Fault):
            rejects.append((at, value))
            value = b""
        values.append(value)
        if (size := size + len(value or b"")) > _RUN_BYTES or at + 1 == len(chunk.payloads):
            yield range(at + 1 - len(values), at + 1), values, rejects
            values, rejects, size = [], [], 0


def _starts(payloads: Iterable[bytes | None], size: int) -> set[bytes]:
    return set(map(itemgetter(slice(size)), filter(None, payloads)))


def _as_json(payload: bytes, schemas: Schemas, read_avro: Any) -> bytes | Fault:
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
        value = as_json(read_avro(stream := BytesIO(body), schema, None))
        if stream.tell() == len(body):
            return value
    except Exception:  # fastavro raises whatever its parsing runs into
        pass
    return Fault(
        "invalid_row", f"it is not Avro of its schema, number {int.from_bytes(payload[:FRAME_BYTES])}"
    )
