"""Scores that come with the names of their classes: in one object, in pairs, or as two lists."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from driftwatch.posteriors.classes import ClassIndex

# What a list of names beside a list of scores is called. It counts only if it holds the classes.
NAME_LISTS = (
    *("classes", "classes_", "class_names", "classNames", "class_labels", "labels", "label_names"),
    *("names", "target_names", "categories", "displayNames", "display_names"),
)
LISTS_SEEN = 200  # the first records, in which a list of the classes is looked for under any other name
_NAME_KEYS = ("label", "class", "name", "class_name", "className")
_SCORE_KEYS = ("score", "prob", "probability", "confidence")


def names_another_order(cell: Any, scores: Sequence[float], classes: ClassIndex) -> bool:
    """Whether a cell lists the classes, neither as its row's `scores` were read nor ranked by them."""
    if not isinstance(cell, list) or len(cell) != len(classes):
        return False
    if cell in ([0, 1], [1, 0]):  # one-hot, perhaps
        return False
    order = [number for number in map(classes.find, cell) if number is not None]
    if order == sorted(order) or sorted(order) != list(range(len(classes))):
        return False
    return any(scores[first] < scores[second] for first, second in pairwise(order))


def by_name(cell: list[Any] | dict[Any, Any]) -> list[Any] | None:
    """(class, score) pairs, or None if the scores have no names."""
    if isinstance(cell, dict):
        if pair := _scored_name(cell):
            return [pair]
        lists = [value for value in cell.values() if isinstance(value, list)]
        if len(lists) == 2 and len(lists[0]) == len(lists[1]):
            names, scores = sorted(lists, key=lambda each: float in map(type, each))
            return list(zip(names, scores, strict=True))
        return list(cell.items())
    if cell and all(isinstance(each, dict) for each in cell):
        pairs = [_scored_name(each) or _only_name_and_score(each) for each in cell]
        return pairs if all(pairs) else None
    if cell and all(isinstance(each, list | tuple) and len(each) == 2 for each in cell):
        return cell
    return None


def _only_name_and_score(cell: dict[Any, Any]) -> tuple[Any, Any] | None:
    """Under any keys, as in {"Name": "cat", "Score": 0.9}."""
    names = [value for value in cell.values() if isinstance(value, str)]
    scores = [value for value in cell.values() if type(value) in (int, float)]
    return (names[0], scores[0]) if len(names) == len(scores) == 1 else None


def _scored_name(cell: dict[Any, Any]) -> tuple[Any, Any] | None:
    for name in filter(cell.__contains__, _NAME_KEYS):
        for score in filter(cell.__contains__, _SCORE_KEYS):
            if not isinstance(cell[name], list):
                return cell[name], cell[score]
    return None
