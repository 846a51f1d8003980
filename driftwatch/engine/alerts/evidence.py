"""What the shift rule remembers of one stream."""

from typing import Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.alerts.threshold import HORIZONS
from driftwatch.engine.alerts.tolerance import SwingMemory

MEMORY = int(HORIZONS[-1])  # windows
# Sums over a window's records. The first three are of s less what is expected, scaled to the variance
# that s has at the baseline. Then come the estimate less the expected share, and the bar.
RECORDS, TOTAL, SQUARES, DEPARTURE, BAR = range(5)


class Alert(Struct):
    direction: int
    windows: int  # that it rests on
    clearing: float  # the CUSUM
    confirmed: bool = False


class Evidence(Struct):
    recent: Floats  # (sums, windows, classes), newest first: as many as there have been, up to MEMORY
    quiet: Floats  # (the first three sums, classes): older windows, in which nothing alerted
    swings: SwingMemory | None = None
    alerts: dict[int, Alert] = {}  # by class
    unjudged: int = 0  # records since the last judged window

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros((5, 0, classes)), np.zeros((3, classes)))

    def level(self, k: int) -> float:
        """How far the class's share is from what was expected, over the windows of its alert."""
        sums = self.of_alert(k)
        return sums[DEPARTURE] / sums[RECORDS]

    def expect_more(self, move: Floats) -> None:
        """Restate each alert's departure against expected shares that have moved."""
        for k, alert in self.alerts.items():
            self.recent[DEPARTURE, : alert.windows, k] -= move[k] * self.recent[RECORDS, : alert.windows, k]

    def of_alert(self, k: int) -> list[float]:
        return self.recent[:, : self.alerts[k].windows, k].sum(axis=1).tolist()
