"""From the ways a model's scores are written to one probability for each class."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import NO_LABEL
from driftwatch.engine.reference.reference import Written
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.encodings.parquet import is_list
from driftwatch.formats.fields import CLASS_NAMES
from driftwatch.formats.records.rows import JsonRows, Rows
from driftwatch.formats.scores import score_faults
from driftwatch.formats.values.cells import listed_names, nested
from driftwatch.formats.values.columns import (
    Column,
    class_numbers,
    distinct,
    number,
    numbers,
    plain_numbers,
    values,
)
from driftwatch.posteriors.classes import ClassIndex
from driftwatch.posteriors.confidence import ScoreMeaning, with_confidence
from driftwatch.posteriors.named_scores import by_name
from driftwatch.posteriors.naming import renumbered
from driftwatch.posteriors.probabilities import ROUNDING, as_probabilities, record_totals

_Form = Callable[[Rows, Faults], Floats | None]
_FEW_COLUMNS = 4  # with more, JSON records are quicker to read one by one than key by key


class ScoreReader:
    """Scores are class-major. NaN stands for a score that a record does not give."""

    def __init__(self, config: ModelConfig, classes: ClassIndex) -> None:
        self.config, self.classes = config, classes
        self.positive = classes.positive(config.positive)
        self.columns = [f"p_{name}" for name in classes.names]
        self._renumbered = [f"p_{name}" for name in renumbered(classes.names)]
        self.logits = config.scores == "logits"
        self.form = "columns"  # of the latest records, as in `Written`
        self._reference: Written | None = None
        self._meaning = ScoreMeaning()
        self._one_score_fault = score_faults.one_score(classes.names, self.positive)
        self._forms: dict[str, _Form] = {
            self.columns[0]: self._from_columns,
            "proba": self._from_proba,
            "confidence": self._from_confidence,
            "score": self._from_score,
        }

    @property
    def fields(self) -> list[str]:
        return [*self.columns, *self._renumbered, "proba", CLASS_NAMES, "score", "prediction", "confidence"]

    def follow(self, reference: Written) -> None:
        """Read a stream as its reference was read, wherever the stream itself leaves a doubt."""
        self._reference = reference
        self._meaning = ScoreMeaning(if_in_doubt=reference.form != "score")

    def read(self, rows: Rows) -> tuple[Floats, Faults]:
        """Probabilities that sum to 1, and the rows that have none."""
        with np.errstate(all="ignore"):
            scores, faults = self._as_written(rows)
            return self._probabilities(scores, faults), faults

    def _as_written(self, rows: Rows) -> tuple[Floats, Faults]:
        """Each record is read in the first form that it has, so that one source may mix them."""
        scores: Floats | None = None
        faults: Faults = {}
        lacking: Any = np.ones(len(rows.origins), bool)
        fields = sorted(self._forms, key=lambda field: not rows.starts_with(field))
        readers = [self._forms[field] for field in fields]
        readers.insert(0 if self.config.scores == "labels" else len(readers), self._from_prediction)
        forms = []
        for read in readers:
            found_faults: Faults = {}
            if (found := read(rows, found_faults)) is None:
                continue
            scores = found if scores is None else np.where(lacking, found, scores)
            forms.append(self.form)
            self.form = forms[0]
            faults |= {row: fault for row, fault in found_faults.items() if lacking[row]}
            if not np.count_nonzero(lacking := np.isnan(scores[0])):
                break
            lacking &= np.isnan(scores).all(axis=0)
            lacking[list(faults)] = False
            if not lacking.any():
                break
        else:
            faults |= dict.fromkeys(self._without_scores(rows, lacking), score_faults.no_scores(self.columns))
        return np.full((len(self.classes), len(lacking)), np.nan) if scores is None else scores, faults

    def _without_scores(self, rows: Rows, among: Bools) -> list[int]:
        """Null counts as absent, since a JSON column of nulls alone is not seen at all."""
        found: list[int] = np.flatnonzero(among).tolist()
        for field in (*self.columns, "proba", "score", "prediction"):
            if found and (column := rows.column(field)) is not None:
                cells = values(column)
                found = [row for row in found if cells[row] is None]
        return found

    def predicted(self, column: Column, faults: Faults) -> Ints:
        """The number of each predicted class, or NO_LABEL."""
        predicted, unknown = class_numbers(column, self.classes.find_output, self._unknown)
        faults |= unknown
        return predicted

    def _unknown(self, name: object) -> Fault:
        return Fault("invalid_scores", self.classes.unknown(name))

    def _probabilities(self, scores: Floats, faults: Faults) -> Floats:
        raw = scores
        if self.logits:
            scores = np.exp(scores - np.fmax.reduce(scores, axis=0))
            scores /= record_totals(np.nan_to_num(scores))
        if self.config.top_k and self.config.top_k < len(scores):
            scores = _top_k(scores, self.config.top_k, renormalise=self.logits)
        scores, good = as_probabilities(scores)
        if not good.all():
            for row in np.flatnonzero(~good).tolist():
                if row not in faults:
                    faults[row] = score_faults.diagnosis(raw[:, row].tolist())
        return scores

    def _from_columns(self, rows: Rows, faults: Faults) -> Floats | None:
        is_wide = len(self.columns) > _FEW_COLUMNS
        if is_wide and isinstance(rows, JsonRows) and (plain := rows.plain_numbers(self.columns)) is not None:
            self.form = "columns"
            return plain
        columns = [rows.column(name) for name in self.columns]
        if any(column is None for column in columns) and self._is_renumbered(rows):
            columns = [rows.column(name) for name in self._renumbered]
        if all(column is None for column in columns):
            return None
        self.form = "columns"
        scores = np.empty((len(columns), len(rows.origins)))
        for at, column in enumerate(columns):
            scores[at] = np.nan if column is None else numbers(column)
        if len(scores) == 2 and not self.logits and np.count_nonzero(absent := np.isnan(scores)):
            return np.where(absent, 1 - scores[::-1], scores)  # one of two classes says all
        return scores

    def _is_renumbered(self, rows: Rows) -> bool:
        names = sorted(self._renumbered, key=set(self.columns).__contains__)  # the one that tells, first
        return bool(names) and all(rows.column(name) is not None for name in names)

    def _from_score(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("score")) is None:
            return None
        scores = numbers(column)
        if not self.logits and (top := self._as_confidence(rows, scores, faults)) is not None:
            return top
        self.form = "score"
        if self._one_score_fault:
            faults |= dict.fromkeys(np.flatnonzero(~np.isnan(scores)).tolist(), self._one_score_fault)
            return np.full((len(self.classes), len(scores)), np.nan)
        other = 0 * scores if self.logits else 1 - scores
        return np.array([other, scores] if self.positive else [scores, other])

    def _as_confidence(self, rows: Rows, scores: Floats, faults: Faults) -> Floats | None:
        """None unless a score stands beside a predicted class, and is the confidence in it."""
        if self._meaning.settled is False or (column := rows.column("prediction")) is None:
            return None
        unknown: Faults = {}
        predicted = self.predicted(column, unknown)
        if len(self.classes) == 2 and not self._meaning.is_confidence(predicted, scores):
            return None
        faults |= unknown
        return self._top_class(predicted, scores, faults)

    def _from_confidence(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("confidence")) is None or np.isnan(confidence := numbers(column)).all():
            return None
        if (prediction := rows.column("prediction")) is None or self._has_probability(rows):
            return None
        return self._top_class(self.predicted(prediction, faults), confidence, faults)

    def _has_probability(self, rows: Rows) -> bool:
        """One of two classes' probability says more than a confidence, whatever the threshold."""
        return not self._one_score_fault and rows.column("score") is not None

    def _top_class(self, predicted: Ints, confidence: Floats, faults: Faults) -> Floats:
        self.form = "confidence"
        confidence = np.where(predicted == NO_LABEL, np.nan, confidence)
        if self.config.labels_only:
            confidence = np.where(predicted == NO_LABEL, np.nan, 1.0)
        elif len(self.classes) > 2 and self.config.top_k != 1 and self._reference:
            faults |= dict.fromkeys(np.flatnonzero(confidence >= 0).tolist(), score_faults.TOP_CLASS_ALONE)
        outside = np.flatnonzero((confidence < 0) | (confidence > 1 + ROUNDING))
        faults |= dict.fromkeys(outside.tolist(), score_faults.NO_CONFIDENCE)
        scores = with_confidence(predicted, np.minimum(confidence, 1), len(self.classes))
        return np.log(np.maximum(scores, 1e-300)) if self.logits else scores

    def _from_prediction(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("prediction")) is None:
            return None
        self.form = "prediction"
        names, codes = distinct(column)
        read = [self._one_hot(name) for name in names]
        if self._reference and self._reference.has_other_threshold and self.config.labels_only:
            read = [score_faults.OTHER_THRESHOLD if isinstance(each, list) else each for each in read]
        return self._gathered(read, faults, codes.tolist())

    def _one_hot(self, name: object) -> list[float] | Fault | None:
        found = self.classes.find_output(name)
        if found == NO_LABEL:
            return None
        if found is None:
            return self._unknown(name)
        if not self.config.labels_only:
            return score_faults.label_alone(name)
        return [0.0] * found + [1.0] + [0.0] * (len(self.classes) - found - 1)

    def _from_proba(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("proba")) is None:
            return None
        if (names := rows.column(CLASS_NAMES)) is not None:
            column = list(map(self._named, values(names), values(column), strict=False))
        if (scores := self._all_at_once(column)) is not None:
            return scores
        cells = values(column)
        if any(isinstance(cell, str) for cell in cells):
            cells = list(map(nested, cells))
            if (scores := self._all_at_once(cells)) is not None:
                return scores
        return self._gathered([self._from_cell(cell) for cell in cells], faults, range(len(cells)))

    def _named(self, names: Any, scores: Any) -> Any:
        """A list of scores with the names that stand beside it, if those are classes."""
        names, scores = listed_names(names), nested(scores)
        if isinstance(names, list) and isinstance(scores, list) and len(names) == len(scores) > 1:
            found = set(map(self.classes.find_output, names))
            if len(found) == len(names) and found != {None} and not by_name(scores):
                return dict(zip(map(str, names), scores, strict=True))
        return scores

    def _all_at_once(self, column: Column) -> Floats | None:
        """The whole column at once, if it is all full lists or all full objects."""
        shape = (len(column), len(self.classes))
        self.form = "list"
        if not isinstance(column, list):
            is_flat_list = is_list(column.type) and not column.type.value_type.num_fields
            if is_flat_list and (numbers(column.value_lengths()) == shape[1]).all():
                return np.array(numbers(column.flatten()).reshape(shape).T, order="C")
            return None
        try:
            if isinstance(column[0], dict):
                self.form, column = "names", list(map(itemgetter(*self.classes.names), column))
        except KeyError, TypeError, IndexError:
            return None
        return plain_numbers(column, len(self.classes))

    def _from_cell(self, cell: Any) -> list[float] | Fault | None:
        if cell is None:
            return None
        if isinstance(cell, list) and len(cell) == 1 and not isinstance(cell[0], dict | tuple):
            cell = cell if by_name(cell) and isinstance(cell[0][0], str) else cell[0]
        if not isinstance(cell, list | dict):
            return self._from_one_value(cell)
        if (named := by_name(cell)) is None:
            if len(cell) != len(self.classes):
                cause = f"{len(cell)} scores, but the model has {len(self.classes)} classes"
                return Fault("invalid_scores", cause)
            return list(map(number, cell))
        self.form = "names"
        vector = [np.nan] * len(self.classes)
        for name, score in named:
            found = self.classes.find_output(name)
            if found is None or found == NO_LABEL:
                return self._unknown(name)
            vector[found] = number(score)
        return vector

    def _from_one_value(self, cell: Any) -> list[float] | Fault | None:
        """A predicted class or one score. A 0 or 1 may be either: the sanity check sees if all are so."""
        score = number(cell)
        may_be_score = not (self.config.labels_only or self._one_score_fault) and (self.logits or score <= 1)
        if score != score or (not may_be_score and self.classes.find_output(cell) is not None):
            self.form = "prediction"
            return self._one_hot(cell)
        self.form = "score"
        pair = [0.0 if self.logits else 1 - score, score]
        return self._one_score_fault or (pair if self.positive else pair[::-1])

    def _gathered(self, read: list[list[float] | Fault | None], faults: Faults, codes: Any) -> Floats:
        faults |= {row: fault for row, code in enumerate(codes) if isinstance(fault := read[code], Fault)}
        blank = [np.nan] * len(self.classes)
        return np.array([each if isinstance(each, list) else blank for each in read]).T[:, codes]


def _top_k(scores: Floats, k: int, renormalise: bool) -> Floats:
    """Keep each record's k largest scores, and share what is left evenly among the other classes."""
    order = np.argsort(-np.nan_to_num(scores, nan=-np.inf), axis=0, kind="stable")[:k]
    kept = np.take_along_axis(scores, order, axis=0)
    if renormalise:  # k logits say nothing of the rest
        kept /= record_totals(kept)
    spread = np.tile(np.maximum(1 - record_totals(kept), 0) / (len(scores) - k), (len(scores), 1))
    np.put_along_axis(spread, order, kept, axis=0)
    return spread
