"""From the ways a model's scores are written to one probability for each class."""

from collections.abc import Callable
from itertools import chain
from operator import itemgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from driftwatch.arrays import Floats
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import NO_LABEL, harden
from driftwatch.errors import quoted
from driftwatch.formats.chunks import Fault, Faults
from driftwatch.formats.classes import ClassIndex
from driftwatch.formats.columns import Column, distinct, number, numbers, packed, values
from driftwatch.formats.rows import Rows, nested
from driftwatch.posteriors.probabilities import as_probabilities

_LABELS_ADVICE = "to monitor predicted labels alone, pass --quantifier acc"
_MULTI_LABEL = "they may be multi-label: monitor each label as a model of its own, with --field score=NAME"
_NOT_A_NUMBER = Fault("invalid_scores", "a score is missing, null, NaN or not a number")
_Style = Callable[[Rows, Faults], Floats | None]


class ScoreReader:
    """Scores are class-major. NaN stands for a score that a record does not give."""

    def __init__(self, config: ModelConfig, classes: ClassIndex) -> None:
        self.config, self.classes = config, classes
        self.positive = classes.positive(config.positive)
        self.columns = [f"p_{name}" for name in classes.names]
        self.logits = config.scores == "logits"
        self._vectors = list[
            Annotated[list[float], msgspec.Meta(min_length=len(classes), max_length=len(classes))]
        ]
        self._styles: dict[str, _Style] = {
            self.columns[0]: self._from_columns,
            "proba": self._from_proba,
            "score": self._from_score,
            "prediction": self._from_prediction,
        }

    @property
    def fields(self) -> list[str]:
        return [*self.columns, "proba", "score", "prediction"]

    def read(self, rows: Rows) -> tuple[Floats, Faults]:
        """Probabilities that sum to 1, and the rows that have none."""
        scores, faults = self.raw(rows)
        with np.errstate(all="ignore"):
            return self.probabilities(scores, faults, self.logits), faults

    def raw(self, rows: Rows) -> tuple[Floats, Faults]:
        scores: Floats | None = None
        faults: Faults = {}
        lacking: Any = np.ones(len(rows.origins), bool)
        for field in sorted(self._styles, key=lambda field: not rows.starts_with(field)):
            found_faults: Faults = {}
            if (found := self._styles[field](rows, found_faults)) is None:
                continue
            scores = found if scores is None else np.where(lacking, found, scores)
            faults |= {row: fault for row, fault in found_faults.items() if lacking[row]}
            lacking = np.isnan(scores).all(axis=0)
            lacking[list(faults)] = False
            if not lacking.any():
                break
        if scores is None:
            wanted = ", ".join(self.columns[:3] + ["..."] * (len(self.columns) > 3))
            cause = f"no scores: expected {wanted}, or proba, or score. Map other names with --field"
            faults = dict.fromkeys(range(len(lacking)), Fault("missing_scores", cause))
            scores = np.full((len(self.classes), len(lacking)), np.nan)
        return scores, faults

    def probabilities(self, scores: Floats, faults: Faults, logits: bool) -> Floats:
        raw = scores
        if logits:
            scores = np.exp(scores - np.fmax.reduce(scores, axis=0))
            scores /= np.nansum(scores, axis=0)
        if self.config.top_k and self.config.top_k < len(scores):
            scores = _top_k(scores, self.config.top_k, renormalise=logits)
        scores, good = as_probabilities(scores)
        if not good.all():
            for row in np.flatnonzero(~good).tolist():
                if row not in faults:
                    faults[row] = _diagnosis(raw[:, row].tolist())
        return harden(scores) if self.config.labels_only else scores

    def _from_columns(self, rows: Rows, faults: Faults) -> Floats | None:
        columns = [rows.column(name) for name in self.columns]
        if all(column is None for column in columns):
            return None
        scores = np.full((len(columns), len(rows.origins)), np.nan)
        for class_scores, column in zip(scores, columns, strict=True):
            if column is not None:
                class_scores[:] = numbers(column)
        return scores

    def _from_score(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("score")) is None:
            return None
        scores = numbers(column)
        if problem := self._single_score_problem():
            faults |= dict.fromkeys(np.flatnonzero(~np.isnan(scores)).tolist(), problem)
            return np.full((len(self.classes), len(scores)), np.nan)
        other = 0 * scores if self.logits else 1 - scores
        return np.array([other, scores] if self.positive else [scores, other])

    def _single_score_problem(self) -> Fault | None:
        if len(self.classes) > 2:
            advice = "give every class's probability, or name the class and pass --top-k 1"
            return Fault("invalid_scores", f"one score cannot describe {len(self.classes)} classes; {advice}")
        if self.positive is None:
            choices = " or ".join(map(repr, self.classes.names))
            return Fault("invalid_scores", f"say which class the score is about: pass --positive {choices}")
        return None

    def _from_prediction(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("prediction")) is None:
            return None
        names, codes = distinct(column)
        read = [self._one_hot(name) for name in names]
        return self._gathered(read, faults, codes.tolist())

    def _one_hot(self, name: object) -> list[float] | Fault | None:
        found = self.classes.find(name)
        if found == NO_LABEL:
            return None
        if not self.config.labels_only:
            return Fault("invalid_scores", f"{quoted(name)} is a label, not probabilities; {_LABELS_ADVICE}")
        if found is None:
            return Fault("invalid_scores", self.classes.unknown(name))
        return [float(each == found) for each in range(len(self.classes))]

    def _from_proba(self, rows: Rows, faults: Faults) -> Floats | None:
        if (column := rows.column("proba")) is None:
            return None
        if (scores := self._uniform(column)) is not None:
            return scores
        cells = values(column)
        if (
            not isinstance(column, list)
            and (scores := self._uniform(cells := list(map(nested, cells)))) is not None
        ):
            return scores
        return self._gathered([self._vector(cell) for cell in cells], faults, range(len(cells)))

    def _uniform(self, column: Column) -> Floats | None:
        """The whole column at once, if it is all full lists or all full objects."""
        shape = (len(column), len(self.classes))
        if not isinstance(column, list):
            item = None if hasattr(column, "keys") else getattr(column.type, "value_type", None)
            is_flat_list = item is not None and not item.num_fields
            if is_flat_list and (numbers(column.value_lengths()) == shape[1]).all():
                return np.array(numbers(column.flatten()).reshape(shape).T, order="C")
            return None
        try:
            if isinstance(column[0], dict):
                column = list(map(itemgetter(*self.classes.names), column))
            vectors = msgspec.convert(column, self._vectors)
        except (KeyError, TypeError, msgspec.ValidationError):
            return None
        flat = packed(chain.from_iterable(vectors), shape[0] * shape[1])
        return np.array(flat.reshape(shape).T, order="C")

    def _vector(self, cell: Any) -> list[float] | Fault | None:
        if isinstance(cell, list) and len(cell) == 1 and not isinstance(cell[0], list | dict | tuple):
            cell = cell[0]
        if isinstance(cell, float) and not (self.config.labels_only and self.classes.find(cell) is not None):
            pair = [0.0 if self.logits else 1 - cell, cell]
            return self._single_score_problem() or (pair if self.positive else pair[::-1])
        if not isinstance(cell, list | dict):
            return self._one_hot(cell)
        if (named := _by_name(cell)) is None:
            if len(cell) != len(self.classes):
                return Fault(
                    "invalid_scores", f"{len(cell)} scores, but the model has {len(self.classes)} classes"
                )
            return list(map(number, cell))
        vector = [np.nan] * len(self.classes)
        for name, score in named:
            found = self.classes.find(name)
            if found is None or found == NO_LABEL:
                return Fault("invalid_scores", self.classes.unknown(name))
            vector[found] = number(score)
        return vector

    def _gathered(self, read: list[list[float] | Fault | None], faults: Faults, codes: Any) -> Floats:
        faults |= {row: fault for row, code in enumerate(codes) if isinstance(fault := read[code], Fault)}
        blank = [np.nan] * len(self.classes)
        return np.array([each if isinstance(each, list) else blank for each in read]).T[:, codes]


def _by_name(cell: list[Any] | dict[Any, Any]) -> list[Any] | None:
    """(class, score) pairs, from an object, a list of pairs, or a list of {"label", "score"}."""
    if isinstance(cell, dict):
        return _by_name([cell]) if "label" in cell and "score" in cell else list(cell.items())
    if cell and all(isinstance(each, dict) and "label" in each for each in cell):
        return [(each["label"], each.get("score")) for each in cell]
    if cell and all(isinstance(each, list | tuple) and len(each) == 2 for each in cell):
        return cell
    return None


def _top_k(scores: Floats, k: int, renormalise: bool) -> Floats:
    """Keep each record's k largest scores, and share what is left evenly among the other classes."""
    order = np.argsort(-np.nan_to_num(scores, nan=-np.inf), axis=0, kind="stable")[:k]
    kept = np.take_along_axis(scores, order, axis=0)
    if renormalise:  # k logits say nothing of the rest
        kept /= kept.sum(axis=0)
    spread = np.tile(np.maximum(1 - kept.sum(axis=0), 0) / (len(scores) - k), (len(scores), 1))
    np.put_along_axis(spread, order, kept, axis=0)
    return spread


def _diagnosis(scores: list[float]) -> Fault:
    given = [score for score in scores if score == score]
    total = sum(given)
    if not given or total - total != 0:
        return _NOT_A_NUMBER
    if len(given) < len(scores):
        advice = f"if the model gives only its top classes, pass --top-k {len(given)}"
        return Fault("invalid_scores", f"{_NOT_A_NUMBER.cause}; {advice}")
    if min(given) >= 0 and abs(total - 100) < 1:
        advice = "they look like percentages; divide them by 100"
    elif min(given) < 0 or max(given) > 1:
        advice = "they lie outside 0 to 1; if they are logits, pass --scores logits"
    elif total < 1:
        advice = f"if only the top classes have a score, pass --top-k. If not, {_MULTI_LABEL}"
    else:
        advice = _MULTI_LABEL
    return Fault("not_probabilities", f"the scores are not probabilities (they sum to {total:.3g}): {advice}")
