"""Reading a reference, all of whose rows must be good, and saying what would mend one that cannot be read."""

from collections.abc import Iterator
from dataclasses import replace

from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import harden
from driftwatch.engine.reference.reference import Reference
from driftwatch.errors import InputError
from driftwatch.formats.advice.sample import what_was_found
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.records.opened_chunk import OpenedChunk, found_fields
from driftwatch.formats.records.opening import open_chunk
from driftwatch.formats.references.advice import flags_for_reference
from driftwatch.formats.references.rows import ReferenceRows
from driftwatch.formats.references.survey import Unfound
from driftwatch.formats.sanity.remedies import reference_advice
from driftwatch.formats.scores.score_faults import UNLESS_RIGHT


def read_reference(chunks: Iterator[Chunk], config: ModelConfig) -> tuple[Reference, ModelConfig]:
    """Also returns the config as the reference completes it. Errors name the file."""
    name, fields = config.reference, FieldMap(config)
    opened = list(
        _bounded((open_chunk(chunk, fields) for chunk in chunks), fields, config.max_reference_values)
    )
    found = next(filter(None, map(found_fields, opened)), [])

    def flags() -> str:
        return flags_for_reference(opened, config)

    try:
        rows = ReferenceRows(opened, config)
    except Unfound as error:
        raise InputError(f"{name}: {error}{what_was_found(found, flags())}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    first, count = rows.problems()
    if count:
        more = f" ({count - 1:,} more rows are bad)" * (count > 1)
        advice = flags() if count > len(rows.batch) or rows.has_unknown_labels else ""
        raise InputError(f"{first}{more}{advice and what_was_found(found, advice)}")
    batch = rows.batch[:]
    if rows.config.labels_only:
        batch.scores = harden(batch.scores)
    try:
        reference = Reference.of(rows.classes, batch, rows.segments(), config.baseline)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if config.sanity_check and (misread := rows.misreading()):
        advice = ("" if misread.order else flags()) or reference_advice(misread, rows.reader, found)
        raise InputError(f"{name}: {misread.cause}; {advice}. {UNLESS_RIGHT}")
    return replace(reference, written=rows.written()), rows.config


def _bounded(opened_chunks: Iterator[OpenedChunk], fields: FieldMap, most: int) -> Iterator[OpenedChunk]:
    values = 0
    for opened in opened_chunks:
        values += len(opened.origins) * max(2, sum(map(fields.is_known, found_fields(opened))))
        if values > most:
            raise InputError(
                f"{opened.chunk.place(0)}: a reference is limited to {most:,} values; "
                "use a random sample, or raise --max-reference-values if there is the memory"
            )
        yield opened
