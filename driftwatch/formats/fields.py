"""Where each field of a record is to be found."""

import re

from driftwatch.config.model import FIELDS, SCORE_FIELDS, ModelConfig
from driftwatch.posteriors.confidence import PYCARET_NAMES
from driftwatch.posteriors.named_scores import NAME_LISTS
from driftwatch.posteriors.spelling import header_key

Path = tuple[str, ...]
SEGMENT, VERSION, CLASS_NAMES = "segment", "version", "classes"
OF_FEW_NAMES = ("label", "model", SEGMENT, VERSION)  # fields whose records mostly repeat a few values


def steps(path: str) -> Path:
    """``a.b[0]`` is ("a", "b", "0")."""
    return tuple(step for step in re.split(r"[.\[\]]", path.removeprefix("$.")) if step) or (path,)


def _as_regex(pattern: str) -> re.Pattern[str]:
    before, after = (re.escape(part).replace("_", "[_ ]") for part in pattern.split("*"))
    return re.compile(f"{before}(.+){after}", re.IGNORECASE | re.DOTALL)


class FieldMap:
    """The user's names for fields.

    A usual name still serves, so that a reference and a stream may differ, unless another field has taken it.
    """

    def __init__(self, config: ModelConfig) -> None:
        # A column is the scores in only one way: the last that was given.
        ways = {name: field for field, name in config.fields.items() if field in SCORE_FIELDS}
        self.mapped = {
            field: name
            for field, name in config.fields.items()
            if field not in SCORE_FIELDS or ways[name] == field
        }
        self._taken = {
            key for field, name in self.mapped.items() if (key := header_key(name)) != header_key(field)
        }
        self.pattern = self.mapped.pop("p_*", "p_*")
        self.groupings = {SEGMENT: config.segment_by or "", VERSION: config.version_by or ""}
        fields = (*FIELDS, *self.groupings, *self.mapped)
        names = [name for field in fields for name in self.names(field)]
        self._known = {header_key(each) for name in [*names, self.pattern] for each in (name, steps(name)[0])}
        self._class_patterns = list(map(_as_regex, (self.pattern, "p_*")))
        self._classes_of_mapped: dict[str, str | None] = dict.fromkeys(
            map(header_key, [*self.mapped.values(), *self.groupings.values()])
        ) | {
            header_key(name): field[2:] for field, name in reversed(self.mapped.items()) if field[:2] == "p_"
        }

    def names(self, field: str) -> list[str]:
        """The names or paths to try, best first."""
        if field in self.groupings:
            return [self.groupings[field]] if self.groupings[field] else []
        if field == CLASS_NAMES and field not in self.mapped:
            # They stand beside the scores, or else at the top of the record.
            above = self.mapped.get("proba", "").rpartition(".")[:2]
            return list(dict.fromkeys([*("".join([*above, name]) for name in NAME_LISTS), *NAME_LISTS]))
        by_pattern = self.pattern.replace("*", field[2:]) if field.startswith("p_") else None
        usual = filter(None, (by_pattern, field, PYCARET_NAMES.get(field)))
        free = [name for name in usual if header_key(name) not in self._taken]
        return list(dict.fromkeys(filter(None, (self.mapped.get(field), *free))))

    def class_of(self, column: str) -> str | None:
        """The class whose probabilities a column of this name holds."""
        if (key := header_key(column)) in self._classes_of_mapped:
            return self._classes_of_mapped[key]
        for pattern in self._class_patterns:
            if match := pattern.fullmatch(column.strip()):
                return match[1]
        return None

    def is_known(self, column: str) -> bool:
        """Whether any field is read from a column of this name."""
        return header_key(column) in self._known or self.class_of(column) is not None

    def is_needed_without_ids(self, column: str) -> bool:
        key = header_key(column)
        is_only_id = key in map(header_key, self.names("id")) and key not in map(
            header_key, self.groupings.values()
        )
        return self.is_known(column) and not is_only_id


def with_label_as_truth(config: ModelConfig) -> ModelConfig:
    """For references and late labels. A stream may call its predicted class `label`, as Hugging Face does."""
    if "label" in config.fields:
        return config
    fields = {field: name for field, name in config.fields.items() if header_key(name) != "label"}
    return config.model_copy(update={"fields": fields})
