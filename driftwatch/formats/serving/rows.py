"""A serving log as records: each prediction, with the fields of its response and of its logger's headers."""

import csv
from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from driftwatch.config.model import SCORE_FIELDS
from driftwatch.formats.chunks import Fault, Messages, Reject
from driftwatch.formats.encodings.documents import UNREADABLE, decode_all
from driftwatch.formats.fields import CLASS_NAMES, FieldMap, steps
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.serving.events import event_headers, is_response
from driftwatch.formats.serving.layout import Contradiction
from driftwatch.formats.serving.response import ENVELOPES, ResponseReader
from driftwatch.formats.values.cells import dig
from driftwatch.formats.values.columns import Column, filled_from

# Where each server puts these fields, best first. Names that start with ce- are headers.
_PLACES = {
    "id": (
        *("ce-requestid", "id", "ce-id", "meta.puid"),  # KServe's logger makes up its Ce-Id
        *("eventMetadata.inferenceId", "eventMetadata.eventId", "SageMakerInferenceId"),
    ),
    "timestamp": ("ce-time", "timestamp", "eventMetadata.inferenceTime", "SageMakerInferenceTime"),
}
MODEL_PATHS = ["model", "model_name"]


class ServingRows:
    """The predictions in a chunk of responses. Their scores are the field `proba`."""

    def __init__(self, opened: OpenedChunk, reader: ResponseReader, fields: FieldMap) -> None:
        self.fields, self.reader = fields, reader
        headers: dict[int, Mapping[str, str]] = {}
        if isinstance(opened.chunk, Messages) and opened.chunk.headers:
            origins = opened.origins.tolist()
            headers = {origin: event_headers(opened.chunk.headers(origin)) for origin in origins}
            opened = opened.part(
                np.flatnonzero([is_response(headers[at], reader.config.node) for at in origins])
            )
        documents = decode_all(opened.payloads, msgspec.json.decode).placed(opened.origins)
        self.bodies, self.rejects, origins = documents.decoded, documents.rejects, documents.origins.tolist()
        if list in set(map(type, self.bodies)) and reader.config.input_format != "huggingface":
            responses = list(map(_responses, self.bodies))
            origins = [origin for origin, each in zip(origins, responses, strict=True) for _ in each]
            self.bodies = list(chain.from_iterable(responses))
        known = reader.layout.conclusions
        unwrapped, rejects = self._unwrapped(origins)
        if reader.layout.conclusions != known:
            unwrapped, rejects = self._unwrapped(origins)
        self.rejects += rejects
        self.predictions = list(chain.from_iterable(unwrapped))
        self.sizes = list(map(len, unwrapped))
        self.headers = [headers[origin] for origin in origins] if any(headers.values()) else None
        self.origins = np.repeat(np.array(origins, np.intp), self.sizes)

    def _unwrapped(self, origins: list[int]) -> tuple[list[list[Any]], list[Reject]]:
        unwrapped: list[list[Any]] = []
        rejects: list[Reject] = []
        remaining = iter(self.bodies)
        while True:
            try:
                unwrapped.extend(map(self.reader.rows, remaining))  # keeps what came before an error
                return unwrapped, rejects
            except Contradiction as error:
                fault = error.fault
            except (*UNREADABLE, LookupError, AttributeError, ArithmeticError, csv.Error) as error:
                why = f"it has no {error}" if isinstance(error, KeyError) else str(error)
                cause = f"not a {self.reader.config.input_format} response: {why[:300]}"
                fault = Fault("missing_scores", cause)
            rejects.append((origins[len(unwrapped)], fault))
            unwrapped.append([])

    def starts_with(self, field: str) -> bool:
        return field == "proba"

    def column(self, field: str) -> Column | None:
        if field == "proba":
            return self.predictions
        if field in (*SCORE_FIELDS, CLASS_NAMES) or field.startswith("p_"):
            return None
        if (found := self._of_each_response(field)) is None:
            return None
        if self.sizes.count(1) == len(found) and list not in set(map(type, found)):
            return found
        return [
            each
            for value, size in zip(found, self.sizes, strict=True)
            for each in _spread(field, value, size)
        ]

    @cached_property
    def _keys(self) -> set[str]:
        return set().union(*[body for body in self.bodies if type(body) is dict])

    def _of_each_response(self, field: str) -> list[Any] | None:
        found = None
        mapped = [
            name
            for name in self.fields.names(field)
            if name not in _PLACES or self.fields.mapped.get(field) == name
        ]
        for name in (*mapped, *_PLACES.get(field, ())):
            path, header = steps(name), name.lower()
            if self.headers and header.startswith(("ce-", "x-")):
                column = [each.get(header) for each in self.headers]
            elif path[0] in self._keys:
                column = [dig(body, path) for body in self.bodies]
            else:
                continue
            found = filled_from(found, column)
            if None not in found:
                break
        return None if found is None or found.count(None) == len(found) else found


def _responses(body: Any) -> list[Any]:
    """A message may be an array of responses."""
    is_array = (
        isinstance(body, list) and body and isinstance(body[0], dict) and ENVELOPES.intersection(body[0])
    )
    return body if is_array else [body]


def _spread(field: str, value: Any, size: int) -> list[Any]:
    """A response's field, for each of its predictions."""
    if isinstance(value, list) and len(value) == size:
        return value
    if field == "id" and value is not None and size > 1:
        return [f"{value}#{row}" for row in range(size)]
    return [value] * size
