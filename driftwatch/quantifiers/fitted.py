"""What every fitted method offers, and the summaries of a reference that they share."""

import warnings
from typing import Protocol

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.probabilities import ones
from driftwatch.quantifiers.blas import one_blas_thread

LARGE = 4_000_000  # values in a reference or a sample, past which a second copy of it is too much to hold
_MANY_VALUES = 200_000  # BLAS starts no threads to add fewer
_ROWS_JOINED = 32


class Fitted(Protocol):
    """A method fitted to a reference. It never changes, so threads may share it."""

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        """The class shares behind valid posteriors of shape (n, K). ``start`` is an earlier estimate."""
        ...


class ConvergenceWarning(UserWarning):
    """An iteration ran out of steps before it reached its answer."""


def warn_unconverged(method: str, iterations: int) -> None:
    message = f"{method} did not converge in {iterations} iterations, so its estimate may be off"
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def label_shares(labels: Ints, n_classes: int) -> Floats:
    return np.bincount(labels, minlength=n_classes) / len(labels)


def top_class_shares(posteriors: Floats) -> Floats:
    return label_shares(posteriors.argmax(axis=1), posteriors.shape[1])


def class_totals(posteriors: Floats) -> Floats:
    """The sum of the rows. Of many, BLAS adds a few long ones twice as fast as many short ones."""
    rows, classes = posteriors.shape
    if posteriors.size < _MANY_VALUES:
        return ones(rows).dot(posteriors)
    whole = rows - rows % _ROWS_JOINED if posteriors.flags.c_contiguous else 0
    with one_blas_thread:
        joined = ones(whole // _ROWS_JOINED).dot(posteriors[:whole].reshape(-1, _ROWS_JOINED * classes))
        return joined.reshape(-1, classes).sum(axis=0) + ones(rows - whole).dot(posteriors[whole:])


def mean_posterior(posteriors: Floats) -> Floats:
    totals = class_totals(posteriors)
    return totals / sum(totals.tolist())


def class_means(values: Floats, labels: Ints, n_classes: int) -> Floats:
    """For values of shape (m, J), the (J, K) matrix whose column k is the mean row of class k."""
    sums = np.array([np.bincount(labels, column, n_classes) for column in values.T])
    return sums / np.bincount(labels, minlength=n_classes)
