"""What the shift rule remembers of one stream."""

from typing import Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.alerts.threshold import HORIZONS
from driftwatch.engine.alerts.tolerance import SwingMemory

MEMORY = int(HORIZONS[-1])  # windows
# Sums over a window's records. The first three are of s less what is expected, scaled to the variance
# that s has at the baseline. The last two are of the estimate less the expected share, and of the bar.
# Between them are the records that each of `Evidence.versions` scored.
RECORDS, TOTAL, SQUARES, DEPARTURE = 0, 1, 2, -2
BY_VERSION = 3


class Alert(Struct):
    direction: int
    windows: int  # that it rests on
    clearing: float  # the CUSUM
    confirmed: bool = False


class Evidence(Struct):
    recent: Floats  # (sums, windows, classes), newest first: as many as there have been, up to MEMORY
    quiet: Floats  # (the sums before DEPARTURE, classes): older windows, that left while nothing was amiss
    swings: SwingMemory | None = None
    alerts: dict[int, Alert] = {}  # by class
    unjudged: int = 0  # records since the last judged window
    versions: list[str] = []  # all other records were the first version's

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros((5, 0, classes)), np.zeros((3, classes)))

    def count_by(self, versions: list[str]) -> None:
        """Keep sums for these versions from now on."""
        if versions == self.versions:
            return

        def regrouped(sums: Floats) -> Floats:
            own, none = dict(zip(self.versions, sums[BY_VERSION:], strict=False)), np.zeros_like(sums[0])
            last = sums[BY_VERSION + len(self.versions) :]
            return np.array([*sums[:BY_VERSION], *(own.get(name, none) for name in versions), *last])

        self.recent, self.quiet, self.versions = regrouped(self.recent), regrouped(self.quiet), versions

    def forget_latest(self, windows: int) -> None:
        """But for the classes that alert, whose alerts rest on them."""
        self.recent[:, :windows, [k not in self.alerts for k in range(self.quiet.shape[1])]] = 0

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
