"""A reference's rows, read by what the reference itself says of its model."""

import numpy as np

from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import NO_LABEL, Batch, Segments, concatenate, rows_by_version, top_class
from driftwatch.engine.reference.reference import Written, check_classes
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.fields import with_label_as_truth
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.references.survey import Survey
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.posteriors.sanity import Misreading, misreading

_TIES = 0.01  # of rows, whose predicted class may differ from the top one by rounding


class ReferenceRows:
    """Raises InputError if the classes or the fields cannot be found. `config` is as the rows complete it."""

    def __init__(self, opened_chunks: list[OpenedChunk], config: ModelConfig) -> None:
        own = with_label_as_truth(config).model_copy(update={"input_format": "flat", "window": 1})
        self._opened, self._survey = opened_chunks, Survey(opened_chunks, own)
        self.classes = config.classes or self._survey.classes()
        check_classes(self.classes)
        if self._survey.form == "prediction" or config.scores == "labels":
            config, own = config.for_labels_only(), own.for_labels_only()
        decoder = Decoder(own, self.classes, ids=False)
        self.reader = decoder.scores
        self.reader.logits = False  # a reference may hold probabilities where the stream has logits
        self._decoded = list(map(decoder.predictions, opened_chunks))
        if config.scores == "logits" and any(each.rejects for each in self._decoded):
            self.reader.logits = True
            self._decoded = list(map(decoder.predictions, opened_chunks))
        if self.reader.form == "confidence" and len(self.classes) > 2:
            config = config.model_copy(update={"top_k": 1})
        self.config, self.batch = config, concatenate([each.batch for each in self._decoded])

    def problems(self) -> tuple[str, int]:
        """The first bad row's place and cause, and the number of bad rows."""
        first, count = "", 0
        for opened, decoded in zip(self._opened, self._decoded, strict=True):
            causes = _causes(opened, decoded)
            if causes and not first:
                first = f"{opened.chunk.place(min(causes))}: {causes[min(causes)]}"
            count += len(causes)
        return first, count

    @property
    def has_unknown_labels(self) -> bool:
        return any(each.bad_labels for each in self._decoded)

    def misreading(self) -> Misreading | None:
        return misreading_of(self.batch, self.reader)

    def written(self) -> Written:
        if not self.config.labels_only:
            return Written(self.reader.form)
        columns = (rows.column("prediction") for rows in self._survey.rows())
        predicted = [self.reader.predicted(column, {}) for column in columns if column is not None]
        if sum(map(len, predicted)) != len(self.batch):
            return Written(self.reader.form)
        named = np.concatenate(predicted)
        differs = (named != top_class(self.batch.scores)[0]) & (named != NO_LABEL)
        return Written(self.reader.form, bool(differs.mean() > _TIES))

    def segments(self) -> Segments | None:
        if not any(each.segments for each in self._decoded):
            return None
        numbers: dict[str, int] = {"": 0}
        codes = []
        for each in self._decoded:
            own = each.segments or Segments([""], np.zeros(len(each.batch), int))
            codes.append(np.array([numbers.setdefault(name, len(numbers)) for name in own.names])[own.codes])
        return Segments(list(numbers), np.concatenate(codes))


def misreading_of(batch: Batch, reader: ScoreReader) -> Misreading | None:
    """The sanity check of labelled rows, each version's by themselves."""
    parts = {"": batch}
    if batch.versions is not None:
        parts = {name: batch[rows] for name, rows in rows_by_version(batch.versions).items()}
    for version, rows in parts.items():
        assert rows.labels is not None
        if found := misreading(rows.scores, rows.labels.astype(np.intp), reader.classes.names):
            found = found.read_as(reader.form)
            return found._replace(cause=f"version {version!r}: " * (len(parts) > 1) + found.cause)
    return None


def _causes(opened: OpenedChunk, decoded: Decoded) -> dict[int, str]:
    labels = decoded.batch.labels
    unlabelled = decoded.origins if labels is None else decoded.origins[labels == NO_LABEL]
    faults = [*decoded.bad_labels, *decoded.rejects, *opened.rejects]
    return dict.fromkeys(unlabelled.tolist(), "no label") | {origin: fault.cause for origin, fault in faults}
