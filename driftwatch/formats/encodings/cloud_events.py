"""Events that carry their attributes beside their data, in one JSON object.

Those are CloudEvents in structured mode, and what KServe's logger writes to a blob store. Their attributes
become the headers that they would be in binary mode.
"""

from base64 import b64decode
from collections.abc import Iterable, Iterator

import msgspec

from driftwatch.formats.chunks import Enclosed
from driftwatch.formats.encodings.documents import UNREADABLE, members

MARKS = (b'"specversion"', b'"ReqType"')
_BLOB_STORE = {
    "ReqType": "type",
    "Id": "id",
    "InferenceService": "inferenceservicename",
    "Component": "component",
    "OccurrenceTime": "time",
    "Bytes": "data_base64",
}
_text = msgspec.json.Decoder(str).decode


def data_in_events(documents: Iterable[tuple[int, bytes]]) -> Iterator[Enclosed]:
    """Of numbered documents, each event's data. Any other document stays as it is."""
    for origin, document in documents:
        try:
            yield _opened(origin, document)
        except (*UNREADABLE, KeyError):
            yield Enclosed(origin, document)


def _opened(origin: int, document: bytes) -> Enclosed:
    event = members(document)
    if "specversion" not in event:
        if "ReqType" not in event:
            return Enclosed(origin, document)
        event = {name: event[key] for key, name in _BLOB_STORE.items() if key in event}
    if "data_base64" in event:
        data = b64decode(_text(event.pop("data_base64")))
    elif (data := bytes(event.pop("data"))).startswith(b'"'):
        data = _text(data).encode()
    headers = {f"ce-{name}": _text(value) for name, value in event.items() if bytes(value)[:1] == b'"'}
    return Enclosed(origin, data, headers.get("ce-time"), headers)
