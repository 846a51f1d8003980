"""What labelled windows teach about the estimate's error, and how that corrects it.

For each class, with e the estimate without labels, m the mean posterior and b the baseline,

    true share - e = level * scale + v (m - b) + u (m - e) + the window's own error

`level` is the class's own, and wanders from window to window. The *slopes* are shared by all classes: v says
how far the scores' own moves are to be believed, and u how far the quantifier. `scale` is a label's standard
deviation, so that one set of constants serves common and rare classes.

A Kalman filter learns the level from each `Observation`, whose sampling error is known. It filters m - b and
m - e alongside, and the slopes are the ridge regression of what is left (the augmented Kalman filter). Nobody
knows how fast the level wanders or how large a window's own error is, so a filter is run for each of several
guesses, and they are averaged by how well they have lately predicted. Hits, from which accuracy comes, are
corrected with the same gains.

The constants are round numbers, which `python -m benchmarks.audit` checks.
"""

from functools import lru_cache
from itertools import product
from math import exp, log
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.labels.observation import ABOVE, BELOW, Observation
from driftwatch.engine.labels.reading import SHARES, Reading

FORGETTING = 0.97  # for each labelled window: the past counts as about 30 of them
LEAN = 0.5  # u before any label, where the inputs drift: the estimate alone errs on the side of label shift
SLOPE_VARIANCE = 0.35  # of u and of v, if they are needed at all
KEPT_DOUBT = 0.3  # of the variance without labels, which knows when this window is a hard one
FAMILIAR = 4.0  # times the labelled windows' usual move, beyond which the slopes say nothing
STEADY_ODDS = 10.0  # how much likelier the estimate is to be right, with no level or slope, if nothing drifts
_MODEL_WEIGHT = 0.2  # of the posteriors' own claim of a label's variance, beside what the labels show

# The guesses are a wide grid, in units of `scale`. A level has a standard deviation, a part that is kept
# from one window to the next, a step that it may take besides, and a weight before any label.
_LEVELS = (
    (0.005, 0.999, 0.0, 4),  # the estimate is right
    (0.1, 0.999, 0.0, 2),  # it is biased
    (0.2, 0.98, 0.0, 2),  # its bias wanders
    (0.3, 0.999, 0.15, 1),  # the scores are changing their meaning
)
_OWN_ERRORS = (0.01, 0.07, 0.3)
_MOST_STEPS = 10  # or labels that come very late would make the interval wider than none do
_LEVEL, _KEPT, _STEP, _PRIOR, _OWN_ERROR = np.array([(*a, b) for a, b in product(_LEVELS, _OWN_ERRORS)]).T
_OWN_VARIANCE = _OWN_ERROR**2
_IS_RIGHT = np.equal(_LEVEL, _LEVEL[0]) & np.equal(_OWN_ERROR, _OWN_ERROR[0])


class Corrected(NamedTuple):
    figures: Floats
    variance: Floats  # of each share


class Usual(Struct, frozen=True, gc=False):
    """Running sums over the labelled windows, with all classes together, in units of `scale` squared."""

    windows: float = 0.0
    from_baseline: float = 0.0  # (m - b)²
    from_estimate: float = 0.0  # (m - e)²
    by_chance: float = 0.0  # what sampling the records alone gives (m - b)²

    def familiarity(self, from_baseline: float, from_estimate: float) -> float:
        """From 1 for a window that moved as the labelled ones did, to 0 for one that moved much further."""
        times = max(from_baseline / (self.from_baseline + 1e-9), from_estimate / (self.from_estimate + 1e-9))
        return 1 / (1 + (times * self.windows / FAMILIAR**2) ** 4)

    @property
    def movement(self) -> float:
        """From 0 in a quiet spell, to 1 where the scores moved by far more than chance.

        In a quiet spell the baseline wins only because the estimate is noisy, and that lesson would blunt
        the next shift.
        """
        return 1 - min(1.0, 2 * self.by_chance / (self.from_baseline + 1e-9)) ** 2


class Correction(Struct, frozen=True, gc=False):
    """The filters, after some labelled windows. Their four *series* are the two figures and the two moves."""

    levels: Floats  # (series, classes, guesses)
    variance: Floats  # (classes, guesses), of a level
    fit: Floats  # (classes, guesses): recent log likelihood
    weights: Floats  # (classes, guesses)
    products: Floats  # (series, series): a running sum, of their surprises
    slopes: Floats  # (figures, moves)
    noise: Floats  # running sums by class: the sampling variance that labels show, and that posteriors claim
    usual: Usual
    newest: int  # window
    windows: int = 0
    labels: int = 0
    unknown: float = 0.0  # of the newest window

    @classmethod
    def before_any_label(cls, classes: int, window: int) -> Self:
        nothing, noise = np.zeros((classes, len(_LEVEL))), np.zeros((2, classes)) + [[0], [1e-12]]  # noqa: RUF005
        levels, products, slopes = np.array([nothing] * 4), np.zeros((4, 4)), np.zeros((2, 2))
        return cls(levels, nothing + _LEVEL**2, nothing, nothing, products, slopes, noise, Usual(), window)

    def correct(self, reading: Reading) -> Corrected:
        """A window that has no labels yet."""
        terms, ageing = reading.terms, _ageing(reading.window - self.newest)
        familiar = self.usual.familiarity(*np.vecdot(terms.moves, terms.moves).tolist())
        levels = _less_slopes(self.levels, self.slopes) * ageing.kept
        by_guess = self.variance * ageing.kept_variance + ageing.wander_and_own
        error, variance = _averaged(levels, by_guess, self.weights)
        error += familiar * self.slopes.dot(terms.moves)
        figures = terms.estimated + (LEAN * familiar * reading.drifting) * terms.gap + error * terms.scale
        variance *= terms.scale * terms.scale
        variance += terms.spread / reading.records + max(KEPT_DOUBT, 1 - familiar) * terms.doubt
        return Corrected(figures, variance + self.unknown**2 / 2 if self.unknown else variance)

    def learn(self, seen: Observation) -> tuple[Correction, Corrected]:
        """The filters after one more window, and that window's own figures in the light of the others."""
        reading, terms = seen.reading, seen.reading.terms
        unit, sizes = terms.scale * terms.scale, np.vecdot(terms.moves, terms.moves).tolist()
        noise = FORGETTING * self.noise + (seen.squares[ABOVE] + seen.squares[BELOW], seen.variance)
        sampling = (seen.variance * _inflation(noise) / unit)[:, None]
        own = ((terms.spread / reading.records + KEPT_DOUBT * terms.doubt) / unit)[:, None]
        lean = LEAN * self.usual.familiarity(*sizes) * reading.drifting
        errors = (seen.figures - terms.estimated - lean * terms.gap) / terms.scale

        # A window that comes after newer ones is as far from them as if it came that much later.
        ageing, stale = _ageing(reading.window - self.newest), _ageing(self.newest - reading.window)
        levels, variance = self.levels * ageing.kept, self.variance * ageing.kept_variance + ageing.wander
        precision = 1 / (variance + stale.wander_and_own + (own + sampling))
        surprises = np.concatenate([errors, terms.moves])[:, :, None] - levels
        unforeseen = _less_slopes(surprises, self.slopes)[SHARES]
        fit = FORGETTING * self.fit + (np.log(precision) - unforeseen * unforeseen * precision)
        weights = _weights(fit, reading.drifting)

        # The classes' shares sum to 1, so one of them tells nothing new.
        flat, counted = surprises.reshape(4, -1), (weights * precision).ravel()
        products = FORGETTING * self.products + (flat * counted).dot(flat.T) * (1 - 1 / len(unit))
        usual = self._usual_with(reading, *sizes)
        slopes = _slopes(products, reading.drifting, usual.movement)

        by_sampling, gain = sampling * precision, variance * precision
        misses = _less_slopes(surprises, slopes) * by_sampling
        miss, audited_variance = _averaged(misses, sampling - sampling * by_sampling, weights)
        levels += surprises * gain
        variance -= variance * gain
        counts = max(self.newest, reading.window), self.windows + 1, self.labels + seen.labels, seen.unknown
        after = Correction(levels, variance, fit, weights, products, slopes, noise, usual, *counts)
        return after, Corrected(seen.figures - miss * terms.scale, audited_variance * unit)

    def _usual_with(self, reading: Reading, from_baseline: float, from_estimate: float) -> Usual:
        terms, usual = reading.terms, self.usual
        shares = terms.claimed[SHARES]
        by_chance = float((shares - shares * shares - terms.spread).dot(terms.scale**-2)) / reading.records
        return Usual(
            FORGETTING * usual.windows + 1,
            FORGETTING * usual.from_baseline + from_baseline,
            FORGETTING * usual.from_estimate + from_estimate,
            FORGETTING * usual.by_chance + by_chance,
        )


class _Ageing(NamedTuple):
    """By guess."""

    kept: Floats
    kept_variance: Floats
    wander: Floats  # the variance that the level gains
    wander_and_own: Floats


@lru_cache(256)
def _ageing(windows: int) -> _Ageing:
    windows = max(0, windows)
    kept = _KEPT**windows
    wander = _LEVEL**2 * (1 - kept**2) + _STEP**2 * min(windows, _MOST_STEPS)
    return _Ageing(kept, kept**2, wander, wander + _OWN_VARIANCE)


def _less_slopes(series: Floats, slopes: Floats) -> Floats:
    """The figures, less what the moves explain."""
    return series[:2] - slopes.dot(series[2:].reshape(2, -1)).reshape(2, -1, len(_LEVEL))


def _slopes(products: Floats, drifting: float, movement: float) -> Floats:
    """The ridge regression, times the chance that any slope is needed (by its Bayes factor)."""
    *figures, (_, _, a, b), (_, _, _, c) = products.tolist()
    a, c = a + 1 / SLOPE_VARIANCE, c + 1 / SLOPE_VARIANCE
    determinant = a * c - b * b
    slopes = [((c * v - b * u) / determinant, (a * u - b * v) / determinant) for _, _, v, u in figures]
    explained = slopes[SHARES][0] * figures[SHARES][2] + slopes[SHARES][1] * figures[SHARES][3]
    evidence = (explained - log(determinant * SLOPE_VARIANCE**2)) / 2
    return np.multiply(slopes, movement / (1 + exp(-evidence) / (1 / STEADY_ODDS + 2 * drifting)))


def _inflation(noise: Floats) -> Floats:
    """How much noisier labels are than the posteriors claim: half by the class, half by all classes.

    One window's own variance would not do. It is least just when the sample missed a rare class.
    """
    shown, claimed = map(sum, noise.tolist())
    return (noise[0] / noise[1] + (shown / claimed + 2 * _MODEL_WEIGHT)) / (2 + 2 * _MODEL_WEIGHT)


def _weights(fit: Floats, drifting: float) -> Floats:
    """A class goes by its own fit and by all classes', so that one can change while the rest do not."""
    evidence = fit + fit.sum(axis=0) / len(fit)  # four times the mean of the two log likelihoods
    evidence -= evidence.max(axis=1, keepdims=True)
    weights = np.exp(evidence / 4) * _prior(round(drifting, 1))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


@lru_cache(16)
def _prior(drifting: float) -> Floats:
    return _PRIOR * (1 + _IS_RIGHT * STEADY_ODDS * (1 - drifting))


def _averaged(errors: Floats, variance: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Over the guesses: the error of the figures, and its variance, which counts their disagreement."""
    error = np.vecdot(errors, weights)
    apart = errors[SHARES] - error[SHARES][:, None]
    return error, np.vecdot(variance + apart * apart, weights)
