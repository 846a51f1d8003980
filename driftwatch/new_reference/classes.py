"""What a model's classes are, from its log and its labels, where no earlier reference says."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from driftwatch.config.model import ModelConfig
from driftwatch.errors import InputError
from driftwatch.formats.advice.sample import what_was_found
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.fields import FieldMap, with_label_as_truth
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import found_fields
from driftwatch.formats.records.opening import open_chunk
from driftwatch.formats.records.rows import rows_of
from driftwatch.formats.references.survey import Survey, Unfound, spellings
from driftwatch.formats.values.columns import distinct
from driftwatch.posteriors.classes import ClassIndex, in_label_order


def find_classes(log: Chunk, labels: list[Chunk], config: ModelConfig) -> tuple[list[str], ModelConfig]:
    """`log` is its first chunk. Also returns the config as the log completes it."""
    found = list(_among(labels, FieldMap(with_label_as_truth(config))))
    if config.input_format == "flat":
        with suppress(Unfound):  # decoding will say so, with advice
            survey = Survey([open_chunk(log, FieldMap(config))], config, found)
            completed = config.for_labels_only() if survey.form == "prediction" else config
            return config.classes or survey.classes(), completed
    return config.classes or in_label_order(set(spellings(found).values())), config


def _among(labels: Iterable[Chunk], fields: FieldMap) -> Iterator[object]:
    shape, blanks = JsonShape.of(fields, ["label"]), ClassIndex([])
    for opened in (open_chunk(chunk, fields) for chunk in labels):
        rows = rows_of(opened, shape, fields)[0]
        if not len(rows.origins):
            continue
        if (column := rows.column("label")) is None:
            raise InputError(f"--labels: there is no field label{what_was_found(found_fields(opened), '')}")
        yield from (label for label in distinct(column)[0] if blanks.find(label) is None)
