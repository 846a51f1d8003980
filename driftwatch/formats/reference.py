"""Reading a reference: first what its classes are, then its rows, all of which must be good."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from driftwatch import limits
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import NO_LABEL, Segments, concatenate
from driftwatch.engine.reference.reference import Reference, check_classes
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk, Columns
from driftwatch.formats.classes import in_label_order
from driftwatch.formats.columns import distinct, value_at
from driftwatch.formats.decoder import Decoded, Decoder
from driftwatch.formats.encodings.documents import decode_all
from driftwatch.formats.fields import SEGMENT, FieldMap
from driftwatch.formats.opened_chunk import OpenedChunk, open_chunk
from driftwatch.formats.rows import JsonShape, Rows, nested, rows_of
from driftwatch.posteriors.spelling import loosely, spelling

_plain_record = msgspec.json.Decoder(dict[str, Any]).decode


def found_fields(opened: OpenedChunk) -> list[str]:
    """The columns of a table, or the keys of the first JSON record."""
    if isinstance(opened.chunk, Columns):
        return opened.chunk.all_names
    if opened.table is not None:
        return opened.table.column_names
    return list(next(iter(decode_all(opened.payloads[:30], _plain_record).decoded), {}))


def mapping_advice(found: list[str]) -> str:
    if any("\ufffd" in name or "\0" in name for name in found):
        return "It is not UTF-8 text; save it as UTF-8"
    listed = ", ".join(repr(name[:40]) for name in found[:30]) + ", ..." * (len(found) > 30)
    return (
        f"Found: {listed or 'nothing'}. Map other names with flags such as --field label=NAME, "
        "--field score=NAME, --field p_CLASS=NAME or --field 'p_*=PREFIX*'"
    )


def read_reference(chunks: Iterator[Chunk], config: ModelConfig) -> tuple[Reference, ModelConfig]:
    """Also returns the config as the reference completes it. Errors name the file."""
    name, fields = config.reference, FieldMap(config)
    opened_chunks = list(_bounded((open_chunk(chunk, fields) for chunk in chunks), fields))
    try:
        survey = _Survey(opened_chunks, fields)
        classes = config.classes or survey.classes()
        check_classes(classes)
        if survey.style == "prediction" or config.scores == "labels":
            config = config.for_labels_only()
        decoder = Decoder(config.model_copy(update={"input_format": "flat", "window": 1}), classes, ids=False)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if decoder.scores.logits:  # a reference may hold probabilities where the stream has logits
        decoder.scores.logits = False
        decoder.scores.logits = any(decoder.predictions(opened).rejects for opened in opened_chunks)
    decoded = [_all_good(opened, decoder.predictions(opened)) for opened in opened_chunks]
    try:
        rows = concatenate([each.batch for each in decoded])
        return Reference.of(classes, rows, _joined_segments(decoded), config.baseline), config
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _bounded(opened_chunks: Iterator[OpenedChunk], fields: FieldMap) -> Iterator[OpenedChunk]:
    values = 0
    for opened in opened_chunks:
        values += len(opened.origins) * max(2, sum(map(fields.is_known, found_fields(opened))))
        if values > limits.REFERENCE_SCORES:
            limit = f"{limits.REFERENCE_SCORES:,} values"
            raise InputError(
                f"{opened.chunk.place(0)}: a reference is limited to {limit}; use a random sample"
            )
        yield opened


class _Survey:
    """What a reference's own columns and labels say about its model."""

    def __init__(self, opened_chunks: list[OpenedChunk], fields: FieldMap) -> None:
        shape = JsonShape.of(fields, ["label", "proba", "score", "prediction", SEGMENT])
        read = [rows_of(opened, shape, fields) for opened in opened_chunks]
        self.rows: list[Rows] = [rows for rows, _ in read if len(rows.origins)]
        found = next(filter(None, map(found_fields, opened_chunks)), [])
        for opened, (_, rejects) in zip(opened_chunks, read, strict=True) if not self.rows else ():
            for origin, fault in opened.rejects + rejects:
                raise InputError(f"{fault.cause} ({opened.chunk.place(origin)}). {mapping_advice(found)}")
        if not self.rows:
            raise InputError("it has no rows" + f". {mapping_advice(found)}" * bool(found))
        self.columns = {column: name for column in found if (name := fields.class_of(column)) is not None}
        if len(self.columns) < len([column for column in found if column in self.columns]):
            raise InputError(f"a column of probabilities is there twice. {mapping_advice(found)}")
        self.columns = self.columns or {field: field[2:] for field in fields.mapped if field.startswith("p_")}
        styles = [
            style for style in ("proba", "score", "prediction") if self.rows[0].column(style) is not None
        ]
        self.style = "columns" if len(self.columns) > 1 else next(iter(styles), None)
        if self.style is None:
            raise InputError(
                f"no scores: expected a p_CLASS for each class, proba or score. {mapping_advice(found)}"
            )
        if self.rows[0].column("label") is None:
            raise InputError(f"a reference needs the true class in the field label. {mapping_advice(found)}")

    def classes(self) -> list[str]:
        columns = (rows.column("label") for rows in self.rows)
        found = chain.from_iterable(distinct(column)[0] for column in columns if column is not None)
        spellings = dict.fromkeys(spelling(label) for label in found if label is not None and label == label)
        labels = {loosely(label): label for label in reversed(spellings) if label}
        if self.style == "columns":
            # A header typed in capitals says nothing of how its class is spelt.
            return [
                labels.get(loosely(name), name) if column[:1].isupper() else spelling(name)
                for column, name in self.columns.items()
            ]
        if self.style == "proba" and (column := self.rows[0].column("proba")) is not None:
            first = nested(value_at(column, 0))
            if isinstance(first, dict) and {loosely(name) for name in first} >= labels.keys():
                return [spelling(name) for name in first]
        return in_label_order(set(labels.values()))


def _all_good(opened: OpenedChunk, decoded: Decoded) -> Decoded:
    problems = [
        (origin, fault.cause) for origin, fault in opened.rejects + decoded.rejects + decoded.bad_labels
    ]
    labels = decoded.batch.labels
    unlabelled = decoded.origins if labels is None else decoded.origins[labels == NO_LABEL]
    problems += [
        (origin, "no label") for origin in set(unlabelled.tolist()) - {origin for origin, _ in problems}
    ]
    if problems:
        origin, cause = min(problems)
        more = f" ({len(problems) - 1} more rows are bad)" * (len(problems) > 1)
        raise InputError(f"{opened.chunk.place(origin)}: {cause}{more}")
    return decoded


def _joined_segments(decoded: list[Decoded]) -> Segments | None:
    if not any(each.segments for each in decoded):
        return None
    numbers: dict[str, int] = {"": 0}
    codes = [
        np.array([numbers.setdefault(name, len(numbers)) for name in each.segments.names])[
            each.segments.codes
        ]
        if each.segments
        else np.zeros(len(each.batch), int)
        for each in decoded
    ]
    return Segments(list(numbers), np.concatenate(codes))
