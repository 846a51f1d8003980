"""What one stream expects."""

from math import isfinite
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from driftwatch.arrays import Floats
from driftwatch.engine.estimate.records import WindowRecords
from driftwatch.engine.expected.cycle import Cycle, Period, refined
from driftwatch.engine.expected.history import OPEN_DAYS, History, NewHours
from driftwatch.engine.expected.hours import Hours
from driftwatch.engine.expected.repeated import without_repeated_incidents
from driftwatch.engine.expected.timing import Timing
from driftwatch.engine.expected.week_table import WeekTable
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.report import Accepted, iso_time


class Acceptance(Struct, frozen=True):
    at: float  # wall clock
    window: int  # the first that was compared with it
    level: Expectation
    with_model: bool = False  # a segment's, made by accepting its model

    def describe(self) -> Accepted:
        return {"window": self.window, "at": iso_time(self.at) if isfinite(self.at) else None}


class ExpectedState(Struct):
    clock: tuple[str, str]  # the settings timezone and cycle, under which the hours were counted
    accepted: Acceptance | None = None
    in_whole: Expectation | None = None  # a segment's level that the whole's accepted one already holds
    new_hours: NewHours = field(default_factory=NewHours)
    drifting: float = 0.0  # at the last fit, as in `Estimate`
    records: int = 0
    whole_records_before: int = 0  # the model's, before the first of those


class Usual(NamedTuple):
    """What the reference says of a stream."""

    baseline: Floats
    baseline_variance: Floats
    cycle: Cycle | None
    noise: Floats  # what one record adds to the variance of the unmixed mean, beyond its true class
    reading_error: Floats  # the variance of how far the reference makes it read off, in every window alike
    is_own: bool  # false for a segment that has only the whole's


class Outlook(NamedTuple):
    """For one window."""

    expected: Expectation
    usual: Expectation  # by the cycle alone, as if nothing had been accepted
    span: tuple[float, float] | None  # of its records' times
    timing: Timing | None
    cycle: Period
    accepted: Acceptance | None


class Expected:
    def __init__(self, usual: Usual, kind: str, state: ExpectedState, history: History) -> None:
        """`kind` is the setting `cycle`."""
        self.usual, self.state, self.history, self._kind = usual, state, history, kind
        self.steady = Expectation.steady(usual.baseline)
        self._tables: dict[Expectation, WeekTable] = {}
        self._use(history.cycle or usual.cycle)

    def at(self, level: Expectation, timing: Timing | None) -> Expectation:
        """What a window expects, if `level` is the average over the week."""
        if self._cycle is None or timing is None:
            return level
        if level not in self._tables:
            in_use = self.steady, self.level, self.in_whole
            self._tables = {each: table for each, table in self._tables.items() if each in in_use}
            self._tables[level] = WeekTable(level, self._cycle)
        return self._tables[level].at(timing)

    @property
    def level(self) -> Expectation:
        return self.state.accepted.level if self.state.accepted else self.steady

    @property
    def in_whole(self) -> Expectation:
        """What the whole's own level takes this segment's to be."""
        return self.state.in_whole or self.steady

    @property
    def moves_whole(self) -> bool:
        return not np.array_equal(self.level.corrected, self.in_whole.corrected)

    def learn(
        self, outlook: Outlook, window: WindowRecords, mean: Floats, is_alerting: bool, drifting: float
    ) -> None:
        """From a window's unmixed statistic, which has this `mean`."""
        new, timing, records = self.state.new_hours, outlook.timing, len(window)
        self.state.records += records
        if timing is None:
            return
        hour = int(timing.middle // 1)
        hours = timing.by_hour.totals(window.unmixed) if timing.by_hour else Hours.of_one(hour, records, mean)
        if outlook.expected is not outlook.usual:
            _take_out_acceptance(hours, outlook.expected, outlook.usual)
        if is_alerting and (new.days >= OPEN_DAYS or (self.usual.is_own and self.usual.cycle)):
            hours.records[:] = np.nan
        new.add(hours, hour, records)
        if new.is_fit_due:
            self.state.drifting = drifting
            self.refit()

    def refit(self) -> None:
        new, usual = self.state.new_hours, self.usual
        baseline, prior, noise = usual.baseline, usual.cycle, usual.noise
        # Where the inputs drift, the true shares move only as far as the mean posterior does.
        true_part = 1 - self.state.drifting * noise / (noise + baseline * (1 - baseline))
        hours = new.take(self.history.hours)
        cycle = prior
        if hours and len((seen := new.complete(hours)).hours):
            cycle = refined(prior, _without_reading_error(seen, usual), noise, self._kind, true_part)
            if cycle and cycle is not prior and self._kind == "auto":
                doubt = usual.baseline_variance + usual.reading_error
                cycle = without_repeated_incidents(cycle, prior, seen, baseline, doubt)
        self.history = History(hours, None if cycle is prior else cycle)
        self._use(cycle)

    def _use(self, cycle: Cycle | None) -> None:
        self._cycle = cycle
        self._tables = {}
        self.period: Period = cycle.period if cycle else "none"


def _without_reading_error(seen: Hours, usual: Usual) -> Hours:
    """That error adds the same to every hour, so left in it would flatten or sharpen the cycle's log odds."""
    most = 2 * np.sqrt(usual.reading_error)
    error = np.clip(seen.sums.sum(axis=0) / seen.records.sum() - usual.baseline, -most, most)
    return Hours.of(seen.hours, seen.records, seen.sums - np.outer(seen.records, error))


def _take_out_acceptance(hours: Hours, expected: Expectation, usual: Expectation) -> None:
    """So that the hours before and after it can be fitted as one level."""
    departures = hours.sums - np.outer(hours.records, expected.unmixed)
    departures *= usual.shares / np.maximum(expected.shares, 1e-9)
    hours.sums[:] = np.outer(hours.records, usual.unmixed) + departures
