"""Sorting the records of a source by the model that each names."""

import gc
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import msgspec
import numpy as np

from driftwatch.arrays import Ints
from driftwatch.engine.batch import groups
from driftwatch.errors import quoted
from driftwatch.formats.chunks import Chunk, Fault, Messages
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.encodings.documents import any_json, decode_all
from driftwatch.formats.fields import CLASS_NAMES, steps
from driftwatch.formats.lakes.partitions import partition_value
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.records.opening import open_runs
from driftwatch.formats.records.other_lines import skip_other_lines
from driftwatch.formats.records.parts import bounded_parts, records_in_part
from driftwatch.formats.records.rows import TableRows
from driftwatch.formats.serving.events import MODEL_HEADER, event_headers
from driftwatch.formats.serving.response import ENVELOPES
from driftwatch.formats.serving.rows import MODEL_PATHS
from driftwatch.formats.values.columns import distinct_names

UNROUTED = ""
QUERY_MODEL = "?model"  # a header that no client can send: it holds the model named in a URL
_BARE_RESPONSE = re.compile(rb'\s*\[\s*(?:[^\s{]|\{\s*"(?:label|score|sequence)")')


def _model_in_headers(headers_of: Callable[[int], Mapping[str, str]], origin: int) -> str | None:
    headers = event_headers(headers_of(origin))
    return headers.get(QUERY_MODEL) or headers.get(MODEL_HEADER)


def _record_keys(decoder: Decoder, labels: bool) -> set[str]:
    if decoder.config.input_format != "flat" and not labels:
        return ENVELOPES | {"score", "scores"}
    fields = ["label"] if labels else [field for field in decoder.scores.fields if field != CLASS_NAMES]
    names = [name for field in fields for name in decoder.fields.names(field)]
    return {key for name in names for key in (name, *steps(name)) if not key.isdecimal()}


class Router:
    def __init__(
        self, decoders: Mapping[str, Decoder], model: str | Sequence[str] | None, labels: bool = False
    ) -> None:
        """If `model` gives one or several, every record goes to each, whatever the record says."""
        self.pinned = [model] if isinstance(model, str) else list(model or ())
        self.decoders = {name: decoders[name] for name in self.pinned or decoders}
        self.labels = labels
        self._any = next(iter(self.decoders.values()))
        self._only = next(iter(self.decoders)) if len(self.decoders) == 1 else None
        self._bearers_of_rejects = self.pinned or [self._only or UNROUTED]
        self._has_serving_logs = any(each.config.input_format != "flat" for each in self.decoders.values())
        mapped = [name for decoder in self.decoders.values() for name in decoder.fields.names("model")]
        self._shape = JsonShape({"model": list(dict.fromkeys([*mapped, *MODEL_PATHS]))})
        self._most_records = records_in_part(max(len(each.classes) for each in self.decoders.values()))
        self._was_unmixed = True  # the last chunk, which the next is taken to be like
        self._record_keys = {key for each in self.decoders.values() for key in _record_keys(each, labels)}

    def decode_in_parts(self, chunk: Chunk) -> Iterator[dict[str, Decoded]]:
        """By model, in parts of bounded size. What belongs to no model is under UNROUTED, as rejects."""
        parts = (
            part
            for opened in open_runs(chunk, self._any.fields)
            for part in bounded_parts(opened, self._most_records, is_flat=not self._has_serving_logs)
        )
        while True:
            gc.disable()  # a chunk is many thousands of short-lived objects, which it would scan in vain
            try:
                if (part := next(parts, None)) is None:
                    return
                decoded = self._decode(part)
            finally:
                gc.enable()
            yield decoded

    def _decode(self, opened: OpenedChunk) -> dict[str, Decoded]:
        decoded = {}
        parts = dict.fromkeys(self.pinned, opened) or self._sorted(opened)
        for model, part in parts.items():
            decoder = self.decoders[model]
            decoded[model] = decoder.late_labels(part) if self.labels else decoder.predictions(part)
        for model in self._bearers_of_rejects if opened.rejects else ():
            bearer = decoded.setdefault(model, self._any.nothing([]))
            bearer.rejects = sorted(bearer.rejects + opened.rejects)
        for each in decoded.values():
            if each.rejects:
                skip_other_lines(opened, each, self._record_keys)
            if (outer := opened.outer_origins) is not None:
                each.origins = outer[each.origins]
                for rejects in (each.rejects, each.bad_labels, each.skipped):
                    rejects[:] = [(int(outer[origin]), fault) for origin, fault in rejects]
        return decoded

    def reject_all(self, messages: int, fault: Fault) -> dict[str, Decoded]:
        rejects = [(origin, fault) for origin in range(messages)]
        return {model: self._any.nothing(rejects) for model in self._bearers_of_rejects}

    def _sorted(self, opened: OpenedChunk) -> dict[str, OpenedChunk]:
        """Splits the chunk, and adds to its rejects."""
        if self._was_unmixed and (model := self._sole_model(opened)):
            return {model: opened}
        targets, codes = self._targets(opened, self._model_column(opened))
        merged = {target: code for code, target in enumerate(targets)}
        parts = {}
        for code, rows in groups(np.array([merged[target] for target in targets], np.intp)[codes]):
            if (target := targets[code]) in self.decoders:
                parts[target] = opened if len(rows) == len(codes) else opened.part(rows)
                continue
            fault = Fault("other_model", f"the model {quoted(target)} is not monitored")
            if not target:
                fault = Fault("no_model", "the record names no model, and there are several")
            opened.rejects += [(origin, fault) for origin in opened.origins[rows].tolist()]
        self._was_unmixed = len(merged) == 1
        return parts

    def _sole_model(self, opened: OpenedChunk) -> str | None:
        """The model that all the records belong to, which can be found without taking messages apart."""
        if opened.table is not None or self._has_serving_logs:
            return None
        found = self._shape.documents(opened.payloads)
        if found.rejects or not found.decoded:
            return None
        names = self._shape.column(found.decoded, "model", self._shape.absent_from(found.decoded))
        targets, _ = self._targets(opened, self._with_headers(opened, names, opened.origins[found.origins]))
        return targets[0] if len(set(targets)) == 1 and targets[0] in self.decoders else None

    def _targets(self, opened: OpenedChunk, column: list[object]) -> tuple[list[str], Ints]:
        """The models, and for each record the number of its own."""
        names, codes = distinct_names(column)
        in_path = (partition_value(opened.partition, each.fields, "model") for each in self.decoders.values())
        unnamed = next(filter(None, in_path), self._only or "") if opened.partition else self._only or ""
        return [name or unnamed for name in names], codes

    def _model_column(self, opened: OpenedChunk) -> list[object]:
        if opened.table is not None:
            columns = (
                TableRows(opened.table, opened.origins, each.fields).column("model")
                for each in self.decoders.values()
            )
            return next((column for column in columns if column is not None), [None] * len(opened.origins))
        names = self._split_into_records(opened)
        return self._with_headers(opened, names, opened.origins)

    def _with_headers(self, opened: OpenedChunk, names: list[object] | None, origins: Ints) -> list[object]:
        names = names or [None] * len(origins)
        if isinstance(opened.chunk, Messages) and opened.chunk.headers:
            # A server's own model_name need not be the name that its logger or the URL gives.
            found, codes = distinct_names(names)
            unknown = np.array([name not in self.decoders for name in found], bool)[codes]
            named = cache(partial(_model_in_headers, opened.chunk.headers))
            for row in np.flatnonzero(unknown).tolist():
                names[row] = named(origins[row]) or names[row]
        return names

    def _split_into_records(self, opened: OpenedChunk) -> list[object] | None:
        """Make each payload one record, and return the model of each."""
        documents = decode_all(opened.payloads, self._with_model).placed(opened.origins)
        opened.rejects += documents.rejects
        opened.payloads, opened.origins = [payload for payload, _ in documents.decoded], documents.origins
        return self._shape.column([record for _, record in documents.decoded], "model")

    def _with_model(self, payload: bytes) -> tuple[bytes, object]:
        try:
            return payload, self._shape.decode_one(payload)
        except msgspec.ValidationError:
            # Some servers answer with a bare list, which is one response and not many records.
            if not self._has_serving_logs or not _BARE_RESPONSE.match(any_json(payload)):
                raise
            return payload, self._shape.decode_one(b"{}")
