"""The many spellings of a class's or a column's name."""

import re
import unicodedata

_TRUTH = {"true": "1", "false": "0"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_WITH_EXPONENT = re.compile(r"-?\d\.\d+[eE]\+0[0-2]")  # as numpy.savetxt writes a class's number


def spelling(value: object) -> str:
    """A label as text: 1.0 is "1" and True is "true", but "007" and "no" stay as they are."""
    text = unicodedata.normalize("NFC", str(value)).strip()
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    if _WITH_EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text.lower() if text.lower() in _TRUTH else text


def loosely(value: object) -> str:
    text = spelling(value).casefold()
    return _TRUTH.get(text, text)


def header_key(name: str) -> str:
    """Headers match whatever their letter case and spacing."""
    return "_".join(unicodedata.normalize("NFC", name).casefold().split())
