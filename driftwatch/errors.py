"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad options, config or input. The message names the place and the cause."""


class CutShort(InputError):
    """A file lacks its end, which its writer may still add."""


def suggestion(given: str, known: Iterable[str]) -> str:
    """`` (did you mean 'x'?)``, or nothing if no known name is near."""
    nearest = get_close_matches(given.lower(), list(known), n=1)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""


def quoted(value: object) -> str:
    """A user's value, short and on one line."""
    text = f"a {type(value).__name__}" if isinstance(value, list | dict) else repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
