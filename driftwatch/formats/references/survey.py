"""What a reference's own columns and labels say about its model."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.config.model import ModelConfig
from driftwatch.errors import InputError
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.records.json_shape import JsonShape
from driftwatch.formats.records.opened_chunk import OpenedChunk, found_fields
from driftwatch.formats.records.rows import Rows, rows_of
from driftwatch.formats.values.cells import nested
from driftwatch.formats.values.columns import distinct, numbers, value_at
from driftwatch.posteriors.classes import in_label_order
from driftwatch.posteriors.naming import completes
from driftwatch.posteriors.spelling import loosely, spelling

_FORMS = ("proba", "score", "confidence", "prediction")


class Unfound(InputError):
    """A field is not where it was looked for."""


class Survey:
    def __init__(
        self, opened_chunks: list[OpenedChunk], config: ModelConfig, labels: Iterable[object] | None = None
    ) -> None:
        """`labels` are given for a log, which has none of its own."""
        fields = FieldMap(config)
        found = next(filter(None, map(found_fields, opened_chunks)), [])
        columns = {column: name for column in found if (name := fields.class_of(column)) is not None}
        if len(columns) < len([column for column in found if column in columns]):
            raise Unfound("a column of probabilities is there twice")
        columns = columns or {field: field[2:] for field in fields.mapped if field.startswith("p_")}
        shape = JsonShape.of(fields, ["label", *_FORMS, *(f"p_{name}" for name in columns.values())])
        self._opened, self._shape, self._fields = opened_chunks, shape, fields
        self._first = next(self.rows())
        self._labels = spellings(self._own_labels() if labels is None else labels)
        self._columns = self._of_classes(columns, config)
        has_enough = len(self._columns) > 1 or (self._columns and len(self._labels) == 2)
        self.form = "columns" if has_enough else next(filter(self._has, _FORMS), None)
        if self.form is None:
            raise Unfound("no scores: expected a p_CLASS for each class, proba, score or prediction")
        if labels is None and self._first.column("label") is None:
            raise Unfound("a reference needs the true class in the field label")

    def rows(self) -> Iterator[Rows]:
        """Of each chunk that has any. They are not kept, since as Python's objects they take much room."""
        first_fault, has_rows = "", False
        for opened in self._opened:
            rows, rejects = rows_of(opened, self._shape, self._fields)
            if len(rows.origins):
                has_rows = True
                yield rows
            elif not first_fault and (rejects := opened.rejects + rejects):
                first_fault = f"{rejects[0][1].cause} ({opened.chunk.place(rejects[0][0])})"
        if not has_rows:
            raise Unfound(first_fault or "it has no rows")

    def classes(self) -> list[str]:
        if len(self._columns) > 1:
            # A header typed in capitals says nothing of how its class is spelt.
            return [
                self._labels.get(loosely(name), name) if column[:1].isupper() else spelling(name)
                for column, name in self._columns.items()
            ]
        if self.form == "proba" and (column := self._first.column("proba")) is not None:
            first = nested(value_at(column, 0))
            if isinstance(first, dict) and {loosely(name) for name in first} >= self._labels.keys():
                return [spelling(name) for name in first]
        return in_label_order(set(self._labels.values()))

    def _has(self, field: str) -> bool:
        if field == "confidence":
            return self._has("prediction") and np.isfinite(self._numbers(field)).any().item()
        return self._first.column(field) is not None

    def _numbers(self, field: str) -> Floats:
        column = self._first.column(field)
        return np.full(len(self._first.origins), np.nan) if column is None else numbers(column)

    def _own_labels(self) -> Iterator[object]:
        columns = (rows.column("label") for rows in self.rows())
        return chain.from_iterable(distinct(column)[0] for column in columns if column is not None)

    def _of_classes(self, columns: dict[str, str], config: ModelConfig) -> dict[str, str]:
        """Without those that only fit the pattern, such as p_value: no label, and no part of the sum."""
        known = set(map(loosely, config.classes)) if config.classes else self._labels.keys()
        strangers = [column for column, name in columns.items() if loosely(name) not in known]
        if not strangers or not known:
            return columns
        scores = {column: self._numbers(f"p_{name}") for column, name in columns.items()}
        own = [scores[column] for column in columns if column not in strangers]
        if not own:  # then they are the scores only for want of any other
            return {} if any(map(self._has, _FORMS)) and not _sum_to_1([*scores.values()]) else columns
        are_enough = _sum_to_1(own) or (len(known) == 2 and len(own) == 1)
        totals = np.nansum(own, axis=0)

        def is_class(column: str) -> bool:
            if column not in strangers or completes(totals, scores[column]):
                return True
            return not are_enough and np.isfinite(scores[column]).any().item()

        return {column: name for column, name in columns.items() if is_class(column)}


def spellings(labels: Iterable[object]) -> dict[str, str]:
    """Of each class, the first."""
    spelt = dict.fromkeys(spelling(label) for label in labels if label is not None and label == label)
    return {loosely(label): label for label in reversed(spelt) if label}


def _sum_to_1(columns: list[Floats]) -> bool:
    return bool(np.median(np.abs(np.nansum(columns, axis=0) - 1)) < 0.02)
