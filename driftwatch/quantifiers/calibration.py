"""Temperature and vector scaling. With z a record's log posteriors less their mean:

    calibrated = softmax(scale * z + bias)

Scale and bias minimise the log-loss on held-out rows, by Newton's method. TS and VS are from Guo et al.
(2017), "On calibration of modern neural networks"; BCTS and NBVS from Alexandari, Kundaje and Shrikumar
(2020), "Maximum likelihood with bias-corrected calibration is hard-to-beat at label shift adaptation".
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.blas import one_blas_thread

# kind -> (a scale for each class, a bias for each class)
_FORMS = {"ts": (False, False), "bcts": (False, True), "nbvs": (True, False), "vs": (True, True)}
# A pull toward no calibration. It is too weak to move a finite optimum, and it gives one to a
# perfectly separated reference.
_PENALTY = 1e-7
_MAX_STEPS = 200
_FEW_VALUES, _VALUES_IN_CACHE = 4000, 50_000
_NO_CEILING = np.array(np.inf, np.float32)
_SAFE_LOGIT = 150.0  # odds within this range can be squared and divided by one another
_LEAST_SINGLE, _SAFE_SINGLE_LOGIT, _MOST_SINGLE_LOGIT = 1e-36, 40.0, 80.0  # within the range of a float32
_NEGLIGIBLE_LOGIT = -20.0  # odds of 2e-9, beside those of the top class


@dataclass(frozen=True, eq=False)
class Calibration:
    kind: str
    scale: Floats  # (K,); the inverse temperature
    bias: Floats  # (K,)
    floor: float  # posteriors are raised to this before the logarithm

    def apply(self, posteriors: Floats) -> Floats:
        """Calibrate posteriors of shape (n, K). The result is class-major: (K, n)."""
        odds = self._in_double.odds(posteriors)
        odds /= odds.sum(axis=0)
        return odds

    def odds(self, posteriors: Floats) -> Floats:
        """As `apply`, but to about six digits, and each record is left with a positive factor of its own."""
        if posteriors.size <= 2 * _VALUES_IN_CACHE:
            return self._quickest.odds(posteriors).astype(np.float64, "C", copy=False)
        odds, size = np.empty(posteriors.shape[::-1]), 1 + _VALUES_IN_CACHE // posteriors.shape[1]
        for first in range(0, len(posteriors), size):
            odds[:, first : first + size] = self._quickest.odds(posteriors[first : first + size])
        return odds

    @cached_property
    def _in_double(self) -> _Softmax:
        reach = np.abs(self.scale).max() * -np.log(self.floor) + np.abs(self.bias).max()
        return self._softmax(np.float64, self.floor, bool(reach > _SAFE_LOGIT))

    @cached_property
    def _quickest(self) -> _Softmax | _Ratio:
        """Without AVX-512, logarithms and powers take a third of the time in single precision."""
        # Under one scale: a record's top class has a posterior of at least 1 / K, so no lower a logit.
        lowest_top = -self.scale[0] * np.log(len(self.scale)) - np.ptp(self.bias)
        scale_each, floor = _FORMS[self.kind][0], max(self.floor, _LEAST_SINGLE)
        is_floor_felt = scale_each or self.scale[0] * np.log(floor) > lowest_top + _NEGLIGIBLE_LOGIT
        if floor > self.floor and is_floor_felt:
            return self._in_double
        if len(self.scale) == 2:
            scale, bias = self.scale.mean(), self.bias[1] - self.bias[0]
            may_overflow = bool(abs(scale * np.log(floor)) + abs(bias) > _MOST_SINGLE_LOGIT)
            return _Ratio(
                np.array(floor, np.float32),
                np.array(scale, np.float32),
                np.array(bias, np.float32),
                may_overflow,
            )
        may_overflow = scale_each or np.abs(self.bias).max() - lowest_top > _SAFE_SINGLE_LOGIT
        return self._softmax(np.float32, floor, may_overflow)

    def _softmax(self, dtype: type[np.floating], floor: float, may_overflow: bool) -> _Softmax:
        scale = self.scale[:, None] if _FORMS[self.kind][0] else self.scale[0]
        return _Softmax(
            np.array(floor, dtype), np.array(scale, dtype), self.bias[:, None].astype(dtype), may_overflow
        )


@dataclass(frozen=True, eq=False)
class _Scaling:
    """A calibration's numbers, as arrays of the type to compute in."""

    floor: Floats
    scale: Floats  # one number, or a column
    bias: Floats
    may_overflow: bool

    def floored(self, posteriors: Floats) -> Floats:
        """A copy, as (K, n) but in the order that they came in."""
        values = posteriors.T.astype(self.floor.dtype)
        if values.size > _FEW_VALUES:  # twice as fast, but slow to start
            return values.clip(self.floor, _NO_CEILING, values)
        return np.maximum(values, self.floor, out=values)


class _Softmax(_Scaling):
    def odds(self, posteriors: Floats) -> Floats:
        logits = self.floored(posteriors)
        # Short rows are slow to reduce. Otherwise they may stay, since widening them turns them for free.
        if self.scale.ndim or self.may_overflow or logits.itemsize == 8:
            logits = np.ascontiguousarray(logits)
        np.log(logits, out=logits)
        if self.scale.ndim:  # under a single scale, the centre cancels
            logits -= logits.sum(axis=0) / len(logits)
        logits *= self.scale
        logits += self.bias if logits.flags.c_contiguous else self._bias_by_record[:, : len(posteriors)]
        if self.may_overflow:
            logits -= logits.max(axis=0)
        return np.exp(logits, out=logits)

    @cached_property
    def _bias_by_record(self) -> Floats:
        """Laid out as a block of records is, which adds several times as fast as one row for all."""
        return np.tile(self.bias.T, (1 + 2 * _VALUES_IN_CACHE // len(self.bias), 1)).T


class _Ratio(_Scaling):
    """The second of two classes' odds against the first, which takes half the logarithms and powers."""

    def odds(self, posteriors: Floats) -> Floats:
        scores = self.floored(posteriors)
        logits = scores[1] / scores[0]
        np.log(logits, out=logits)
        logits *= self.scale
        logits += self.bias
        if self.may_overflow:
            logits.clip(-_MOST_SINGLE_LOGIT, _MOST_SINGLE_LOGIT, out=logits)
        odds = np.empty(scores.shape)
        odds[0], odds[1] = 1.0, np.exp(logits, out=logits)
        return odds


def fit_calibration(kind: str, posteriors: Floats, labels: Ints) -> Calibration:
    """Fit ``ts``, ``bcts``, ``nbvs`` or ``vs`` to held-out posteriors (m, K) by log-loss."""
    if kind not in _FORMS:
        raise ValueError(f"the calibration must be one of {', '.join(_FORMS)}, not {kind!r}")
    floor = _floor(posteriors)
    logits = np.log(np.maximum(posteriors.T, floor, dtype=np.float64, order="C"))
    logits -= logits.mean(axis=0)
    spread = float(logits.std())
    if not np.ptp(logits, axis=1).max() > 1e-12:
        raise ValueError("cannot calibrate: the scores do not tell the classes apart")
    logits /= spread  # so that the penalty means the same for timid and for overconfident models
    if (logits[labels, np.arange(len(labels))] - logits.mean(axis=1)[labels]).mean() <= 0:
        raise ValueError(
            "cannot calibrate: a higher score does not make a class more likely. "
            "Check that the columns match the labels"
        )
    with one_blas_thread:
        scale, bias = np.split(_minimise(_LogLoss(kind, logits, labels, spread)), 2)
    if scale.max() <= 0:
        raise ValueError(f"cannot calibrate: {kind} finds no positive temperature")
    return Calibration(kind, scale / spread, bias, floor)


def _floor(posteriors: Floats) -> float:
    """Where a model rounds to zero, a zero means just under the least value that it does give."""
    least = float(posteriors.min(where=posteriors > 0, initial=1.0))
    return max(min(least / 2, 1e-3 if posteriors.min() <= 0 else 1e-12), 1e-300)


class _LogLoss:
    """The penalised loss, as a function of the K scales followed by the K biases."""

    def __init__(self, kind: str, logits: Floats, labels: Ints, uncalibrated_scale: float) -> None:
        n_classes, n_rows = logits.shape
        self.scale_each, self.bias_each = _FORMS[kind]
        each = np.eye(n_classes)
        # The directions in which this kind of calibration may move.
        self.directions = block_diag(
            each if self.scale_each else np.ones((n_classes, 1)), each if self.bias_each else each[:, :0]
        )
        self.logits = logits
        self.uncalibrated = np.repeat([uncalibrated_scale, 0.0], n_classes)
        self.penalty = _PENALTY / n_classes
        own_logits = logits[labels, np.arange(n_rows)]
        sums = [np.bincount(labels, own_logits, n_classes), np.bincount(labels, minlength=n_classes)]
        self.observed = np.concatenate(sums) / n_rows

    def evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        """The loss and the calibrated posteriors."""
        scale, bias = np.split(parameters[:, None], 2)
        odds = self.logits * scale
        odds += bias
        largest = odds.max(axis=0)
        odds -= largest
        totals = np.exp(odds, out=odds).sum(axis=0)
        odds /= totals
        moved = parameters - self.uncalibrated
        loss = (np.log(totals) + largest).mean() - parameters @ self.observed
        return loss + self.penalty * (moved @ moved) / 2, odds

    def newton_step(self, parameters: Floats, calibrated: Floats) -> tuple[Floats, float]:
        """The step, and twice the fall in loss that it promises."""
        n_classes, n_rows = calibrated.shape
        weighted = calibrated * self.logits
        first, shares = weighted.mean(axis=1), calibrated.mean(axis=1)
        second = np.einsum("ki,ki->k", weighted, self.logits) / n_rows
        gradient = np.concatenate([first, shares]) - self.observed
        gradient = self.directions.T @ (gradient + self.penalty * (parameters - self.uncalibrated))
        within = np.block([[np.diag(second), np.diag(first)], [np.diag(first), np.diag(shares)]])
        within += self.penalty * np.eye(2 * n_classes)
        means = weighted if self.scale_each else weighted.sum(axis=0, keepdims=True)
        if self.bias_each:
            means = np.concatenate([means, calibrated])
        hessian = self.directions.T @ within @ self.directions - means @ means.T / n_rows
        step = np.linalg.solve(hessian, -gradient)
        return self.directions @ step, -gradient @ step


def _minimise(problem: _LogLoss) -> Floats:
    # Saturated posteriors have no curvature for Newton to use, so an overconfident model starts cooled.
    parameters = np.minimum(problem.uncalibrated, 3.0)
    loss, calibrated = problem.evaluate(parameters)
    for _ in range(_MAX_STEPS):
        step, promised = problem.newton_step(parameters, calibrated)
        if abs(promised) < 1e-10:
            return parameters + step
        length = min(1.0, max(10.0, np.abs(parameters).max()) / np.abs(step).max())
        for _ in range(40):
            new_loss, calibrated = problem.evaluate(parameters + length * step)
            if new_loss <= loss - 1e-4 * length * promised:
                break
            length /= 2
        else:
            break
        parameters, loss = parameters + length * step, new_loss
    raise ValueError("cannot calibrate: the fit did not converge")
