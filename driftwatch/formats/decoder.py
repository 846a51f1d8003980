"""One model's records, from an opened chunk to a batch."""

from copy import copy
from typing import Any

import msgspec
import numpy as np

from driftwatch import limits
from driftwatch.arrays import Floats, Ints
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import NO_ID, NO_LABEL, Batch, Segments, harden, version_column
from driftwatch.engine.ids import hash_ids, id_texts
from driftwatch.engine.reference.reference import Reference
from driftwatch.formats.audit.chances import chances_of, drawn_fields
from driftwatch.formats.chunks import Fault, Faults, Messages, Reject
from driftwatch.formats.fields import SEGMENT, VERSION, FieldMap, with_label_as_truth
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.records.rows import Rows, rows_of, with_partition
from driftwatch.formats.sanity.stream_check import StreamCheck
from driftwatch.formats.scores.new_classes import of_new_classes
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.formats.serving import READERS
from driftwatch.formats.serving.layout import Layout
from driftwatch.formats.serving.rows import ServingRows
from driftwatch.formats.values.columns import class_numbers, distinct_names, values
from driftwatch.formats.values.times import ProvedTimes, TimeReader
from driftwatch.posteriors.classes import ClassIndex

NO_LABEL_GIVEN = Fault("invalid_label", "a late label needs the fields id and label")


class Proved(msgspec.Struct):
    """What one source's records have shown of how they are written. It is saved with its position."""

    times: ProvedTimes = msgspec.field(default_factory=ProvedTimes)
    layout: Layout = msgspec.field(default_factory=Layout)


class Decoder:
    def __init__(self, config: ModelConfig, classes: list[str], *, ids: bool) -> None:
        self.config, self.ids = config, ids
        self.classes = ClassIndex(classes)
        self.fields = FieldMap(config)
        self.scores = ScoreReader(config, self.classes)
        self.times = TimeReader(config.date_order)
        self._shape = JsonShape.of(  # in a record's usual order, which spares a search for each key
            self.fields, [*["id"] * ids, "timestamp", SEGMENT, VERSION, *self.scores.fields, "label"]
        )
        self._drawn = drawn_fields(self.fields)
        self._label_fields = FieldMap(with_label_as_truth(config))
        self._label_shape = JsonShape.of(self._label_fields, ["id", "label", *self._drawn])
        self.responses = (
            None if config.input_format == "flat" else READERS[config.input_format](config, classes)
        )
        self.reference: Reference | None = None
        self._check: StreamCheck | None = None

    def hold_to(self, reference: Reference) -> None:
        """Read a stream: checked against its reference, and cut down as that is."""
        self.scores.follow(reference.written)
        self.reference, self._check = reference, StreamCheck(reference, self.config)

    def for_source(self, proved: Proved) -> Decoder:
        """One that goes by `proved`, and adds to it. Another source may write its dates the other way."""
        own = copy(self)
        own.times, own.responses = TimeReader(self.config.date_order, proved.times), copy(self.responses)
        if own.responses:
            own.responses.layout = proved.layout
        if self.reference:
            own.scores = ScoreReader(self.config, self.classes)
            own.hold_to(self.reference)
        return own

    def predictions(self, opened: OpenedChunk) -> Decoded:
        rows, rejects = self._rows(opened)
        if not len(rows.origins):
            return self.nothing(rejects)
        if decoded := self._without_huge_messages(opened, rows):
            return decoded
        scores, faults = self._scores(rows, opened)
        bad_labels: Faults = {}
        batch = Batch(scores, self._times(rows, opened, faults), self._labels(rows, bad_labels))
        if (ids := self._ids(rows)) is not None:
            batch.ids = hash_ids(ids)
            batch.id_texts = id_texts(ids, batch.ids) if self.config.audit else None
        chunk = opened.chunk
        if isinstance(chunk, Messages) and chunk.partitions is not None and chunk.offsets is not None:
            batch.partitions, batch.offsets = chunk.partitions[rows.origins], chunk.offsets[rows.origins]
        if (versions := rows.column(VERSION)) is not None:
            batch.versions = version_column(*distinct_names(versions))
        decoded = Decoded(batch, rows.origins, self._segments(rows, faults), rejects)
        decoded.bad_labels = [
            (int(rows.origins[row]), why) for row, why in bad_labels.items() if row not in faults
        ]
        predicted = self._predicted_beside(rows, faults)
        return self._checked(decoded.drop(faults), predicted)

    def late_labels(self, opened: OpenedChunk) -> Decoded:
        """A batch with ids and labels, and no scores."""
        rows, rejects = rows_of(opened, self._label_shape, self._label_fields)
        count = len(rows.origins)
        if not count:
            return self.nothing(rejects)
        faults: Faults = {}
        labels, given = self._labels(rows, faults), self._ids(rows)
        labels = np.full(count, NO_LABEL) if labels is None else labels
        ids = np.full(count, NO_ID) if given is None else hash_ids(given)
        for row in np.flatnonzero((labels == NO_LABEL) | (ids == NO_ID)).tolist():
            faults.setdefault(row, NO_LABEL_GIVEN)
        decoded = Decoded(Batch(np.empty((0, count)), None, labels, ids), rows.origins, None, rejects)
        decoded.chances = chances_of({field: rows.column(field) for field in self._drawn}, faults)
        return decoded.drop(faults)

    def nothing(self, rejects: list[Reject]) -> Decoded:
        return Decoded(Batch(np.empty((len(self.classes), 0))), np.arange(0), rejects=rejects)

    def _rows(self, opened: OpenedChunk) -> tuple[Rows, list[Reject]]:
        if not self.responses or opened.table is not None:
            return rows_of(opened, self._shape, self.fields)
        served = ServingRows(opened, self.responses, self.fields)
        return with_partition(served, opened.partition, self.fields), served.rejects

    def _without_huge_messages(self, opened: OpenedChunk, rows: Rows) -> Decoded | None:
        """None if there are none."""
        most = limits.SCORES_IN_MEMORY // len(self.classes)
        if len(rows.origins) <= most or not len(huge := np.flatnonzero(np.bincount(rows.origins) > most)):
            return None
        rest = self.predictions(opened.part(np.flatnonzero(~np.isin(opened.origins, huge))))
        fault = Fault("too_large", f"more than the limit of {most:,} records in one message")
        rest.rejects += [(origin, fault) for origin in huge.tolist()]
        return rest

    def _scores(self, rows: Rows, opened: OpenedChunk) -> tuple[Floats, Faults]:
        scores, faults = self.scores.read(rows)
        if not self.responses:
            faults |= of_new_classes(opened, rows, faults, self.scores)
            if self._check and (unread := self._check.unread_names(opened, scores, self.scores)):
                faults = dict.fromkeys(range(len(rows.origins)), unread) | faults
        return scores, faults

    def _predicted_beside(self, rows: Rows, faults: Faults) -> Ints | None:
        """Of the records that are kept, for as long as the sanity check wants them."""
        if not (self._check and self._check.is_waiting) or (column := rows.column("prediction")) is None:
            return None
        return np.delete(self.scores.predicted(column, {}), list(faults))

    def _checked(self, decoded: Decoded, predicted: Ints | None) -> Decoded:
        if self._check:
            decoded.drop(self._check.faults(decoded.batch, predicted, self.scores))
            if self.config.labels_only:
                decoded.batch.scores = harden(decoded.batch.scores)
        return decoded

    def _times(self, rows: Rows, opened: OpenedChunk, faults: Faults) -> Floats | None:
        times = None
        if (column := rows.column("timestamp")) is not None:
            times, unreadable = self.times.read(column)
            faults |= unreadable | faults
        if times is None or np.isnan(times).any():
            if isinstance(opened.chunk, Messages) and opened.chunk.times:
                sent = opened.chunk.times()[rows.origins]
                times = sent if times is None else np.where(np.isnan(times), sent, times)
            if self.config.span:
                undated = (
                    range(len(rows.origins)) if times is None else np.flatnonzero(np.isnan(times)).tolist()
                )
                cause = (
                    f"no timestamp, which windows of {self.config.window} need; see --field timestamp=NAME"
                )
                faults |= dict.fromkeys(undated, Fault("no_timestamp", cause)) | faults
        return times

    def _labels(self, rows: Rows, faults: Faults) -> Ints | None:
        if (column := rows.column("label")) is None:
            return None
        labels, unknown = class_numbers(
            column,
            self.classes.find,
            lambda name: Fault("invalid_label", f"the label {self.classes.unknown(name)}"),
        )
        faults |= unknown
        return labels

    def _ids(self, rows: Rows) -> list[Any] | None:
        column = rows.column("id") if self.ids else None
        return None if column is None else values(column)

    def _segments(self, rows: Rows, faults: Faults) -> Segments | None:
        if (column := rows.column(SEGMENT)) is None:
            return None
        names, codes = distinct_names(column)
        if max(map(len, names)) > limits.NAME_LENGTH:
            fault = Fault(
                "too_large", f"the segment is longer than the limit of {limits.NAME_LENGTH} characters"
            )
            too_long = np.array([len(name) > limits.NAME_LENGTH for name in names])[codes]
            faults |= dict.fromkeys(np.flatnonzero(too_long).tolist(), fault) | faults
        return Segments(names, codes)
