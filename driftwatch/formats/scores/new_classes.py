"""Records whose scores fall short of 1 by the probability of a class that the reference lacks."""

import numpy as np

from driftwatch.errors import quoted
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import OpenedChunk, found_fields
from driftwatch.formats.records.rows import Rows, rows_of
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.formats.values.cells import nested
from driftwatch.formats.values.columns import value_at
from driftwatch.posteriors.classes import ClassIndex


def of_new_classes(opened: OpenedChunk, rows: Rows, faults: Faults, reader: ScoreReader) -> Faults:
    """Truer causes for some of the `faults`: those that are gone once the further classes are read."""
    short = [row for row, fault in faults.items() if fault.reason == "not_probabilities"]
    if not short:
        return {}
    fields, named = FieldMap(reader.config), {}
    if reader.form == "columns":
        first = opened.part(np.flatnonzero(opened.origins == rows.origins[short[0]]))
        named = {f"column {quoted(each)}": fields.class_of(each) for each in found_fields(first)}
    elif (column := rows.column("proba")) is not None and isinstance(
        cell := nested(value_at(column, short[0])), dict
    ):
        named = {f"key {quoted(each)}": str(each) for each in cell}
    new = {place: name for place, name in named.items() if name and reader.classes.find_output(name) is None}
    if not new:
        return {}
    wider = ScoreReader(reader.config, ClassIndex([*reader.classes.names, *dict.fromkeys(new.values())]))
    still_bad = wider.read(rows_of(opened, JsonShape.of(fields, wider.fields), fields)[0])[1]
    place, name = next(iter(new.items()))
    cause = (
        f"the {place} holds the probability of a class that the reference lacks; "
        f"give a reference with rows of {quoted(name)}"
    )
    return dict.fromkeys(set(short) - still_bad.keys(), Fault("misread", cause))
