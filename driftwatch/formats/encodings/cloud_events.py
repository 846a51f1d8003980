"""Events that carry their attributes beside their data, in one JSON object.

Those are CloudEvents in structured mode, and what KServe's logger writes to a blob store. Their attributes
become the headers that they would be in binary mode.
"""

from base64 import b64decode
from collections.abc import Iterable, Iterator

import msgspec

from driftwatch.formats.chunks import Enclosed
from driftwatch.formats.encodings.documents import UNREADABLE

MARKS = (b'"specversion"', b'"ReqType"')
_BLOB_STORE = {
    "ReqType": "type",
    "Id": "id",
    "InferenceService": "inferenceservicename",
    "Component": "component",
    "OccurrenceTime": "time",
    "Bytes": "data_base64",
}
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_text = msgspec.json.Decoder(str).decode


def data_in_events(documents: Iterable[tuple[int, bytes]]) -> Iterator[Enclosed]:
    """Of numbered documents, each event's data. Any other document stays as it is."""
    for origin, document in documents:
        try:
            yield _opened(origin, document)
        except (*UNREADABLE, KeyError):
            yield Enclosed(origin, document)


def _opened(origin: int, document: bytes) -> Enclosed:
    members = _members(document)
    if "specversion" not in members:
        _ = members["ReqType"]
        members = {name: members[key] for key, name in _BLOB_STORE.items() if key in members}
    if "data_base64" in members:
        data = b64decode(_text(members.pop("data_base64")))
    elif (data := bytes(members.pop("data"))).startswith(b'"'):
        data = _text(data).encode()
    headers = {f"ce-{name}": _text(value) for name, value in members.items() if bytes(value)[:1] == b'"'}
    return Enclosed(origin, data, headers.get("ce-time"), headers)
