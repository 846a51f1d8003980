"""A cell that holds all of a record's scores: a list, or scores with their names."""

import ast
import re
from contextlib import suppress
from typing import Any

import msgspec

from driftwatch.formats.encodings.documents import decode_all

_NAME_KEYS = ("label", "class", "name", "class_name", "className")
_SCORE_KEYS = ("score", "prob", "probability", "confidence")
_BRACKETED = re.compile(r"\s*(?:array|tensor|list|c)?[\[{(]")
_BARE_LIST = re.compile(r"\s*-?\d\S{0,40}?[,;| ] ?-?\d")  # with a point in it, so not one number such as 0,5
_NUMPY_TYPES = re.compile(r"np\.\w+|, *(?:dtype|device|grad_fn)=.*")
_ONLY_NUMBERS = re.compile(r"[a-z]*([-+\d.,;|eEnNaA\s\[\]{}()]+)")
_LONGEST_LITERAL = 100_000  # Python's parser takes far more memory than the text


def nested(cell: Any) -> Any:
    """A list or an object in a text table: as JSON, as Python or PostgreSQL print it, or just joined."""
    if not isinstance(cell, str) or not (_BRACKETED.match(cell) or (_BARE_LIST.match(cell) and "." in cell)):
        return cell
    documents = decode_all([(cell if '"' in cell else cell.replace("'", '"')).encode()], msgspec.json.decode)
    if len(documents.decoded) == 1 and not documents.rejects:
        return documents.decoded[0]
    text = _NUMPY_TYPES.sub("", cell).strip()
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        if numbers := _ONLY_NUMBERS.fullmatch(text):
            return list(map(float, re.findall(r"[^,;|\s\[\]{}()]+", numbers[1])))
        if len(text) < _LONGEST_LITERAL and isinstance(value := ast.literal_eval(text), list | dict):
            return value
    return cell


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
