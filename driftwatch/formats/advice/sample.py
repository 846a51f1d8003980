"""Some rows of a file that could not be read, and what each of its columns might be."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from driftwatch.config.model import SCORE_FIELDS, ModelConfig
from driftwatch.engine.batch import NO_LABEL
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Columns, Lines
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.lakes.lake import Lake
from driftwatch.formats.records.every_column import MOST_CELLS, every_column
from driftwatch.formats.records.opened_chunk import OpenedChunk, found_fields
from driftwatch.formats.records.opening import open_chunk
from driftwatch.formats.sanity.remedies import Flags
from driftwatch.formats.values.columns import distinct, number, numbers
from driftwatch.formats.values.times import TimeReader
from driftwatch.posteriors.classes import ClassIndex
from driftwatch.posteriors.named_scores import by_name
from driftwatch.posteriors.naming import namings, numbered

Fields = dict[str, str]
SCORE_WORDS = re.compile(r"prob|score|pred|conf|risk|logit|hat|^p\b|^p[_\d]", re.IGNORECASE)
CLASS_WORDS = re.compile(r"pred|hat|label|class|answer|output|score", re.IGNORECASE)
_TIME_WORDS = re.compile(r"time|date|(?:^|[_.])(?:ts|at|dt)$", re.IGNORECASE)
_1973 = 1e8  # smaller numbers are durations, not times
_ROWS, _MANY = 1000, 30
AS_RECORDS = "save it with an object for each record, as pandas does with orient='records'"
_MOST_TRIED = 4  # columns in each part, so that a file of a thousand features is answered at once


class Sample:
    def __init__(self, opened: OpenedChunk, config: ModelConfig) -> None:
        self.config, whole = config, _read_in_full(opened, config)
        most = min(_ROWS, MOST_CELLS // max(1, len(found_fields(whole))))
        self.opened = whole.part(np.arange(len(whole.origins))[:: 1 + len(whole.origins) // max(1, most)])
        self.columns = every_column(self.opened)
        self._numbers = {
            name: scores
            for name, column in sorted(self.columns.items(), key=lambda each: not SCORE_WORDS.search(each[0]))
            if np.isfinite(scores := numbers(column)).mean() > 0.9
        }
        self.fractions = [name for name, scores in self._numbers.items() if np.nanmax(scores % 1) > 0]

    def readings(self, classes: list[str], without: str = "") -> Iterator[Flags]:
        """Every way in which it might hold scores, the most telling first."""
        for fields in self._of_every_class(classes):
            yield {"fields": fields}
            if self._may_be_logits(fields):
                yield {"fields": fields, "scores": "logits"}
        predicted = [name for name in self._naming(ClassIndex(classes)) if name != without][:_MOST_TRIED]
        for name in self.fractions[:_MOST_TRIED]:
            is_probability = np.nanmax(np.abs(self._numbers[name] - 0.5)) < 0.51
            if len(classes) == 2 and (is_probability or (SCORE_WORDS.search(name) and self.least(name) < 0)):
                yield {"fields": {"score": name}} | ({} if is_probability else {"scores": "logits"})
            if is_probability and np.nanmedian(self._numbers[name]) > 1 / len(classes):
                yield from ({"fields": {"prediction": each, "confidence": name}} for each in predicted)
        yield from ({"fields": {"prediction": name}} for name in predicted)

    def is_one_whole_table(self, classes: int = 0) -> bool:
        """Whether a file is a single record that holds many, as pandas writes JSON unless told otherwise."""
        chunk = self.opened.chunk
        is_one_text = isinstance(chunk, Lines) and chunk.first_line == chunk.count == 1
        if not is_one_text or any(len(each) > 1 for each in self.columns.values()):
            return False
        cells = [each for (each,) in self.columns.values() if isinstance(each, list | dict)]
        return max([len(cells), *map(len, cells)]) > max(_MANY, classes)

    def least(self, name: str) -> float:
        return float(np.nanmin(self._numbers[name]))

    def time_field(self) -> Fields:
        """If windows of time need one, and it has another name."""
        known = FieldMap(self.config).is_known
        for name, column in self.columns.items() if self.config.span else ():
            if _TIME_WORDS.search(name) and (TimeReader("dmy").read(column)[0] > _1973).mean() > 0.9:
                return {} if known(name) else {"timestamp": name}
        return {}

    def config_with(self, settings: Flags) -> ModelConfig:
        """What the user said of the scores is set aside, since it did not work."""
        kept = {
            field: name
            for field, name in self.config.fields.items()
            if field not in SCORE_FIELDS and not field.startswith("p_")
        }
        return self.config.model_copy(update=settings | {"fields": kept | settings.get("fields", {})})

    def _may_be_logits(self, fields: Fields) -> bool:
        """Percentages would pass as logits too, but are never negative."""
        if "proba" in fields:
            return min(min(_scores_in(cell), default=0) for cell in self.columns[fields["proba"]]) < 0
        named = [name for name in self._numbers if any(_fits(name, each) for each in fields.values())]
        return any(self.least(name) < 0 for name in named)

    def _of_every_class(self, classes: list[str]) -> Iterator[Fields]:
        vectors = [name for name, column in self.columns.items() if _holds_scores(column[0], len(classes))]
        vectors.sort(key=lambda name: not SCORE_WORDS.search(name))
        yield from ({"proba": name} for name in vectors[:_MOST_TRIED])
        names = tuple(name for name in self.columns if name in self._numbers)
        for naming in namings(names, tuple(classes))[:_MOST_TRIED]:
            yield {"p_*": naming.pattern}
        # A pattern does not serve where the columns are numbered, or where JSON has them in capitals.
        for spelt in (tuple(classes), numbered(len(classes)), numbered(len(classes) + 1)[1:]):
            for naming in namings(names, spelt)[:_MOST_TRIED]:
                yield {f"p_{name}": names[at] for name, at in zip(classes, naming.places, strict=True)}

    def _naming(self, classes: ClassIndex) -> list[str]:
        """The columns that hold only classes."""
        found = [
            name
            for name, column in self.columns.items()
            if None not in (named := set(map(classes.find_output, distinct(column)[0])))
            and named != {NO_LABEL}
        ]
        return sorted(found, key=lambda name: not CLASS_WORDS.search(name))


def without_usual_names(settings: Flags) -> Flags:
    fields = {field: name for field, name in settings["fields"].items() if field != name}
    return settings | {"fields": fields}


def what_was_found(found: Sequence[str], advice: str) -> str:
    """The end of a message. `advice` is what was found to read the file, if anything was."""
    if any("\ufffd" in name or "\0" in name for name in found):
        return ". It is not UTF-8 text; save it as UTF-8"
    if any(re.match(r"-?\d*[.,]\d{2,}(?:$|[\s,;|e])", name) for name in found):
        return ". It has no header: add a first line that names the columns, such as p_cat,p_dog,label"
    if not found:
        return ""
    listed = ", ".join(repr(name[:40]) for name in found[:30]) + ", ..." * (len(found) > 30)
    if advice:
        return f". Found: {listed}. To read it, {advice}"
    return (
        f". Found: {listed}. Map other names with flags such as --field label=NAME, "
        "--field score=NAME, --field prediction=NAME, --field p_CLASS=NAME or --field 'p_*=PREFIX*'"
    )


def _read_in_full(opened: OpenedChunk, config: ModelConfig) -> OpenedChunk:
    """Of Parquet, only the columns that were thought to be needed have been read."""
    if isinstance(opened.chunk, Columns):
        with suppress(InputError, StopIteration):
            return open_chunk(next(Lake([opened.chunk.name]).chunks(lambda _: True)), FieldMap(config))
    return opened


def _fits(name: str, pattern: str) -> bool:
    before, star, after = pattern.partition("*")
    return name.startswith(before) and name.endswith(after) if star else name == pattern


def _scores_in(cell: Any) -> list[float]:
    if not isinstance(cell, list | dict):
        return []
    named = by_name(cell)
    return list(map(number, cell if named is None else [score for _, score in named]))


def _holds_scores(cell: Any, count: int) -> bool:
    return len(scores := _scores_in(cell)) == count and not np.isnan(scores).any()
