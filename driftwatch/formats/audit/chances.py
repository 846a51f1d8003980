"""How a late label says that it is of a team's own random sample: by `audit`, or by its `probability`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from driftwatch.arrays import Floats
from driftwatch.engine.labels.window import LEAST_CHANCE, NOT_DRAWN, UNIFORM
from driftwatch.errors import InputError, quoted
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.values.columns import Column, distinct, number
from driftwatch.posteriors.classes import BLANKS
from driftwatch.posteriors.spelling import header_key

DRAWN_FIELDS = ("audit", "probability")  # where both are given, the last counts
_WANTED = {"audit": "true or false", "probability": "above 0 and at most 1"}
_YES, _NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


def drawn_fields(fields: FieldMap) -> list[str]:
    """Not one that the user has mapped to something else, as in --field score=probability."""
    taken = {header_key(name) for name in fields.mapped.values()}
    return [field for field in DRAWN_FIELDS if field not in taken]


def chances_of(columns: Mapping[str, Column | None], faults: Faults) -> Floats | None:
    """For each label: its `probability`, else UNIFORM if `audit` is true, else NOT_DRAWN."""
    chances = None
    for field, column in columns.items():
        if column is not None:
            given = _read(column, field, faults)
            chances = given if chances is None else np.where(given == NOT_DRAWN, chances, given)
    return chances


def chances_given(audit: ArrayLike, probabilities: ArrayLike | None, count: int) -> Floats | None:
    """The same from Python, where each is one value for all labels, or one for each."""
    if audit is False and probabilities is None:
        return None
    columns, faults = {}, Faults()
    for field, given in zip(DRAWN_FIELDS, (audit, probabilities), strict=True):
        if np.size(given) not in (1, count):  # type: ignore[arg-type]
            raise InputError(f"give one {field} for all {count} labels, or one for each")
        columns[field] = np.broadcast_to(np.asarray(given).ravel(), count).tolist()
    chances = chances_of(columns, faults)
    for row, fault in faults.items():
        raise InputError(f"row {row}: {fault.cause}")
    return chances


def _read(column: Column, field: str, faults: Faults) -> Floats:
    found, codes = distinct(column)
    convert = _of_flag if field == "audit" else _of_number
    texts = [str(value).strip().lower() for value in found]
    chances = np.array([NOT_DRAWN if text in BLANKS else convert(text) for text in texts])[codes]
    for row in np.flatnonzero(np.isnan(chances)).tolist():
        cause = f"a label's {field} must be {_WANTED[field]}, not {quoted(found[codes[row]])}"
        faults.setdefault(row, Fault("invalid_label", cause))
    return chances


def _of_flag(text: str) -> float:
    return UNIFORM if text in _YES else NOT_DRAWN if text in _NO else np.nan


def _of_number(text: str) -> float:
    chance = number(text)
    return chance if LEAST_CHANCE <= chance <= 1 else np.nan
