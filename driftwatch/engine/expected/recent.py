"""A stream's latest windows: the level that they are at, and since when it has been shifted."""

from collections.abc import Mapping
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from driftwatch.arrays import Floats
from driftwatch.engine.expected.expected import Outlook
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.report import Since, iso_time

_KEPT = 64  # windows, as many as an alert may rest on
_SHARES, _UNMIXED, _USUAL_SHARES, _USUAL_UNMIXED, _EXPECTED = range(5)
_WINDOW, _RECORDS, _STARTED, _CLOSED = range(4)
_CHANGE = 3.5  # standard errors, for the best of up to 63 places to be a change of level
_MEDIAN_CHI_SQUARE = 0.455
_ALREADY_THERE = 2 / 3  # of a shift, in the windows before its alert, for it to date from the first
_TINY = 1e-9


class Onset(Struct, frozen=True):
    position: int  # among the windows that were added
    window: int
    started: float | None  # event time
    closed: float  # the wall clock when its first window closed
    from_first_window: bool

    @property
    def time(self) -> float:
        return self.closed if self.started is None else self.started

    def describe(self) -> Since:
        start = None if self.started is None else iso_time(self.started)
        return {"window": self.window, "start": start, "first_window": self.from_first_window}


class Measured(NamedTuple):
    level: Expectation  # with the cycle taken out
    windows: int
    records: int


class RecentWindows(Struct):
    """Two rings, which grow until they hold _KEPT windows: most segments of a large model have few."""

    by_class: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    extents: Floats = field(default_factory=lambda: np.zeros(0))
    count: int = 0
    onset: Onset | None = None  # of the current shift
    has_been_accepted: bool = False
    correction: Floats | None = None  # what labels added to the latest window's shares

    def add(
        self,
        shares: Floats,
        unmixed: Floats,
        correction: Floats | None,
        outlook: Outlook,
        extent: tuple[int, float, float | None, float],
    ) -> None:
        """`shares` are by the scores alone.

        `extent` is the window's number, its records, the first one's time, and the wall clock.
        """
        if len(self.extents) == self.count < _KEPT:
            size = min(_KEPT, 4 * self.count + 4)
            self.by_class = np.resize(self.by_class, (size, 5, len(shares)))
            self.extents = np.resize(self.extents, (size, 4))
        at, usual, (window, records, started, closed) = self.count % _KEPT, outlook.usual, extent
        expected, self.correction = outlook.expected.corrected, correction
        expected = expected if correction is None else expected - correction
        self.by_class[at] = shares, unmixed, usual.shares, usual.unmixed, expected
        self.extents[at] = window, records, nan if started is None else started, closed
        self.count += 1

    def follow(self, alerts: Mapping[int, int]) -> None:
        """`alerts` has the windows that each shifted class's alert rests on."""
        if not alerts:
            self.onset = None
        elif self.onset is None:
            k = max(alerts, key=alerts.__getitem__)
            self.onset = self._onset(k, max(1, min(alerts[k], self.count, _KEPT)))

    def level(self, baseline: Floats, noise: Floats) -> Measured:
        """Over the windows since it last changed. `noise` is one record's, beyond that of its true class."""
        by_class, extents = self._latest(_KEPT)
        records, usual = extents[:, _RECORDS], np.maximum(by_class[:, _USUAL_SHARES], _TINY)
        to_level = baseline / usual
        departures = (by_class[:, _UNMIXED] - by_class[:, _USUAL_UNMIXED]) * to_level
        spread = np.maximum(*(each * (1 - each) for each in (by_class[:, _SHARES], usual)))
        variances = (noise + spread + _TINY) * to_level**2 / records[:, None]
        variances *= _dispersion(departures, variances)
        windows = _since_change(departures, variances)
        if self.onset:  # but not its first window, in the course of which the shift may have begun
            windows = min(windows, max(1, self.count - self.onset.position - 1))

        weights = records[:windows] / (total := records[:windows].sum())
        means = np.maximum(np.tensordot(weights, by_class[:windows], 1), 0.5 / total)
        shares = baseline * means[_SHARES] / means[_USUAL_SHARES]
        unmixed = baseline * means[_UNMIXED] / means[_USUAL_UNMIXED]
        variance = (weights * weights).dot(variances[:windows])
        level = Expectation(shares / shares.sum(), unmixed / unmixed.sum(), variance)
        return Measured(level, windows, int(total))

    def _onset(self, k: int, windows: int) -> Onset:
        by_class, extents = self._latest(_KEPT)
        records = extents[:, _RECORDS]
        departures = (by_class[:, _SHARES, k] - by_class[:, _EXPECTED, k]) * records
        during = departures[:windows].sum() / records[:windows].sum()
        # It takes some windows to be sure of a small shift, so those before the alert's own count too.
        was_there = (
            departures[windows:].sum() * during >= _ALREADY_THERE * records[windows:].sum() * during**2
        )
        is_first = bool(was_there) and self.count <= _KEPT and not self.has_been_accepted
        windows = self.count if is_first else windows
        window, _, started, closed = extents[windows - 1].tolist()
        return Onset(self.count - windows, int(window), None if isnan(started) else started, closed, is_first)

    def _latest(self, windows: int) -> tuple[Floats, Floats]:
        """Newest first."""
        rows = (self.count - 1 - np.arange(min(windows, self.count, _KEPT))) % _KEPT
        return self.by_class[rows].astype(float), self.extents[rows]


def _dispersion(values: Floats, noise: Floats) -> Floats:
    """How many times more windows differ than sampling explains. A change of level is one jump of many."""
    if len(values) < 8:
        return np.ones(values.shape[1])
    jumps = np.diff(values, axis=0) ** 2 / (noise[1:] + noise[:-1])
    return np.maximum(1, np.median(jumps, axis=0) / _MEDIAN_CHI_SQUARE)


def _since_change(values: Floats, noise: Floats) -> int:
    """How many of the newest windows are at one level, by binary segmentation."""
    weights, totals = np.cumsum(1 / noise, axis=0), np.cumsum(values / noise, axis=0)
    count, bar = len(values), _CHANGE**2 + 2 * np.log(values.shape[1] - 1)
    while count > 1:
        newer, older = weights[: count - 1], weights[count - 1] - weights[: count - 1]
        steps = totals[: count - 1] / newer - (totals[count - 1] - totals[: count - 1]) / older
        evidence = (steps**2 / (1 / newer + 1 / older)).max(axis=1)
        if evidence.max() < bar:
            break
        count = int(evidence.argmax()) + 1
    return count
