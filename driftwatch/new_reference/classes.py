"""What a model's classes are, from its log and its labels, where no earlier reference says."""

from collections.abc import Iterable

from driftwatch.config.model import ModelConfig
from driftwatch.errors import InputError
from driftwatch.formats.advice.sample import what_was_found
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import found_fields
from driftwatch.formats.records.opening import open_chunk
from driftwatch.formats.records.rows import rows_of
from driftwatch.formats.values.columns import distinct
from driftwatch.posteriors.classes import ClassIndex, in_label_order
from driftwatch.posteriors.spelling import loosely, spelling


def find_classes(log: Chunk, labels: list[Chunk], config: ModelConfig) -> tuple[list[str], ModelConfig]:
    """`log` is its first chunk. Also returns the config as the log completes it."""
    fields = FieldMap(config)
    opened, styles = open_chunk(log, fields), ["proba", "score", "prediction"]
    columns = list(dict.fromkeys(filter(None, map(fields.class_of, found_fields(opened)))))
    if len(columns) > 1:
        return config.classes or list(map(spelling, columns)), config
    rows = rows_of(opened, JsonShape.of(fields, styles), fields)[0]
    found = [style for style in styles if len(rows.origins) and rows.column(style) is not None]
    if config.input_format == "flat" and found == ["prediction"]:
        config = config.for_labels_only()
    return config.classes or _among(labels, fields), config


def _among(labels: Iterable[Chunk], fields: FieldMap) -> list[str]:
    shape, blanks = JsonShape.of(fields, ["label"]), ClassIndex([])
    spellings: dict[str, str] = {}
    for opened in (open_chunk(chunk, fields) for chunk in labels):
        rows = rows_of(opened, shape, fields)[0]
        if len(rows.origins) and (column := rows.column("label")) is None:
            raise InputError(f"--labels: there is no field label{what_was_found(found_fields(opened), '')}")
        for label in distinct(column)[0] if len(rows.origins) and column is not None else ():
            if blanks.find(label) is None:
                spellings.setdefault(loosely(label), spelling(label))
    return in_label_order(set(spellings.values()))
