"""Linear regression that takes in a group of columns only if the data call for it.

Each group's coefficients have a normal prior of one unknown variance. Groups join one at a time, each
with the variance that raises the marginal likelihood most, which is also how far it is shrunk toward 0
(Tipping and Faul, 2003). Column 0 is the level, which is always in.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyevd

from driftwatch.arrays import Floats, Ints

_SIGNAL_TO_NOISE = 10.0 ** np.arange(-1, 7, 0.25)[:, None]  # the prior variances to try


class Regression(NamedTuple):
    groups: list[str]
    columns: Ints
    coefficients: Floats  # of those columns
    covariance: Floats


def regress(gram: Floats, moments: Floats, groups: Mapping[str, slice], least_gain: float) -> Regression:
    """`gram` is XᵀWX and `moments` XᵀWy, for weights W that are the inverse of the noise's covariance."""
    prior = np.zeros(len(gram))
    prior[0] = 1e9 / gram[0, 0]
    taken: list[str] = []
    while True:
        columns = np.flatnonzero(prior)
        covariance = np.linalg.inv(gram[np.ix_(columns, columns)] + np.diag(1 / prior[columns]))
        coefficients = covariance @ moments[columns]
        gram_left = gram - gram[:, columns] @ covariance @ gram[columns]
        moments_left = moments - gram[:, columns] @ coefficients
        offers = [
            (*_best_prior(gram_left[group, group], moments_left[group]), name)
            for name, group in groups.items()
            if name not in taken
        ]
        gain, variance, name = max(offers, default=(0.0, 0.0, ""))
        if gain <= least_gain:
            return Regression(taken, columns, coefficients, covariance)
        taken.append(name)
        prior[groups[name]] = variance


def _best_prior(gram: Floats, moments: Floats) -> tuple[float, float]:
    """The gain in log likelihood, and the variance that gives it."""
    information, directions, _ = dsyevd(gram, lower=True)  # as `eigh`, which takes longer to start
    if information[-1] < 1e-6:  # the columns add nothing to those that are in
        return 0.0, 0.0
    variances = _SIGNAL_TO_NOISE / information[-1]
    signal = variances * np.maximum(information, 0)
    gains = (variances * (moments @ directions) ** 2 / (1 + signal) - np.log1p(signal)).sum(axis=1) / 2
    return gains.item(best := gains.argmax()), variances.item(best)
