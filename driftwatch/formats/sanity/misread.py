"""The sanity check for the commands: what it refuses, with the flag that mends it."""

import shlex
from typing import Any

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.config.flags import as_flags
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import Batch, rows_by_version
from driftwatch.engine.reference.reference import Reference
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.sanity.first_records import FirstRecords
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.posteriors.sanity import Misreading

Settings = dict[str, Any]
UNLESS_RIGHT = "If they are right as they are, pass --sanity-check false"
_BY_KIND = {
    "confidence": "give the predicted class beside it, as --field prediction=NAME",
    "probability": "give it as --field score=NAME",
    "sorted": "name their classes with --field classes=NAME, or the top one with --field prediction=NAME",
    "predicted": "to monitor predicted labels alone, pass --quantifier acc",
}


def passing(settings: Settings) -> str:
    return f"pass {shlex.join(as_flags(settings))}"


def may_lack_a_field(fault: Fault) -> bool:
    """Whether the scores were refused for naming no class, which another field may do."""
    return fault.reason == "misread" and any(
        _BY_KIND[kind] in fault.cause for kind in ("confidence", "probability", "sorted")
    )


def mending(found: Misreading, reader: ScoreReader) -> Settings:
    """The settings under which scores in another order are read rightly, if any are."""
    classes = reader.classes.names
    real = [classes[number] for number in found.order]
    if not real:
        return {}
    if reader.form == "score":
        return {"positive": real[reader.positive or 0]}
    return {"classes": real} if reader.form == "list" else {}


def reference_advice(found: Misreading, reader: ScoreReader, columns: list[str]) -> str:
    """`columns` are the file's own."""
    settings = mending(found, reader)
    if found.order and reader.form == "columns":
        fields, classes = FieldMap(reader.config), reader.classes
        own = {classes.find(name): each for each in columns if (name := fields.class_of(each)) is not None}
        moved = {classes.names[real]: own.get(read) for read, real in enumerate(found.order) if read != real}
        settings = {"fields": {f"p_{name}": column for name, column in moved.items() if column}}
    return passing(settings) if any(settings.values()) else _without_a_flag(found, reader)


def _without_a_flag(found: Misreading, reader: ScoreReader) -> str:
    if not found.order:
        return _BY_KIND[found.kind]
    real = [reader.classes.names[number] for number in found.order]
    if reader.form == "score":
        return f"call the field p_{real[reader.positive or 0]}, or write 1 - score"
    if reader.form == "list":
        return f"write each list in the reference's order, or beside it the field classes: {real}"
    return "correct the names of the classes where the scores are written"


class StreamCheck:
    """Holds a stream's first records to the reference: those of each version to its own."""

    def __init__(self, reference: Reference, config: ModelConfig) -> None:
        self.reference = reference
        self._waiting = dict(reference.versions or {"": reference}) if config.sanity_check else {}
        self._checks: dict[str, FirstRecords] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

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
        settings = mending(found, reader) if is_alone else {}
        return passing(settings) if settings else _without_a_flag(found, reader)
