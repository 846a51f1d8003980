"""How wrong each way of reading a window has been, by the labels."""

import numpy as np
from msgspec import Struct

from driftwatch.engine.labels.window import METHODS, LabelledWindow, remember
from driftwatch.engine.report import Shares, by_class


class Scores(Struct):
    errors: dict[int, list[float]] = {}  # by window, the error of each of METHODS
    actual: Shares | None = None  # in the newest of those windows

    def add(self, window: LabelledWindow, classes: list[str]) -> Shares:
        """Returns the window's true shares."""
        actual = window.counts / window.counts.sum()
        errors = np.abs(window.readings - actual).sum(axis=1) / len(actual)
        remember(self.errors, window.window, errors.tolist())
        if window.window == next(reversed(self.errors)):
            self.actual = by_class(classes, actual)
        return by_class(classes, actual)

    def mean_errors(self) -> dict[str, float]:
        """The mean absolute error of each method, over the latest labelled windows."""
        by_method = zip(METHODS, zip(*self.errors.values(), strict=True), strict=False)
        return {method: sum(errors) / len(errors) for method, errors in by_method}
