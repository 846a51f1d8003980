"""What mends scores that the sanity check refuses: a flag, wherever one can."""

import shlex
from typing import Any

from driftwatch.config.flags import as_flags
from driftwatch.formats.chunks import Fault
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.posteriors.sanity import Misreading

Flags = dict[str, Any]  # a model's settings, by their keys in a config
_ADVICE_BY_KIND = {
    "confidence": "give the predicted class beside it, as --field prediction=NAME",
    "probability": "give it as --field score=NAME",
    "sorted": "name their classes with --field classes=NAME, or the top one with --field prediction=NAME",
    "predicted": "to monitor predicted labels alone, pass --quantifier acc",
}


def as_advice(settings: Flags) -> str:
    return f"pass {shlex.join(as_flags(settings))}"


def may_lack_a_field(fault: Fault) -> bool:
    """Whether the scores were refused for naming no class, which another field may do."""
    return fault.reason == "misread" and any(
        _ADVICE_BY_KIND[kind] in fault.cause for kind in ("confidence", "probability", "sorted")
    )


def mending_flags(found: Misreading, reader: ScoreReader) -> Flags:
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
    settings = mending_flags(found, reader)
    if found.order and reader.form == "columns":
        fields, classes = FieldMap(reader.config), reader.classes
        own = {classes.find(name): each for each in columns if (name := fields.class_of(each)) is not None}
        moved = {classes.names[real]: own.get(read) for read, real in enumerate(found.order) if read != real}
        settings = {"fields": {f"p_{name}": column for name, column in moved.items() if column}}
    return as_advice(settings) if any(settings.values()) else advice_without_flags(found, reader)


def advice_without_flags(found: Misreading, reader: ScoreReader) -> str:
    if not found.order:
        return _ADVICE_BY_KIND[found.kind]
    real = [reader.classes.names[number] for number in found.order]
    if reader.form == "score":
        return f"call the field p_{real[reader.positive or 0]}, or write 1 - score"
    if reader.form == "list":
        return f"write each list in the reference's order, or beside it the field classes: {real}"
    return "correct the names of the classes where the scores are written"
