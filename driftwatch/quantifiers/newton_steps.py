"""The two kinds of step that `solver` takes, each with its own knowledge of when it is the last.

Both solve ``g ** -power == 1`` rather than ``g == 1``. That equation is nearly linear in the shares, so a
share that is far too small recovers in one step instead of doubling for many.

A step's `weights` give the Hessian, H = sum_i weights_i c_i c_i', and then H @ shares == g. So
``H[k, k] * shares[k]`` is class k's purity: how much of its own points' density is its own.
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.quantifiers.components import CompactComponents, Components
from driftwatch.quantifiers.quadratic import Quadratic
from driftwatch.quantifiers.stopping import LAST_ERROR, is_last_newton_step

LEAST_KEPT = 0.02  # of a share, by a step that would take it to zero

_FEW_CLASSES, _MANY_CLASSES = 4, 16
# Diagonal steps are taken up to this iteration, and then at most while each cuts the gap to this part of it.
_DIAGONAL_STEPS, _DIAGONAL_STEPS_OF_FEW = (4, 0.6), (2, 0.1)  # among few, a full step costs little more
_WORTH_A_FULL_STEP = 5  # diagonal ones
_SETTLED = 0.03  # a step raises a share by about the gap, so within this one the diagonal hardly changes
_VERY_NEAR = 5e-5  # the gap from which a diagonal step may be the last
# Diagonal steps overshoot where groups of classes are alike, which takes a low mean purity.
_IMPURE, _OVERSHOOT, _DAMPING = 0.6, 0.5, 0.25
_BOLD_STEPS = 8
_STILL_GOOD = 0.3  # among many classes a Hessian is dear, and serves while it cuts the gap to this part
# These are arrays because numpy converts a float anew on each use, which shows in small windows.
_LEAST_KEPT, _LIKELY_ZERO, _TINY, _ONE = map(np.array, (LEAST_KEPT, 1e-5, 1e-300, 1.0))
_HALF, _LEAST_MARGIN, _FIRST_KEPT = map(np.array, (0.5, 0.03, 0.2))


def first_target(by_em: Floats, gradient: Floats, inverse: Floats | None) -> Floats:
    """EM's, or where a Hessian from another sample leads. That is too rough to rule a class out."""
    return by_em if inverse is None else np.maximum(inverse.dot(gradient), by_em * _FIRST_KEPT)


class DiagonalSteps:
    """Cheap steps, which see only the Hessian's diagonal."""

    def __init__(self, components: Components | CompactComponents, classes: int) -> None:
        self._components = components
        self._opening, self._worthwhile = (
            _DIAGONAL_STEPS_OF_FEW if classes <= _FEW_CLASSES else _DIAGONAL_STEPS
        )
        self._gap_at_bends = np.inf
        self._may_overshoot = classes > _MANY_CLASSES
        self._before: tuple[Floats, Floats] | None = None  # shares and gradient

    def pay(self, iteration: int, gap: float, progress: float) -> bool:
        """Whether they would soon finish, if each left as much of the gap as the last did: `progress`."""
        if iteration <= self._opening:
            return True
        return progress < self._worthwhile and gap * progress**_WORTH_A_FULL_STEP < _VERY_NEAR / 2

    def target(
        self, shares: Floats, gradient: Floats, bold: Floats, slopes: Floats, mixture: Floats, gap: float
    ) -> Floats:
        """`bold` is ``g ** (1 + power)``."""
        if max(gap, self._gap_at_bends) > _SETTLED:
            self._gap_at_bends = gap
            self._bends = self._components.sums_of_squares(slopes / mixture) + _TINY
        bends = self._bends
        if self._may_overshoot and self._overshot(shares, gradient):  # then lean towards EM, which cannot
            bends = bends + _DAMPING * bold / (shares + _TINY)
        return np.maximum((bold - gradient) / bends + shares, shares * _LEAST_KEPT)

    def _overshot(self, shares: Floats, gradient: Floats) -> bool:
        """Whether the last step ended on a slope back that is much of the slope that it began on."""
        before, self._before = self._before, (shares, gradient)
        if before is None:
            self._may_overshoot = self._bends.dot(shares * shares) < _IMPURE
            return False
        step = shares - before[0]
        return bool(gradient.dot(step) < -_OVERSHOOT * before[1].dot(step))

    def is_last(self, shares: Floats, target: Floats, gap: float) -> bool:
        """A class's error is within its step over its purity's margin above a half (Gershgorin).

        One with no margin may be mistaken for another, so that its steps crawl. It must stand still.
        """
        if gap > _VERY_NEAR:
            return False
        errors = abs(target - shares) / np.maximum(self._bends * shares - _HALF, _LEAST_MARGIN)
        return errors.item(errors.argmax()) < 5 * LAST_ERROR  # before the step, which leaves a small part


class FullSteps:
    """Newton's steps, which keep every share at zero or above."""

    def __init__(self, components: Components | CompactComponents, power: int, points: int) -> None:
        self._components, self._power, self._points = components, power, points
        self._taken, self._is_solved = 0, False

    def target(
        self, shares: Floats, gradient: Floats, bold: Floats, weights: Floats, progress: float
    ) -> Floats:
        self._taken += 1
        # Only the textbook step is sure to gain, so it takes over if the bolder one has not finished.
        linear = bold if self._taken <= _BOLD_STEPS else gradient + self._power * (gradient - 1)
        if 1 < self._taken <= _BOLD_STEPS and len(shares) > _MANY_CLASSES and progress < _STILL_GOOD:
            # The two terms cancel where the Hessian is new.
            target, self._is_solved = self._model.minimise(
                linear + self._model.hessian.dot(shares) - gradient
            )
        else:
            self._model: Quadratic = Quadratic(self._components.sums_of_products(weights))
            self._anchor = shares
            support = (shares > _LIKELY_ZERO) | (gradient > _ONE)
            target, self._is_solved = self._model.minimise(linear, support)
        return target if self._is_solved else shares * gradient**self._power

    def is_last(self, shares: Floats, target: Floats, gap: float) -> bool:
        step = since = target - shares
        if self._anchor is not shares:
            step, since = abs(step), 2 * abs(target - self._anchor)
        error = float(step.dot(since / (shares + _TINY)))
        return self._is_solved and is_last_newton_step(gap, error, self._points)
