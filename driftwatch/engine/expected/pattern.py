"""One class's pattern over the week, from its share in each of many hours.

    logit(share in hour h) = level + offset[slot of h] + terms[slot of h] · β + (the level of h's own day)

It is fitted by reweighted least squares. Only β is kept, so no lasting change of level is learnt.
Days have levels of their own, at random, so one odd day is no evidence of a weekday's habit. Runs of
hours far from the fit lose their weight, so neither is an incident. benchmarks/trust/cycle.py measures it.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.expected.regression import Regression, regress
from driftwatch.engine.expected.terms import HOUR_AND_KIND_OF_DAY, HOURS_OF_DAY, Term
from driftwatch.engine.expected.week import DAY, WEEK, WEEKDAY, agreed

_PASSES = 4
_SETTLED = 0.02  # log odds. After a pass that moves no hour further, the next moves a twentieth of that.
_INCIDENT_LENGTHS = np.array([[3], [9]])  # hours; a longer incident is several of the longer
_INCIDENT = 3.0  # robust standard deviations, at which a run of hours keeps half its weight
_HABIT = 3.0  # the same, which most weeks must pass in one slot for it to get a figure of its own
_LIKELY_HABIT = 1.5  # enough for a first guess
_MOST_CORRELATION = 0.8
_FURTHEST = 5.0  # log odds from the level
_MAD_OF_NORMAL = 0.6745


class Pattern(NamedTuple):
    log_odds: Floats  # (WEEK,), to add to the offset
    variance: Floats


def logit(shares: Floats) -> Floats:
    return np.log(shares / (1 - shares))


def expit(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


class PatternFitter:
    """For one set of hours, ascending, with their numbers of records."""

    def __init__(self, hours: Ints, records: Floats, terms: dict[str, Term], least_gain: float) -> None:
        self._slots, self._records, self._terms, self._least_gain = hours % WEEK, records, terms, least_gain
        _, self._day_starts, self._day = np.unique(hours // DAY, return_index=True, return_inverse=True)
        self._week = np.hstack([np.ones((WEEK, 1)), *(term.columns for term in terms.values())])
        self._design = self._week[self._slots]
        ends = np.cumsum([1, *(term.columns.shape[1] for term in terms.values())]).tolist()
        self._groups = {name: slice(ends[at], ends[at + 1]) for at, name in enumerate(terms)}
        self._has_two_weeks = any(term.weeks > 1 for term in terms.values())
        around, reach = np.arange(len(hours)), _INCIDENT_LENGTHS // 2
        self._run_starts, self._run_ends = np.clip([around - reach, around + reach + 1], 0, len(hours))

    def fit(self, observed: Floats, offset: Floats, noise: float) -> Pattern | None:
        """`noise` is the variance that one record adds to `observed`, beyond that of its true class."""
        level = float(np.average(observed, weights=self._records))
        if min(level, 1 - level) * self._records.sum() < 1:
            return None
        centre, offset = float(logit(np.array(level))), offset[self._slots]
        fitted, day_levels = self._first_guess(observed, level, expit(centre + offset)), 2
        if "weekend" in self._terms:
            hours = self._residuals(observed, fitted, noise)
            fitted += self._habits(HOUR_AND_KIND_OF_DAY, hours, hours.z, _LIKELY_HABIT)[self._slots]
        for _ in range(_PASSES):
            hours = self._residuals(observed, fitted, noise)
            target = fitted + hours.residuals - offset
            found = self._regress(hours, target, day_levels)
            before, fitted = fitted, offset + self._design[:, found.columns] @ found.coefficients
            fitted = fitted.clip(centre - _FURTHEST, centre + _FURTHEST)
            day_levels = min(6, sum(self._terms[name].day_levels for name in found.groups))
            if not found.groups or np.abs(fitted - before).max() < _SETTLED:
                break
        hours = self._residuals(observed, fitted, noise)
        habits = self._has_two_weeks * self._habits(np.arange(WEEK), hours, _robustly_scaled(hours.z), _HABIT)
        if not found.groups and not habits.any():
            return None
        week = self._week[:, found.columns]
        week = week - np.average(week[self._slots], axis=0, weights=self._records * hours.spread)
        log_odds = (week @ found.coefficients + habits).clip(-_FURTHEST, _FURTHEST)
        return Pattern(log_odds, np.vecdot(week @ found.covariance, week))

    def _first_guess(self, observed: Floats, level: float, usual: Floats) -> Floats:
        """With every hour of the day free, so that a sharp daily habit does not look like an incident."""
        free = [self._terms[name].columns for name in ("traffic", "weekend") if name in self._terms]
        design = np.hstack([HOURS_OF_DAY, *free])[self._slots]
        weighted = design.T * self._records
        # As many imagined records as it takes to see the class five times, for hours that saw it seldom.
        rarity = min(level, 1 - level)
        gram = weighted @ design + np.eye(design.shape[1]) * 5 / rarity
        shares = usual + design @ np.linalg.solve(gram, weighted @ (observed - usual))
        return logit(shares.clip(rarity / 10, 1 - rarity / 10))

    def _residuals(self, observed: Floats, fitted: Floats, noise: float) -> _Hours:
        shares = expit(fitted)
        spread = shares * (1 - shares)
        excess, variance = (observed - shares) * self._records, (noise + spread) * self._records
        totals = np.cumulative_sum(np.array([excess, variance]), axis=1, include_initial=True)
        runs = _z(*totals.take(self._run_ends, axis=1) - totals.take(self._run_starts, axis=1))
        ordinary = 1 / (1 + (np.abs(_robustly_scaled(runs)).max(axis=0) / _INCIDENT) ** 6)
        information = (spread * self._records) ** 2 / variance
        log_ratios = logit(observed.clip(shares / 10, 1 - (1 - shares) / 10)) - fitted
        residuals = (observed - shares) / spread
        return _Hours(residuals, log_ratios, information, ordinary, spread, _z(excess, variance))

    def _regress(self, hours: _Hours, target: Floats, day_levels: int) -> Regression:
        weights, between_days = self._noise(hours, day_levels)
        table = np.column_stack([self._design, target])
        by_day = np.add.reduceat(table * weights[:, None], self._day_starts)
        # The inverse of the noise's covariance, with each day's own level in it (Sherman and Morrison).
        day_weights = between_days / (1 + between_days * by_day[:, 0])
        products = (table.T * weights) @ table - (by_day.T * day_weights) @ by_day
        gram, moments = products[:-1, :-1], products[:-1, -1]
        found = regress(gram, moments, self._groups, self._least_gain)
        if self._has_two_weeks and not self._weeks_agree(found, hours, target):
            within_days = {name: at for name, at in self._groups.items() if not self._terms[name].day_levels}
            return regress(gram, moments, within_days, self._least_gain)
        return found

    def _noise(self, hours: _Hours, day_levels: int) -> tuple[Floats, float]:
        """The weight of each hour, and the variance of the days' own levels."""
        weights = hours.ordinary * hours.information
        levels = self._day_means(hours.residuals, weights)
        within = (hours.residuals - levels[self._day]) * np.sqrt(weights)
        squares = within @ within + 1e-12
        # Hours that stray together are fewer pieces of evidence than they seem.
        correlation = float(np.clip(within[1:] @ within[:-1] / squares, 0, _MOST_CORRELATION))
        dispersion = float(squares / max(1, hours.ordinary.sum() - len(levels)))
        weights = weights / max(1, dispersion * (1 + correlation) / (1 - correlation))
        counted = self._day_means(hours.ordinary, hours.information)
        freedom = max(1.0, float(counted.sum()) - 1 - day_levels)
        scatter = counted @ (levels - np.average(levels, weights=counted)) ** 2 / freedom
        by_chance = counted @ (1 / np.add.reduceat(weights, self._day_starts)) / counted.sum()
        # A few days may scatter little by luck, so their variance is taken as that of Student's t.
        return weights, max(0, scatter * (freedom + 2) / freedom - by_chance)

    def _weeks_agree(self, found: Regression, hours: _Hours, target: Floats) -> bool:
        """Whether most weeks show the levels that the fit gives to weekdays. A long incident is in one."""
        is_level = np.zeros(self._week.shape[1], bool)
        for name in found.groups:
            is_level[self._groups[name]] = self._terms[name].day_levels > 0
        if not is_level.any():
            return True
        parts = self._design[:, found.columns] * found.coefficients
        claimed = parts[:, is_level[found.columns]].sum(axis=1)
        seen = self._day_means(target - parts.sum(axis=1) + claimed, hours.information)
        claimed = self._day_means(claimed, hours.information)
        weekdays = WEEKDAY[self._slots[self._day_starts]]
        shown, claimed = agreed(weekdays, seen - np.median(seen))[weekdays], claimed - np.median(claimed)
        return bool(shown @ claimed > claimed @ claimed / 2)

    def _habits(self, kind_of_slot: Ints, hours: _Hours, z: Floats, least_z: float) -> Floats:
        """By slot, in log odds: what most hours of its kind do, such as a batch job on Monday at six."""
        kinds = kind_of_slot[self._slots]
        is_habit = (np.bincount(kinds, minlength=WEEK) > 1) & (np.abs(agreed(kinds, z)) > least_z)
        return (is_habit * agreed(kinds, hours.log_ratios))[kind_of_slot]

    def _day_means(self, values: Floats, weights: Floats) -> Floats:
        starts = self._day_starts
        return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)


class _Hours(NamedTuple):
    residuals: Floats  # in log odds, to first order, which has no bias
    log_ratios: Floats  # the same in full, which is right for a large one
    information: Floats  # the inverse of their sampling variance
    ordinary: Floats  # from 1 down to 0 in an incident
    spread: Floats  # share x (1 - share)
    z: Floats


def _z(excess: Floats, variance: Floats) -> Floats:
    """Half the excess goes into the variance, or one record of a rare class would be an incident."""
    return excess / np.sqrt(variance + np.abs(excess) / 2)


def _robustly_scaled(z: Floats) -> Floats:
    """Each row less its median, and over its median deviation."""
    middle = z.shape[-1] // 2
    centred = z - np.sort(z)[..., middle, None]
    deviation = np.sort(np.abs(centred))[..., middle, None]
    return centred / np.maximum(1, deviation / _MAD_OF_NORMAL)
