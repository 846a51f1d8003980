"""A cell that holds more than one value: a list or an object, perhaps written as text."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from driftwatch.formats.encodings.documents import decode_all

_BRACKETED = re.compile(r"\s*(?:array|tensor|list|c)?[\[{(]")
_BARE_LIST = re.compile(r"\s*-?\d\S{0,40}?[,;| ] ?-?\d")  # with a point in it, so not one number such as 0,5
_NUMPY_TYPES = re.compile(r"np\.\w+|, *(?:dtype|device|grad_fn)=.*")
_ONLY_NUMBERS = re.compile(r"[a-z]*([-+\d.,;|eEnNaA\s\[\]{}()]+)")
_QUOTED = re.compile(r"""["']([^"']+)["']""")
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


def dig(value: Any, path: Iterable[str]) -> Any:
    """The value at a nested path, or None. The path may lead into text that holds JSON."""
    for step in path:
        if isinstance(value, str):
            value = nested(value)
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def listed_names(cell: Any) -> Any:
    """As `nested`, for names: numpy writes ['cat' 'dog'], PostgreSQL {cat,dog}, and people cat,dog."""
    if not isinstance(cell, str):
        return cell
    if isinstance(names := nested(cell), list) and len(names) > 1:
        return names
    return _QUOTED.findall(cell) or [name.strip() for name in re.split("[,;|]", cell.strip("[]{}() "))]
