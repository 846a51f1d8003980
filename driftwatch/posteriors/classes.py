"""Matching the many spellings of a class to its column."""

import re
from collections import Counter
from collections.abc import Sequence

from driftwatch.errors import InputError, quoted, suggestion
from driftwatch.posteriors.spelling import loosely, spelling

NO_LABEL = -1
BLANKS = {"", "nan", "na", "n/a", "null", "none", "<na>"}  # unless a class is called so
_NUMBERED = re.compile(r"label_(\d{1,4})", re.IGNORECASE)
_PREFIX = re.compile("p_|__label__")  # the second is fastText's
_BINARY = ({"0", "1"}, {"-1", "1"})


class ClassIndex:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise InputError(f"the class {name!r} is given twice")
        self._exact = {name: number for number, name in enumerate(names)}
        alike = Counter(map(loosely, names))
        self._loose = {
            loosely(name): number for name, number in self._exact.items() if alike[loosely(name)] == 1
        }

    def __len__(self) -> int:
        return len(self.names)

    def find(self, value: object) -> int | None:
        """The class's number, NO_LABEL for a blank, and None for a value that is no class."""
        if isinstance(value, str) and value in self._exact:
            return self._exact[value]
        if value is None:
            return NO_LABEL
        if isinstance(value, list | dict):
            return None
        number = self._exact.get(spelling(value), self._loose.get(loosely(value)))
        return NO_LABEL if number is None and loosely(value) in BLANKS else number

    def find_output(self, value: object) -> int | None:
        """As `find`, for a name that a model gave. It may know a class only by number, as LABEL_2."""
        if (number := self.find(value)) is not None or not isinstance(value, str):
            return number
        if numbered := _NUMBERED.fullmatch(value.strip()):
            place = int(numbered[1])
            if all(str(each) in self._loose for each in range(len(self))):
                return self._loose.get(str(place))
            return place if place < len(self) else None
        return self.find(value[prefix.end() :]) if (prefix := _PREFIX.match(value)) else None

    def unknown(self, value: object) -> str:
        hint = suggestion(value, self.names) if isinstance(value, str) and len(value) < 100 else ""
        return f"{quoted(value)} is not one of the classes {quoted(', '.join(self.names))}{hint}"

    def positive(self, given: str | None) -> int | None:
        """Of two classes, the one that a single score is about; None if only the user can say."""
        if given is None:
            return self._loose["1"] if len(self) == 2 and set(self._loose) in _BINARY else None
        number = self.find(given)
        if number in (None, NO_LABEL):
            raise InputError(f"--positive: {self.unknown(given)}")
        return number


def in_label_order(names: set[str]) -> list[str]:
    """As scikit-learn orders its columns."""
    return sorted(names, key=float if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names) else None)
