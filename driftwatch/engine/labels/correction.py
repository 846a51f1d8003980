"""What labelled windows teach about the estimate's error, and how that corrects it.

For each class, with e the estimate without labels, m the mean posterior and b the expected share,

    true share - e = level * scale + u (m - e) + v (m - b) + the window's own error

`level` wanders from window to window; u says how far the quantifier is to be believed, and v how far the
scores' own moves. `scale` is a label's standard deviation, so that one set of constants serves common and
rare classes. A Kalman filter learns level, u and v from each `Observation`, whose sampling error is known.
Nobody knows how fast the level wanders or how large a window's own error is, so one filter is run for each
of several guesses, and they are averaged by how well they have lately predicted (Magill, 1965; Raftery,
Kárný and Ettler, 2010). Hits, from which accuracy comes, are corrected with the same gains.

`python -m benchmarks.trust audit_constants` shows what each constant is worth.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats
from driftwatch.engine.labels.observation import ABOVE, BELOW, Observation
from driftwatch.engine.labels.reading import SHARES, Reading

# The guesses are a wide grid, in units of `scale`. A level has a standard deviation, and a part that is
# kept from one window to the next: from "the estimate is right" to "the scores have changed their meaning".
LEVELS = ((0.005, 0.999), (0.1, 0.999), (0.15, 0.98), (3.0, 0.998))
OWN_ERRORS = (0.02, 0.08, 0.25)
SLOPE_VARIANCES = (0.5, 0.1)  # of u and v before any label, where the level is not the first guess
FORGETTING = 0.97  # for each labelled window: the past counts as about 30 of them
KEPT_DOUBT = 0.2  # of the variance without labels, which knows when this window is a hard one
_FAMILIAR = 4.5  # standard deviations from the labelled windows, beyond which u and v say nothing
_SMALLEST_SCALE = 0.002  # squared; so that a class which the scores never show can still be learnt
_MODEL_WEIGHT = 0.2  # of the posteriors' own claim of a label's variance, beside what the labels show
POOLED = 1.0

_GUESSES = [(*level, own) for level, own in product(LEVELS, OWN_ERRORS)]
_LEVEL, _KEPT, _OWN_ERROR = np.array(_GUESSES).T
_LEVEL_VARIANCE, _OWN_VARIANCE = _LEVEL**2, _OWN_ERROR**2


class Corrected(NamedTuple):
    figures: Floats
    variance: Floats  # of each share


class Correction(Struct, frozen=True, gc=False):
    """The filters, after some labelled windows. *Terms* are level, u and v."""

    mean: Floats  # (classes, figures' rows, terms, guesses)
    covariance: Floats  # (classes, terms, terms, guesses)
    fit: Floats  # (classes, guesses): recent log likelihood
    weights: Floats  # (classes, guesses)
    shown_variance: Floats  # by class, a running sum of the sampling variance that the labels show
    claimed_variance: Floats  # and of what the posteriors claim
    moves: Floats  # by class, a running sum of (m - b)²
    recent_windows: float = 0.0  # the running sum of 1
    newest: int = 0  # window
    windows: int = 0
    labels: int = 0
    unknown: float = 0.0  # of the newest window

    @classmethod
    def before_any_label(cls, classes: int, window: int) -> Self:
        guesses = len(_GUESSES)
        covariance = np.zeros((classes, 3, 3, guesses))
        covariance[:, 0, 0] = _LEVEL_VARIANCE
        for term, variance in enumerate(SLOPE_VARIANCES, 1):
            covariance[:, term, term] = variance * (LEVELS[0][0] < _LEVEL)
        fit, nothing = np.zeros((classes, guesses)), np.zeros(classes)
        mean = np.zeros((classes, 2, 3, guesses))
        return cls(mean, covariance, fit, fit + 1 / guesses, nothing, nothing + 1e-12, nothing, 0.0, window)

    def correct(self, reading: Reading) -> Corrected:
        """A window that has no labels yet."""
        terms, scale = _terms(reading)
        trust, familiar = self._trust(reading, terms[:, 2])
        terms[:, 1:] *= trust
        ageing = _ageing(reading.window - self.newest)
        terms_then = terms[:, :, None] * ageing.kept
        errors = (self.mean * terms_then[:, None]).sum(axis=2)
        variance = ((self.covariance * terms_then[:, None]).sum(axis=2) * terms_then).sum(axis=1)
        variance += scale[:, None] * (ageing.wander + _OWN_VARIANCE)
        error, mixed = _averaged(errors, variance, self.weights)
        mixed += reading.spread / reading.records + max(KEPT_DOUBT, 1 - familiar) * reading.doubt
        return Corrected(reading.estimated + error, mixed + self.unknown**2 / 4)

    def learn(self, seen: Observation) -> tuple["Correction", Corrected]:
        """The filters after one more window, and that window's own figures in the light of the others."""
        reading = seen.reading
        terms, scale = _terms(reading)
        shown = FORGETTING * self.shown_variance + seen.squares[ABOVE] + seen.squares[BELOW]
        claimed = FORGETTING * self.claimed_variance + seen.variance
        noise = (seen.variance * _inflation(shown, claimed) + seen.unknown**2 / 4)[:, None]

        # A window that comes after newer ones is as far from them as if it came that much later.
        ageing, stale = _ageing(max(0, reading.window - self.newest)), _ageing(self.newest - reading.window)
        mean = self.mean * ageing.kept
        covariance = self.covariance * ageing.kept_of_pairs
        covariance[:, 0, 0] += ageing.wander
        errors = np.matmul(terms[:, None, None], mean)[:, :, 0]
        leverage = np.matmul(terms[:, None, None], covariance)[:, :, 0]
        variance = np.matmul(terms[:, None], leverage)[:, 0]
        variance += scale[:, None] * (_OWN_VARIANCE + 2 * stale.wander)
        variance += (reading.spread / reading.records + KEPT_DOUBT * reading.doubt)[:, None]

        precision = 1 / (variance + noise)
        surprises = (seen.figures - reading.estimated).T[:, :, None] - errors
        steps = surprises * precision[:, None]
        fit = FORGETTING * self.fit + (np.log(precision) - steps[:, SHARES] * surprises[:, SHARES]) / 2
        weights = _weights(fit)
        error, mixed = _averaged(errors + steps * variance[:, None], variance * noise * precision, weights)
        mean += steps[:, :, None] * leverage[:, None]
        covariance -= leverage[:, :, None] * (leverage * precision[:, None])[:, None]
        after = Correction(
            mean,
            covariance,
            fit,
            weights,
            shown,
            claimed,
            FORGETTING * self.moves + terms[:, 2] ** 2,
            FORGETTING * self.recent_windows + 1,
            max(self.newest, reading.window),
            self.windows + 1,
            self.labels + seen.labels,
            seen.unknown,
        )
        return after, Corrected(reading.estimated + error, mixed)

    def _trust(self, reading: Reading, move: Floats) -> tuple[float, float]:
        """How far u and v hold for this window, and how like the labelled ones it is; both 0 to 1.

        In a quiet spell the mean posterior wins only because the quantifier is noisy, and that lesson would
        blunt the next shift. So it counts only as far as the scores moved by more than chance, and it
        fades out for a window that moves much further.
        """
        shares = reading.claimed[SHARES]
        chance = np.maximum(shares - shares * shares - reading.spread, 0) / reading.records
        usual = self.moves / self.recent_windows + 1e-12
        familiar = min(1.0, max(0.0, _FAMILIAR - float((move * move / (usual + chance / 4)).max()) ** 0.5))
        by_chance = min(1.0, 2 * float(chance.sum() / usual.sum()))
        return familiar * (1 - by_chance**2), familiar


class _Ageing(NamedTuple):
    kept: Floats  # (terms, guesses)
    kept_of_pairs: Floats  # (terms, terms, guesses)
    wander: Floats  # by guess, the variance that the level gains


@lru_cache(256)
def _ageing(windows: int) -> _Ageing:
    kept = np.ones((3, len(_GUESSES)))
    kept[0] = _KEPT ** max(0, windows)
    return _Ageing(kept, kept[:, None] * kept, _LEVEL_VARIANCE * (1 - kept[0] ** 2))


def _terms(reading: Reading) -> tuple[Floats, Floats]:
    """(classes, terms): what level, u and v each multiply. And the square of the scale."""
    estimated, claimed = reading.estimated[SHARES], reading.claimed[SHARES]
    share = (estimated + claimed) / 2
    scale = share - share * share + _SMALLEST_SCALE
    return np.array([np.sqrt(scale), claimed - estimated, claimed - reading.expected]).T, scale


def _inflation(shown: Floats, claimed: Floats) -> Floats:
    """How much noisier labels are than the posteriors claim: half by the class, half by all classes.

    One window's own variance would not do. It is least just when the sample missed a rare class.
    """
    ratio = (shown / claimed + POOLED * shown.sum() / claimed.sum()) / (1 + POOLED)
    return (ratio + _MODEL_WEIGHT) / (1 + _MODEL_WEIGHT)


def _weights(fit: Floats) -> Floats:
    """A class goes by its own fit and by all classes', so that one can change while the rest do not."""
    evidence = (fit + fit.sum(axis=0) / len(fit)) / 2
    weights = np.exp(evidence - evidence.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _averaged(errors: Floats, variance: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Over the guesses: the error of the figures, and its variance, which counts their disagreement."""
    error = np.vecdot(errors, weights[:, None]).T
    apart = errors[:, SHARES] - error[SHARES][:, None]
    return error, np.vecdot(variance + apart * apart, weights)
