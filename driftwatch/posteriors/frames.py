"""Scores as Python programs hold them. What has names is read by name, and only the rest by position."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from driftwatch.arrays import Floats, Ints
from driftwatch.errors import InputError, quoted
from driftwatch.posteriors.classes import NO_LABEL, ClassIndex
from driftwatch.posteriors.confidence import PYCARET_NAMES, ScoreMeaning, with_confidence
from driftwatch.posteriors.named_scores import LISTS_SEEN, NAME_LISTS, by_name, names_another_order
from driftwatch.posteriors.naming import Naming, class_named_in, completes, namings, numbered
from driftwatch.posteriors.probabilities import as_posteriors, as_probabilities
from driftwatch.posteriors.sanity import Misreading
from driftwatch.posteriors.spelling import header_key, loosely

Form = Literal["columns", "score", "confidence", "prediction"]
_PREDICTION, _CONFIDENCE = ((field, PYCARET_NAMES[field]) for field in ("prediction", "confidence"))


class FrameReader:
    """Reads a reference, and then later scores in the same way, as posteriors (rows, classes)."""

    def __init__(self, classes: Sequence[object], *, order_is_given: bool = False) -> None:
        self.classes = tuple(map(str, classes))
        self._index = ClassIndex(self.classes)
        self.form: Form = "columns"  # of what was read last
        self.predicted: Ints | None = None  # the classes that stood beside its scores
        self.takes_arrays = True  # unless they might be in the order of the reference's named columns
        self._order_is_given = order_is_given
        self._positive = 1  # the class that a score with no name is about
        self._other_names: tuple[str, ...] | None = None  # the reference's, if they name no class
        self._meaning = ScoreMeaning()
        self._is_reference = True
        self._are_0_and_1 = tuple(map(loosely, self.classes)) == numbered(2)

    def reference(self, given: Any) -> Floats:
        posteriors = as_posteriors(self._table(given))
        self._is_reference = False
        columns, classes = posteriors.shape[1], list(self.classes)
        if columns < len(classes):
            raise InputError(
                f"the labels name {len(classes)} classes but the posteriors have {columns} columns"
            )
        if columns > len(classes):
            absent = [str(number) for number in range(columns) if str(number) not in classes]
            which = f"class {', '.join(absent)}" if len(absent) + len(classes) == columns else "some class"
            raise InputError(
                f"the reference has no rows of {which}: the posteriors have {columns} columns, "
                f"but there are labels only for {quoted(', '.join(classes))}"
            )
        return posteriors

    def read(self, given: Any) -> Floats:
        if type(given) is np.ndarray and given.ndim == 2 and given.shape[1] > 1 and self.takes_arrays:
            self.form, self.predicted = "columns", None
        else:
            given = self._table(given)
        return as_posteriors(given, len(self.classes))

    def refusal(self, found: Misreading) -> InputError:
        found = found.read_as(self.form)
        if found.kind == "probability":
            advice = "call the column score"
        elif found.kind == "predicted":
            advice = "pass probabilities, or give the reference as predicted classes too"
        elif not found.order:
            advice = "pass a data frame with the columns prediction and confidence"
        elif self.form == "score":
            advice = "pass 1 - score"
        else:
            real = [self.classes[number] for number in found.order]
            advice = f"pass a data frame, with these columns named {real} in place of {list(self.classes)}"
        return InputError(f"{found.cause}; {advice}")

    def _table(self, given: Any) -> Any:
        self.form, self.predicted = "columns", None
        if (columns := _named_columns(given, len(self.classes))) is not None:
            table = self._from_frame(columns)
            if (prediction := columns.first_of(*_PREDICTION)) is not None:
                with suppress(InputError):  # it may be a decision, and no class
                    self.predicted = self._predicted(prediction)
            return table
        try:
            array = np.asarray(given)
        except ValueError:  # rows of unequal length, which `as_posteriors` puts into words
            return given
        if array.ndim == 1 and len(array) and isinstance(array[0], list | np.ndarray | Mapping):
            return self._table(array.tolist())
        if array.size and array.shape[1:] in ((), (1,)):
            return self._from_one_column(array.ravel(), getattr(given, "name", None))
        return self._by_position(array)

    def _by_position(self, table: Any) -> Any:
        if not self.takes_arrays:
            raise InputError(
                "these columns have no names, and the reference's were not in sorted order; pass a data "
                f"frame, or put the reference's columns in the order {list(self.classes)}"
            )
        return table

    def _from_one_column(self, column: NDArray[Any], name: object) -> Any:
        """One of two classes' probability, or else the predicted classes."""
        # Later, a whole 0 or 1 may be a sure score. For the classes 0 and 1 both readings agree.
        kinds = "fiub" if self._are_0_and_1 and not self._is_reference else "f"
        if len(self.classes) != 2 or column.dtype.kind not in kinds or column.min() < 0 or column.max() > 1:
            try:
                predicted = self._predicted(column)
            except InputError:
                if (numbers := _numbers(column)) is None:
                    raise
                column = numbers
            else:
                self.form = "prediction"
                return predicted[:, None] == np.arange(len(self.classes))
        if len(self.classes) != 2:
            return column[:, None] if len(self.classes) > 2 else column
        named = class_named_in(name, self.classes) if isinstance(name, str) else None
        if named is None and not self.takes_arrays and not self._are_0_and_1:
            raise InputError(
                "say which class the score is about, since the reference's columns were not in sorted order: "
                f"pass a data frame with the column {' or '.join(f'p_{each}' for each in self.classes)}"
            )
        positive = self._positive if named is None else named
        if self._is_reference:
            self._positive = positive
        self.form = "score"
        return np.column_stack([1 - column, column] if positive else [column, 1 - column])

    def _predicted(self, column: NDArray[Any]) -> Ints:
        names, codes = np.unique(
            column.astype(str) if column.dtype == object else column, return_inverse=True
        )
        found = []
        for name in names.tolist():
            if (number := self._index.find_output(name)) in (None, NO_LABEL):
                raise InputError(self._index.unknown(name))
            found.append(number)
        return np.array(found)[codes]

    def _from_frame(self, columns: _Columns) -> Any:
        names = columns.names
        if self._other_names is not None and set(self._other_names) <= set(names):
            return columns.stacked([names.index(name) for name in self._other_names])
        count = len(self.classes)
        for classes in (self.classes, numbered(count), numbered(count + 1)[1:]):
            if naming := _naming_of_probabilities(columns, classes):
                return self._from_class_columns(columns, naming)
        if (table := self._from_usual_names(columns)) is not None:
            return table
        named = [class_named_in(name, self.classes) for name in names]
        is_one_among_features = count == 2 and named.count(None) == len(names) - 1
        if len(names) == 1 or (is_one_among_features and not columns.are_probabilities(range(len(names)))):
            place = next((place for place, number in enumerate(named) if number is not None), 0)
            return self._from_one_column(columns[place], names[place])
        contradicts = any(number not in (None, place) for place, number in enumerate(named))
        if contradicts or self._other_names is not None or len(names) > len(self.classes):
            wanted = self._other_names or [f"p_{name}" for name in self.classes]
            raise InputError(
                f"expected the columns {_listed(wanted)}, but the data frame has {_listed(names)}"
            )
        if self._is_reference:
            self._other_names = names
        return self._by_position(columns.stacked(range(len(names))))

    def _from_class_columns(self, columns: _Columns, naming: Naming) -> Floats:
        table = columns.stacked(naming.places)
        for place, name in naming.strangers.items():
            if (column := _numbers(columns[place])) is not None and completes(table.sum(axis=1), column):
                raise InputError(
                    f"the reference has no rows of class {name!r}, whose column is {columns.names[place]!r}"
                )
        if self._is_reference:
            self.takes_arrays = self._order_is_given or list(naming.places) == sorted(naming.places)
        return table

    def _from_lists(self, vectors: Any, columns: _Columns) -> Any:
        """In the order of the lists of classes that stand beside them, if any do."""
        names = columns.first_of(*map(header_key, NAME_LISTS))
        first = [] if names is None or not len(names) else np.ravel(names[0]).tolist()
        if sorted(map(loosely, first)) == sorted(map(loosely, self.classes)):
            return self._table([dict(zip(*each, strict=True)) for each in zip(names, vectors, strict=True)])
        table = self._table(vectors)
        if (
            len(vectors)
            and not isinstance(vectors[0], Mapping)
            and np.shape(table)[1:] == (len(self.classes),)
        ):
            for at, name in enumerate(columns.names):
                rows = zip(columns[at][:LISTS_SEEN], table, strict=False)
                if any(names_another_order(np.ravel(cell).tolist(), row, self._index) for cell, row in rows):
                    raise InputError(
                        f"the column {name!r} gives the classes' order; call it classes, or drop it"
                    )
        return table

    def _from_usual_names(self, columns: _Columns) -> Any:
        """The fields of a record in a file, and PyCaret's names for them."""
        prediction = columns.first_of(*_PREDICTION)
        confidence, score = columns.first_of(*_CONFIDENCE), columns.first_of("score")
        if (vectors := columns.first_of("proba")) is not None:
            return self._from_lists(vectors, columns)
        if prediction is None:
            return None if score is None else self._from_one_column(score, None)
        if confidence is None and score is None:
            return self._from_one_column(prediction, None)
        predicted, values = self._predicted(prediction), _numbers(score if confidence is None else confidence)
        if values is None:
            raise InputError("the column beside the predicted class must hold numbers")
        if (
            confidence is None
            and len(self.classes) == 2
            and not self._meaning.is_confidence(predicted, values)
        ):
            return self._from_one_column(values, None)
        self.form = "confidence"
        return with_confidence(predicted, values, len(self.classes)).T


class _Columns:
    """A table of pandas, Polars or Arrow, or a mapping: all give a column for its key."""

    def __init__(self, table: Any, keys: Sequence[Any]) -> None:
        self._table, self._keys = table, keys
        self.names = tuple(map(str, keys))
        if len(set(self.names)) < len(keys):
            raise InputError(f"a column is there twice: the data frame has {_listed(self.names)}")

    def __getitem__(self, place: int) -> NDArray[Any]:
        return np.atleast_1d(np.asarray(self._table[self._keys[place]]))

    def first_of(self, *wanted: str) -> Any:
        return next((self[at] for at, name in enumerate(self.names) if header_key(name) in wanted), None)

    def stacked(self, places: Sequence[int]) -> Floats:
        numbers = []
        for place in places:
            if (column := _numbers(self[place])) is None:
                raise InputError(f"the column {self.names[place]!r} must hold numbers, without NaN")
            numbers.append(column)
        return np.array(numbers).T

    def are_probabilities(self, places: Sequence[int]) -> bool:
        with suppress(InputError):
            return bool(as_probabilities(self.stacked(places).T)[1].all())
        return False


def _naming_of_probabilities(columns: _Columns, classes: tuple[str, ...]) -> Naming | None:
    found = namings(columns.names, classes)
    if found and (
        found[0].pattern.lower() == "p_*" or len(columns.names) <= len(classes) + len(found[0].strangers)
    ):
        return found[0]
    found = [naming for naming in found if columns.are_probabilities(naming.places)]  # and not features
    if len(found) > 1:
        patterns = " and ".join(naming.pattern for naming in found)
        raise InputError(f"the columns {patterns} both hold probabilities; pass only one set")
    return found[0] if found else None


def _named_columns(given: Any, n_classes: int) -> _Columns | None:
    if isinstance(given, list):
        if given and isinstance(given[0], list) and given[0] and isinstance(given[0][0], dict):
            given = [dict(by_name(row) or ()) for row in given]  # as Hugging Face's pipelines give them
        if not (given and isinstance(given[0], Mapping)):
            return None
        given = {key: [record.get(key) for record in given] for key in given[0]}
    if isinstance(given, Mapping):
        return _Columns(given, list(given))
    if isinstance(given, np.ndarray):
        return _Columns(given, given.dtype.names) if given.dtype.names else None
    if (keys := getattr(given, "column_names", getattr(given, "columns", None))) is not None:
        keys = list(keys)
        return None if keys == list(range(len(keys))) else _Columns(given, keys)  # pandas' own numbering
    # One row of a pandas frame is a series whose index holds the columns' names.
    index = getattr(given, "index", None)
    if index is not None and getattr(index, "inferred_type", None) == "string" and len(index) == n_classes:
        return _Columns(given, list(index))
    return None


def _numbers(column: NDArray[Any]) -> Floats | None:
    try:
        return column.astype(np.float64, copy=False)
    except TypeError, ValueError:
        return None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
