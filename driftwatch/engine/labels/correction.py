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
from math import exp, log, sumprod
from operator import truediv
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.labels.observation import ABOVE, BELOW, Observation
from driftwatch.engine.labels.reading import SHARES, ClassTerms, Reading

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
    """Of one class."""

    share: float
    hits: float
    variance: float  # of the share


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

    def correct(self, reading: Reading) -> list[Corrected]:
        """A window that has no labels yet."""
        classes, ageing = reading.by_class(), _ageing(reading.window - self.newest)
        familiar = self.usual.familiarity(*_sizes_of_moves(classes))
        levels = _less_slopes(self.levels, self.slopes) * ageing.kept
        by_guess = self.variance * ageing.kept_variance + ageing.wander_and_own
        lean, kept_doubt = LEAN * familiar * reading.drifting, max(KEPT_DOUBT, 1 - familiar)
        (of_share, of_hits), corrected = self.slopes.tolist(), []
        for own, share_error, hits_error, variance in zip(
            classes, *_averaged(levels, by_guess, self.weights)
        ):
            share, hits = own.leaning(lean)
            share += (share_error + familiar * sumprod(of_share, own.moves)) * own.scale
            hits += (hits_error + familiar * sumprod(of_hits, own.moves)) * own.scale
            variance = variance * own.scale**2 + own.by_chance + kept_doubt * own.doubt + self.unknown**2 / 2
            corrected.append(Corrected(share, hits, variance))
        return corrected

    def learn(self, seen: Observation) -> tuple[Correction, list[Corrected]]:
        """The filters after one more window, and that window's own figures in the light of the others."""
        reading, classes, figures = seen.reading, seen.reading.by_class(), seen.figures.tolist()
        sizes = _sizes_of_moves(classes)
        noise = FORGETTING * self.noise + (seen.squares[ABOVE] + seen.squares[BELOW], seen.variance)
        lean = LEAN * self.usual.familiarity(*sizes) * reading.drifting
        scaled = []
        for own, share, hits, variance, inflation in zip(
            classes, *figures, seen.variance.tolist(), _inflation(noise)
        ):
            (estimated_share, estimated_hits), unit = own.leaning(lean), own.scale**2
            errors = (share - estimated_share) / own.scale, (hits - estimated_hits) / own.scale
            of_labels, of_window = (
                variance * inflation / unit,
                (own.by_chance + KEPT_DOUBT * own.doubt) / unit,
            )
            scaled.append((*errors, *own.moves, of_labels, of_labels + of_window))
        columns = np.array(scaled).T[:, :, None].repeat(len(_LEVEL), axis=2)
        series, sampling, observed = columns[:4], columns[4], columns[5]

        # A window that comes after newer ones is as far from them as if it came that much later.
        ageing, stale = _ageing(reading.window - self.newest), _ageing(self.newest - reading.window)
        levels, variance = self.levels * ageing.kept, self.variance * ageing.kept_variance + ageing.wander
        precision = 1 / (variance + stale.wander_and_own + observed)
        surprises = series - levels
        unforeseen = _less_slopes(surprises, self.slopes)[SHARES]
        fit = FORGETTING * self.fit + (np.log(precision) - unforeseen * unforeseen * precision)
        weights = _weights(fit, reading.drifting)

        # The classes' shares sum to 1, so one of them tells nothing new.
        flat, counted = surprises.reshape(4, -1), (weights * precision).ravel()
        products = FORGETTING * self.products + (flat * counted).dot(flat.T) * (1 - 1 / len(classes))
        usual = self._usual_with(classes, reading.records, *sizes)
        slopes = _slopes(products, reading.drifting, usual.movement)

        by_sampling, gain = sampling * precision, variance * precision
        misses = _less_slopes(surprises, slopes) * by_sampling
        averaged = _averaged(misses, sampling - sampling * by_sampling, weights)
        audited = [
            Corrected(share - share_miss * own.scale, hits - hits_miss * own.scale, left * own.scale**2)
            for own, share, hits, share_miss, hits_miss, left in zip(classes, *figures, *averaged)
        ]
        levels += surprises * gain
        variance -= variance * gain
        counts = max(self.newest, reading.window), self.windows + 1, self.labels + seen.labels, seen.unknown
        return Correction(levels, variance, fit, weights, products, slopes, noise, usual, *counts), audited

    def _usual_with(
        self, classes: list[ClassTerms], records: int, from_baseline: float, from_estimate: float
    ) -> Usual:
        usual, by_chance = self.usual, 0.0
        for own in classes:
            by_chance += (
                own.claimed_share * (1 - own.claimed_share) / records - own.by_chance
            ) / own.scale**2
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


def _sizes_of_moves(classes: list[ClassTerms]) -> list[float]:
    """The sum of each move's squares."""
    return [sumprod(move, move) for move in zip(*[own.moves for own in classes])]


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


def _inflation(noise: Floats) -> list[float]:
    """How much noisier labels are than the posteriors claim: half by the class, half by all classes.

    One window's own variance would not do. It is least just when the sample missed a rare class.
    """
    shown, claimed = noise.tolist()
    of_all = sum(shown) / sum(claimed) + 2 * _MODEL_WEIGHT
    return [(own + of_all) / (2 + 2 * _MODEL_WEIGHT) for own in map(truediv, shown, claimed)]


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


def _averaged(errors: Floats, variance: Floats, weights: Floats) -> list[list[float]]:
    """Over the guesses: each figure's error, and the share's variance, which counts their disagreement."""
    error = np.vecdot(errors, weights)
    apart = errors[SHARES] - error[SHARES][:, None]
    return [*error.tolist(), np.vecdot(variance + apart * apart, weights).tolist()]
