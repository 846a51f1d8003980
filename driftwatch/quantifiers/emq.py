"""EMQ: the shares under which a window's posteriors are most likely.

With p_ik record i's calibrated posterior of class k, and t the reference's shares:

    shares = argmax over the simplex of  sum_i log sum_k s_k p_ik / t_k

Saerens, Latinne and Decaestecker (2002), "Adjusting the outputs of a classifier to new a priori
probabilities". The calibration is that of Alexandari, Kundaje and Shrikumar (2020).
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.calibration import Calibration, fit_calibration
from driftwatch.quantifiers.fitted import class_totals, label_shares
from driftwatch.quantifiers.options import EMQOptions
from driftwatch.quantifiers.small_samples import solve_small_samples
from driftwatch.quantifiers.solver import (
    expectation_maximisation,
    inverse_hessian,
    maximise_likelihood,
    warm_start,
)
from driftwatch.quantifiers.stopping import MAE, Solution, Stopping
from driftwatch.quantifiers.two_classes import maximise_on_a_line, roots_of

# How often `auto` calibrates a model that is calibrated already. That costs little, so it need not be rare.
_NEEDLESS_CALIBRATION = 0.02
_LEAST_POSTERIOR = 1e-6  # so that one sure mistake does not drown the test in its own variance
_VALUES_FOR_A_HESSIAN = 1_000_000
_USUAL_STOPPING = Stopping()


def _largest_difference(first: Floats, second: Floats) -> float:
    return float(np.abs(first - second).max())


_CRITERIA = {"mae": MAE, "max": _largest_difference}


@dataclass(frozen=True, eq=False)
class FittedEMQ:
    prior: Floats
    calibration: Calibration | None
    solver: str
    stop: Stopping
    inverse: Floats | None = None  # of the reference's Hessian at the prior

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        return self.solve(self.likelihoods(posteriors), start).shares

    def estimate_each(self, calibrated: Floats, samples: list[slice], start: Floats | None) -> list[Floats]:
        """As `estimate` on each sample in turn, from class-major posteriors that are calibrated already."""
        likelihoods = calibrated * self._inverse_prior
        is_usual = self.solver == "newton" and self.stop == _USUAL_STOPPING
        solved = (
            solve_small_samples([likelihoods[:, each] for each in samples], self.prior) if is_usual else {}
        )
        is_line = self.solver == "newton" and len(self.prior) == 2 and len(solved) < len(samples)
        roots, shares = roots_of(likelihoods) if is_line else None, []
        for at, each in enumerate(samples):
            if at in solved:
                start = solved[at]
            elif roots is None:
                start = self.solve(np.ascontiguousarray(likelihoods[:, each]), start).shares
            else:
                share = warm_start(None if start is None else start.item(1), self.prior.item(1))
                start = maximise_on_a_line(roots[each], share, self.stop).checked("EMQ").shares
            shares.append(start)
        return shares

    def likelihoods(self, posteriors: Floats) -> Floats:
        """How likely each record is under each class, (K, n), up to a factor per record."""
        if self._calibration_over_prior is None:
            return np.multiply(posteriors.T, self._inverse_prior, order="C")
        return self._calibration_over_prior.odds(posteriors)

    @cached_property
    def _inverse_prior(self) -> Floats:
        return 1 / self.prior[:, None]

    @cached_property
    def _calibration_over_prior(self) -> Calibration | None:
        return self.calibration and replace(self.calibration, bias=self.calibration.bias - np.log(self.prior))

    def solve(self, likelihoods: Floats, start: Floats | None = None) -> Solution:
        shares = warm_start(start, self.prior)
        if self.solver == "em":
            return expectation_maximisation(likelihoods, shares, self.stop).checked("EMQ")
        inverse = self.inverse if start is None else None
        return maximise_likelihood(likelihoods, shares, self.stop, inverse).checked("EMQ")


def _is_calibrated(posteriors: Floats, labels: Ints) -> bool:
    """Whether, but for chance, BCTS would change nothing: a score test of each of its parameters.

    The biases stay 0 if each class's posteriors add up to its number of rows. The temperature stays 1 if
    the true class's log posterior is on average what the posteriors expect it to be.
    """
    n_classes, rows = posteriors.shape[1], np.arange(len(labels))
    counts, claimed = np.bincount(labels, minlength=n_classes), class_totals(posteriors)
    own = np.bincount(labels, posteriors[rows, labels], n_classes)
    variance = counts - 2 * own + np.einsum("ik,ik->k", posteriors, posteriors)  # the sum of (y - p)^2
    logs = np.log(np.maximum(posteriors, _LEAST_POSTERIOR))
    surprise = logs[rows, labels] - np.einsum("ik,ik->i", posteriors, logs)
    gaps, variances = np.append(counts - claimed, surprise.sum()), np.append(variance, surprise.dot(surprise))
    allowed = NormalDist().inv_cdf(1 - _NEEDLESS_CALIBRATION / (2 * len(gaps)))
    return bool((gaps**2 <= allowed**2 * variances + 1e-9).all())


def fit_emq(posteriors: Floats, labels: Ints, options: EMQOptions) -> FittedEMQ:
    calibration, kind = None, options.calib_function
    if kind == "auto":
        kind = None if _is_calibrated(posteriors, labels) else "bcts"
    if kind is not None:
        try:
            calibration = fit_calibration(kind, posteriors, labels)
        except ValueError as error:
            if options.on_calib_error == "raise":
                raise
            warnings.warn(f"EMQ falls back to uncalibrated posteriors: {error}", stacklevel=2)
    stop = Stopping(options.tol, options.max_iter, _CRITERIA[options.criteria])
    fitted = FittedEMQ(label_shares(labels, posteriors.shape[1]), calibration, options.solver, stop)
    if options.solver == "em":
        return fitted
    some = posteriors[:: 1 + posteriors.size // _VALUES_FOR_A_HESSIAN]
    return replace(fitted, inverse=inverse_hessian(fitted.likelihoods(some), fitted.prior))
