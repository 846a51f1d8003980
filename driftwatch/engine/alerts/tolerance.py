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

from driftwatch.arrays import Bools, Floats
from driftwatch.engine.reference.backtest import Backtest, beyond_chance

SWINGS = 1.5  # fitted by `python -m benchmarks.trust fit`
DOUBTS = 0.9  # likewise: standard deviations of drift by which a share must pass the least tolerance
WIDEST = 0.2  # so that every class can alert
CHANCE_SWING = 0.05  # the most swing that the test of chance allows for: its threshold is then under WIDEST
TOO_WILD = 0.25  # a class whose reading ordinarily ranges further can hide an incident of this size
_MEMORY = 64  # windows
_FEWEST, _EVERY = 16, 8  # windows, before the stream's swing is first measured and between measurements
_MEDIAN_SQUARE = chdtri(1, 0.5)  # of a standard normal
_EFFICIENCY = 0.27  # of the median of overlapping jumps, against a variance of independent values


class SwingMemory(Struct):
    jumps: Floats  # (2, _MEMORY, classes), oldest first: each jump squared, and its variance by sampling
    latest: Floats  # (2, classes): the latest window's departure, and its variance by sampling
    swing: Floats
    windows: int = 0

    @classmethod
    def fresh(cls, classes: int) -> Self:
        return cls(np.zeros((2, _MEMORY, classes), np.float32), np.zeros((2, classes)), np.zeros(classes))

    def add(self, windows: Floats, judged: list[bool]) -> Floats:
        """`windows` is as `latest`, with the windows as its second axis. Only the `judged` ones count.

        Returns the swing before each window, and after the last.
        """
        if not all(judged):
            return self.add(windows[:, judged], [True] * sum(judged))[np.cumsum([0, *judged])]
        series = np.concatenate([self.latest[:, None], windows], axis=1)
        new = (series[0, 1:] - series[0, :-1]) ** 2, series[1, 1:] + series[1, :-1]
        jumps = np.concatenate([self.jumps, new], axis=1, dtype=np.float32)
        swings = self.swing[None].repeat(len(judged) + 1, axis=0)
        for at in range(max(_FEWEST - self.windows, -self.windows % _EVERY), len(judged), _EVERY):
            count, end = min(self.windows + at, _MEMORY), _MEMORY + at + 1
            jump, by_sampling = np.sort(jumps[:, end - count : end], axis=1)[:, count // 2] / 2
            swings[at + 1 :] = np.sqrt(beyond_chance(jump / _MEDIAN_SQUARE, by_sampling, _EFFICIENCY * count))
        self.jumps, self.latest, self.swing = (
            jumps[:, -_MEMORY:].copy(),
            series[:, -1].copy(),
            swings[-1].copy(),
        )
        self.windows += len(judged)
        return swings


class Limits(NamedTuple):
    """By class, with a row for each window if the expected shares have one."""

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

    def limits(
        self, expected: Floats, label_swing: Floats, drift_variance: Floats, is_flagged: Bools | bool = False
    ) -> Limits:
        """`label_swing` is the stream's own. A class can alert, unless it `is_flagged` as wild or misfit."""
        doubt = np.minimum(DOUBTS * np.sqrt(drift_variance), np.where(is_flagged, np.inf, WIDEST))
        if self._given is not None:  # the user has said what is worth an alert
            return Limits(np.full_like(expected, self._given), self._given + doubt, np.zeros_like(expected))
        room = np.minimum(expected, 1 - expected)
        quarter = np.maximum(room, self._rarest) / 4
        least = np.minimum(quarter, 0.05)
        swing = np.maximum(self._label_swing, label_swing) * self.slope(expected)
        tolerance = np.maximum(least, np.minimum(SWINGS * swing, WIDEST))
        return Limits(tolerance, np.maximum(tolerance, least + doubt), np.minimum(swing, CHANCE_SWING) ** 2)

    def too_wild(self, expected: Floats, swing: Floats) -> Bools:
        """Whether a class's reading under label shift ordinarily ranges too far. `swing` is the stream's."""
        return np.maximum(self._swing, swing) * self.slope(expected) > TOO_WILD / 2
