"""How wrong each way of reading a window has been, by the labels."""

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.report import Shares, by_class

METHODS = ("mlpe", "mean_posterior", "quantifier", "counting", "reported", "mean_score")
REPORTED = METHODS.index("reported")
_REMEMBERED = 50  # windows


class Scores(Struct):
    errors: dict[int, list[float]] = {}  # by window, the error of each of METHODS
    actual: Shares | None = None  # in the newest of those windows

    def add(self, window: int, methods: Floats, counts: Ints, classes: list[str]) -> Shares:
        """`methods` has the shares by each of METHODS. Returns the window's true shares."""
        actual = counts / counts.sum()
        is_newest = not self.errors or window >= next(reversed(self.errors))
        self.errors[window] = (np.abs(methods - actual).sum(axis=1) / len(actual)).tolist()
        if is_newest:
            self.actual = by_class(classes, actual)
        else:
            self.errors = dict(sorted(self.errors.items()))
        if len(self.errors) > _REMEMBERED:
            del self.errors[next(iter(self.errors))]
        return by_class(classes, actual)

    def mean_errors(self) -> dict[str, float]:
        """The mean absolute error of each method, over the latest labelled windows."""
        # A window from an older release lacks the methods that came later.
        rows = self.errors.values()
        by_method = {method: [row[at] for row in rows if at < len(row)] for at, method in enumerate(METHODS)}
        return {method: sum(errors) / len(errors) for method, errors in by_method.items() if errors}
