"""The sanity check of one source's records, as the faults of those that it refuses."""

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import Batch, rows_by_version
from driftwatch.engine.reference.reference import Reference
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.records.every_column import every_column
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.sanity.first_records import FirstRecords
from driftwatch.formats.sanity.remedies import advice_without_flags, as_advice, mending_flags
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.formats.scores.score_faults import UNLESS_RIGHT, unread_names
from driftwatch.formats.values.cells import listed_names
from driftwatch.posteriors.named_scores import LISTS_SEEN, names_another_order
from driftwatch.posteriors.sanity import Misreading


class StreamCheck:
    """Holds a stream's first records to the reference: those of each version to its own."""

    def __init__(self, reference: Reference, config: ModelConfig) -> None:
        self.reference = reference
        self._waiting = dict(reference.versions or {"": reference}) if config.sanity_check else {}
        self._checks: dict[str, FirstRecords] = {}
        self._lists_to_see = LISTS_SEEN if config.sanity_check else 0

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def unread_names(self, opened: OpenedChunk, scores: Floats, reader: ScoreReader) -> Fault | None:
        """If lists were read by position, though a field that is not read gives them another order."""
        if reader.form != "list" or self._lists_to_see <= 0:
            return None
        first = opened.first(self._lists_to_see)
        if first.table is None:  # one message may hold many
            first = first.as_documents().first(self._lists_to_see)
        for path, column in every_column(first).items():
            rows = zip(column, scores.T[: self._lists_to_see], strict=False)
            if any(names_another_order(listed_names(cell), row, reader.classes) for cell, row in rows):
                return Fault("misread", unread_names("field", path))
        self._lists_to_see -= scores.shape[1]
        return None

    def faults(self, batch: Batch, predicted: Ints | None, reader: ScoreReader) -> Faults:
        if not self._waiting or not len(batch):
            return {}
        parts = {"": np.arange(len(batch))} if batch.versions is None else rows_by_version(batch.versions)
        faults: Faults = {}
        for version in parts.keys() & self._waiting.keys():
            own, reference = batch[parts[version]], self._waiting[version]
            if version not in self._checks:
                self._checks[version] = FirstRecords(reference.scores, reference.labels, reference.classes)
            beside = None if predicted is None else predicted[parts[version]]
            if found := self._checks[version].check(own.scores, own.labels, beside):
                found = found.read_as(reader.form)
                cause = f"{found.cause}; {self._advice(found, reader)}. {UNLESS_RIGHT}"
                fault = Fault("misread", f"version {version!r}: {cause}" if version else cause)
                faults |= dict.fromkeys(parts[version].tolist(), fault)
            elif self._checks[version].passed:
                del self._waiting[version], self._checks[version]
        return faults

    def _advice(self, found: Misreading, reader: ScoreReader) -> str:
        """A flag is no help where it would turn the reference round too, or another version."""
        is_alone = reader.form != self.reference.written.form and len(self.reference.versions) < 2
        settings = mending_flags(found, reader) if is_alone else {}
        return as_advice(settings) if settings else advice_without_flags(found, reader)
