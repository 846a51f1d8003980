"""How far a class may move before that is worth an alert, from how far it ordinarily swings.

    tolerance = max(min(0.05, min(e, 1 - e) / 4), min(0.2, SWINGS * the swing of the true share))

where e is the expected share. A swing is a standard deviation between windows, beyond sampling, and is
kept in log odds so that it follows e. It is the larger of a dated reference's and the stream's own. The
stream's is from the median jump between successive windows (von Neumann, 1941), which neither an
incident nor a lasting shift can raise.
"""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from scipy.special import chdtri

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.reference.backtest import Backtest, beyond_chance

SWINGS = 1.5  # fitted by `python -m benchmarks.trust fit`
DOUBTS = 1.0  # likewise: standard deviations of drift by which a share must pass the least tolerance
WIDEST = 0.2  # so that every class can alert
CHANCE_SWING = 0.05  # the most swing that the test of chance allows for: its threshold is then under WIDEST
TOO_WILD = 0.25  # a class whose reading ordinarily ranges further can hide an incident of this size
_MEMORY = 64  # windows
_FEWEST, _EVERY = 16, 8  # windows, before the stream's swing is first measured and between measurements
_EFFICIENCY = 0.27  # of the median of overlapping jumps, against a variance of independent values


class SwingMemory(Struct):
    jumps: Floats  # (2, _MEMORY, classes), a ring: the square of each jump, and its variance by sampling
    latest: Floats  # (2, classes): the latest window's departure, and its variance by sampling
    swing: Floats
    windows: int = 0

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros((2, _MEMORY, classes), np.float32), np.zeros((2, classes)), np.zeros(classes))

    def add(self, departure: Floats, noise: Floats) -> None:
        """Both in log odds."""
        if self.windows:
            self.jumps[:, (self.windows - 1) % _MEMORY] = (
                (departure - self.latest[0]) ** 2,
                noise + self.latest[1],
            )
        if self.windows >= _FEWEST and self.windows % _EVERY == 0:
            count = min(self.windows, _MEMORY)
            jump, by_sampling = np.partition(self.jumps[:, :count], count // 2, axis=1)[:, count // 2] / 2
            self.swing = np.sqrt(beyond_chance(jump / chdtri(1, 0.5), by_sampling, _EFFICIENCY * count))
        self.latest = np.array([departure, noise])
        self.windows += 1


class Limits(NamedTuple):
    """For one window, by class."""

    tolerance: Floats
    bar: Floats  # what a departure must pass: the tolerance, or more where drift leaves it in doubt
    swing: Floats  # the variance between ordinary windows that the test of chance allows for


class Tolerance:
    def __init__(self, given: float | None, anchor: Floats, backtest: Backtest) -> None:
        self._given, self._rarest = given, float(anchor.min()) / 2
        self._label_swing = np.sqrt(backtest.label_swing) / self.slope(anchor)
        self._swing = np.sqrt(backtest.swing) / self.slope(anchor)

    def slope(self, shares: Floats) -> Floats:
        """Of a share against its log odds."""
        return np.maximum(shares - shares * shares, self._rarest)

    def limits(self, expected: Floats, label_swing: Floats, drift_variance: Floats) -> Limits:
        """`label_swing` is the stream's own."""
        doubt = DOUBTS * np.sqrt(drift_variance)
        if self._given is not None:  # the user has said what is worth an alert
            return Limits(np.full(len(expected), self._given), self._given + doubt, np.zeros(len(expected)))
        least = np.minimum(np.maximum(np.minimum(expected, 1 - expected), self._rarest) / 4, 0.05)
        swing = np.maximum(self._label_swing, label_swing) * self.slope(expected)
        tolerance = np.maximum(least, np.minimum(SWINGS * swing, WIDEST))
        return Limits(tolerance, np.maximum(tolerance, least + doubt), np.minimum(swing, CHANCE_SWING) ** 2)

    def too_wild(self, expected: Floats, swing: Floats) -> Ints:
        """The classes whose reading under label shift ordinarily ranges too far. `swing` is the stream's."""
        return (np.maximum(self._swing, swing) * self.slope(expected) > TOO_WILD / 2).nonzero()[0]
