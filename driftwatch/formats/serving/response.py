"""The shapes that any model server may give its predictions."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import prod
from typing import Any

import msgspec

from driftwatch.config.model import ModelConfig
from driftwatch.formats.encodings.documents import decode_all
from driftwatch.formats.fields import CLASS_NAMES
from driftwatch.formats.scores.score_faults import unread_names
from driftwatch.formats.serving.layout import Layout
from driftwatch.formats.values.cells import listed_names
from driftwatch.posteriors.classes import ClassIndex
from driftwatch.posteriors.named_scores import NAME_LISTS, names_another_order

_SCORE_OUTPUTS = (
    *("probabilities", "probability", "predict_proba", "proba", "probs", "prob"),
    *("scores", "logits", "score"),
)
_LABEL_OUTPUTS = ("predicted_label", "prediction", "predict", "label", "classes")
# First those that are never each row's predicted class.
_NAME_OUTPUTS = ("all_classes", "class_names", "names", *NAME_LISTS, "label")
ENVELOPES = {"predictions", "outputs", "results", "result", "data", "jsonData", "captureData"}


class Unexpected(ValueError):
    """The document is not a response of this server."""


class ResponseReader:
    """A serving format is a subclass whose `rows` says where they are.

    A row is one prediction, written in any way that the field `proba` may be.
    """

    pair_is_one_row = False  # whether a flat list of two scores is one row, until proved otherwise

    def __init__(self, config: ModelConfig, classes: list[str]) -> None:
        self.config, self.classes, self.layout = config, classes, Layout()
        self._index = ClassIndex(classes)
        self._name_outputs = [*filter(None, [config.fields.get(CLASS_NAMES)]), *_NAME_OUTPUTS]
        self._unread_names: set[str] = set()  # keys. In some records their order is a ranking by chance.
        self._columns_of: dict[tuple[Any, ...], Sequence[Any] | None] = {}

    def rows(self, body: Any) -> list[Any]:
        return self.batch(body if type(body) is list else body["predictions"])

    def batch(self, value: Any) -> list[Any]:
        """The rows of a value that may hold several."""
        if type(value) is dict:
            return self.from_outputs(value)
        if type(value) is not list:
            return [self.row(value)]
        if not value or (type(value[0]) is list and value[0] and type(value[0][0]) is float):
            return value
        if type(value[0]) in (float, int):
            return self.from_flat(value, self.pair_is_one_row)
        if _is_scored_label(value[0]) and self._is_one_input(value):
            return [value]
        return list(map(self.row, value))

    def row(self, value: Any) -> Any:
        """The one row of a value."""
        if type(value) is str and value.startswith(("[", "{")):
            (value,) = json_in(value)
        if type(value) is list and value and type(value[0]) is list and len(value[0]) == 2:
            return self.named(*zip(*value, strict=True))
        if type(value) is not dict or _is_scored_label(value):
            return value
        if self._is_by_class(value):
            return self.named([name.removeprefix("p_") for name in value], list(value.values()))
        scores = self.row(self.output(value))
        if (names := self._names_beside(value, scores)) is not None:
            return self.named(names, scores)
        self._refuse_unread_names(value, scores)
        return scores

    def from_outputs(self, outputs: dict[str, Any]) -> list[Any]:
        """Named outputs, each with a value for every row."""
        if _is_scored_label(outputs):
            return [outputs]
        if self._is_by_class(outputs):
            columns = [each if type(each) is list else [each] for each in outputs.values()]
            names = [name.removeprefix("p_") for name in outputs]
            return [self.named(names, list(map(_alone, row))) for row in zip(*columns, strict=True)]
        scores = self.output(outputs)
        if type(scores) is str or self._names_beside(outputs, scores, flat=True):
            return [self.row(outputs)]
        rows = self.batch(scores)
        for names in (
            outputs[key] for key in self._name_keys(outputs) if type(outputs[key]) is list and rows
        ):
            if len(names) == len(rows) and _are_names_of(names[0], rows[0]):
                return list(map(self.named, names, rows, strict=False))
            if _are_names_of(names, rows[0]) and not self._are_predictions(names, rows):
                self.layout.class_order = names
                return [self.named(names, row) for row in rows]
        if len(outputs) > 1 and rows:
            self._refuse_unread_names(outputs, rows[0], len(rows))
        return rows

    def from_tensor(self, data: list[Any], shape: list[int]) -> list[Any]:
        """Row-major data, flat or nested, as a list of rows; or as it is, if the shape has no rows."""
        while data and type(data[0]) is list:
            data = list(chain.from_iterable(data))
        width = prod(shape[1:])
        if len(shape) < 2 or (width == 1 and len(self.classes) > 2):
            return data
        if width < 1 or len(data) % width:
            raise Unexpected("its data does not fit its shape")
        return [data[start : start + width] for start in range(0, len(data), width)]

    def from_flat(self, numbers: list[Any], pair_is_one_row: bool) -> list[Any]:
        """Numbers with no shape: predicted classes, one score for each row, or rows end to end."""
        width = len(self.classes)
        is_whole = self.config.labels_only and all(each is None or each % 1 == 0 for each in numbers)
        if is_whole or float not in map(type, numbers):
            return numbers
        if width == 2:
            return [numbers] if self.layout.is_one_row(numbers, self.config, pair_is_one_row) else numbers
        if len(numbers) % width:
            return numbers
        return [numbers[start : start + width] for start in range(0, len(numbers), width)]

    def named(self, names: Sequence[Any], scores: Sequence[Any]) -> Any:
        """A row from scores and their names, which may be classes, column numbers or blank."""
        if len(names) != len(scores):
            raise Unexpected(f"it has {len(names)} names for {len(scores)} scores")
        key = tuple(names)
        if key not in self._columns_of:
            if len(self._columns_of) > 1000:  # top-k names come in any number of orders
                self._columns_of.clear()
            self._columns_of[key] = self._class_names(key)
        classes = self._columns_of[key]
        return list(scores) if classes is None else dict(zip(classes, scores, strict=True))

    def output(self, outputs: dict[str, Any]) -> Any:
        """The output that holds the scores."""
        wanted = self.config.output
        if wanted is None and len(outputs) == 1:
            return next(iter(outputs.values()))
        usual = _SCORE_OUTPUTS + _LABEL_OUTPUTS * self.config.labels_only
        for name in usual if wanted is None else [wanted]:
            if name in outputs:
                return outputs[name]
        raise Unexpected(
            f"its outputs are {', '.join(map(repr, list(outputs)[:10]))}; pick one with --output"
        )

    def _class_names(self, names: tuple[Any, ...]) -> Sequence[Any] | None:
        """None if the scores stand in the order of the classes."""
        names = tuple(str(name).removeprefix("__label__") for name in names)  # as fastText has them
        if list(names) == self.classes or not any(names):
            return None
        columns = [name.removeprefix("t:") for name in names]  # Seldon's names for unnamed columns
        is_numbered = all(each.isdecimal() and int(each) < len(self.classes) for each in columns)
        if is_numbered and None in map(self._index.find, names):
            return [self.classes[int(each)] for each in columns]
        return names

    def _is_by_class(self, outputs: dict[str, Any]) -> bool:
        """Whether an object's keys are classes, and not the names of outputs."""
        if self.config.output is not None:
            return False
        if len(outputs) == 1:  # a data frame calls its only column 0
            return "0" not in outputs and next(iter(outputs)) in self.classes
        return self.classes[0] in outputs or outputs.keys().isdisjoint(_SCORE_OUTPUTS + _LABEL_OUTPUTS)

    def _is_one_input(self, scored_labels: list[Any]) -> bool:
        """A list of {"label", "score"} is one input's classes, unless each input gave only its top class."""
        if len({each["label"] for each in scored_labels}) < len(scored_labels):
            return False
        if self.config.top_k != 1 or self.config.scores == "logits":
            return self.config.top_k != 1
        # The top class of a row has at least an even share, and not all of a row's classes can.
        return any((each["score"] or 1) < 0.99 / len(self.classes) for each in scored_labels)

    def _name_keys(self, outputs: dict[str, Any]) -> Iterator[str]:
        return filter(outputs.__contains__, self._name_outputs)

    def _names_beside(self, outputs: dict[str, Any], scores: Any, flat: bool = False) -> list[Any] | None:
        """Of one row's scores. In `flat` outputs, a name for each of several scores may be a prediction."""
        for key in self._name_keys(outputs):
            names = listed_names(outputs[key])
            if _are_names_of(names, scores) and not (flat and key == "label" and "prob" not in outputs):
                return names
        return None

    def _refuse_unread_names(self, outputs: dict[str, Any], scores: Any, rows: int = 1) -> None:
        """Under an unusual key, a list of the classes could also be a ranking, so it is not followed."""
        for key, value in outputs.items():
            if type(value) is not list or value is scores or not value:
                continue
            names = value[0] if type(value[0]) is list else value
            if (
                self.config.sanity_check
                and _are_names_of(names, scores)
                and not (names is value and len(names) == rows)  # each row's predicted class
                and all(type(each) in (int, float) for each in scores)
                and (key in self._unread_names or names_another_order(names, scores, self._index))
            ):
                self._unread_names.add(key)
                raise Unexpected(unread_names("output", key))

    def _are_predictions(self, names: list[Any], rows: list[Any]) -> bool:
        """With as many rows as classes, an output called `classes` may be each row's predicted class."""
        if len(names) != len(rows) or names == self.layout.class_order:
            return False
        tops = [row.index(max(row)) for row in rows]
        return tops in (names, list(map(self._index.find, names)))


def json_in(text: str) -> list[Any]:
    """The documents in a string."""
    documents = decode_all([text.encode()], msgspec.json.decode)
    if documents.rejects:
        raise Unexpected(documents.rejects[0][1].cause)
    return documents.decoded


def _is_scored_label(value: Any) -> bool:
    return type(value) is dict and "label" in value and type(value.get("score", [])) is not list


def _are_names_of(names: Any, scores: Any) -> bool:
    return (
        type(names) is type(scores) is list
        and len(names) == len(scores) > 1
        and type(names[0]) in (str, int, bool)
        and type(scores[0]) in (float, int)
        and len(set(names)) == len(names)
    )


def _alone(value: Any) -> Any:
    return value[0] if type(value) is list and len(value) == 1 else value
