"""What every fitted method offers, and the summaries of a reference that they share."""

import warnings
from typing import Protocol

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.probabilities import ones

LARGE = 4_000_000  # values in a reference or a sample, past which a second copy of it is too much to hold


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


def mean_posterior(posteriors: Floats) -> Floats:
    totals = ones(len(posteriors)).dot(posteriors)
    return totals / sum(totals.tolist())


def class_means(values: Floats, labels: Ints, n_classes: int) -> Floats:
    """For values of shape (m, J), the (J, K) matrix whose column k is the mean row of class k."""
    sums = np.array([np.bincount(labels, column, n_classes) for column in values.T])
    return sums / np.bincount(labels, minlength=n_classes)
