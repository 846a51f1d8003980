"""Which names stand for which classes: columns such as prob_cat and prob_dog, or LABEL_0 and LABEL_1."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.posteriors.spelling import loosely

_WORD = re.compile(r"[^\W\d_]+|-?\d+(?:\.\d+)?")
_FILLER = {"p", "pr", "y", "is", "of", "class", "label", "hat", "pred", "predict", "predicted", "prediction"}
_PROBABILITY = {"prob", "probs", "proba", "probability", "score", "risk", "likelihood"}
_OTHER_SPELLINGS = {"0": "false", "1": "true"}


class Naming(NamedTuple):
    """One pattern under which every class has a name."""

    pattern: str  # such as prob_*
    places: tuple[int, ...]  # of each class's name, among the names
    strangers: dict[int, str]  # what stands for the * in other names that fit the pattern, by place


@lru_cache(64)
def namings(names: tuple[str, ...], classes: tuple[str, ...]) -> list[Naming]:
    """Every pattern that finds all the classes among the names. The usual `p_*` comes first."""
    probe = max(map(loosely, classes), key=len)
    spellings = re.escape(probe).replace(r"\ ", "[ _]") + r"(?:\.0+)?"
    if probe in _OTHER_SPELLINGS:
        spellings += f"|{_OTHER_SPELLINGS[probe]}"
    affixes = dict.fromkeys(
        (name[: match.start()], name[match.end() :])
        for name in names
        for match in re.finditer(spellings, name, re.IGNORECASE)
    )
    found = filter(None, (_naming(before, after, names, classes) for before, after in affixes))
    return sorted(found, key=lambda naming: (naming.pattern.lower() != "p_*", len(naming.pattern)))


def _naming(before: str, after: str, names: tuple[str, ...], classes: tuple[str, ...]) -> Naming | None:
    fits = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.IGNORECASE | re.DOTALL).fullmatch
    middles = {place: match[1] for place, name in enumerate(names) if (match := fits(name))}
    exact = {middle: place for place, middle in middles.items()}
    loose = {_key(middle): place for place, middle in middles.items()}
    places = tuple(exact.get(name, loose.get(_key(name), -1)) for name in classes)
    if -1 in places or len(set(places)) < len(places):
        return None
    return Naming(f"{before}*{after}", places, {at: middles[at] for at in middles.keys() - set(places)})


def _key(name: str) -> str:
    return loosely(name).replace(" ", "_")


def numbered(count: int) -> tuple[str, ...]:
    """The classes as a model that was trained on their numbers knows them."""
    return tuple(map(str, range(count)))


def renumbered(classes: Sequence[str]) -> list[str]:
    """Classes that count from 1 as a model in Python numbers them, and from 0 as one in R does."""
    for first, step in ((0, 1), (1, -1)):
        if set(classes) == set(numbered(len(classes) + first)[first:]):
            return [str(int(name) + step) for name in classes]
    return []


def class_named_in(name: str, classes: Sequence[str]) -> int | None:
    """The class that one score is about, where its name says so: p_fraud or fraud_score, not p_not_fraud."""
    words = [loosely(word) for word in _WORD.findall(name)]
    for number in sorted(range(len(classes)), key=lambda number: -len(classes[number])):
        own = [loosely(word) for word in _WORD.findall(classes[number])]
        for start in range(len(words) if own else 0):
            rest = {*words[:start], *words[start + len(own) :]}
            if words[start : start + len(own)] == own and rest <= _FILLER | _PROBABILITY:
                return number
    return None


def completes(totals: Floats, column: Floats) -> bool:
    """Whether a column holds another class's probabilities: with it, the rows' sums come nearer to 1."""
    known = np.isfinite(totals + column)
    return bool(np.abs(totals + column - 1)[known].sum() < 0.5 * np.abs(totals - 1)[known].sum())
