"""The baselines (MLPE, CC, PCC), and counts adjusted for the classifier's errors (ACC, PACC).

With c the window's share of each top class (CC) or its mean posterior (PCC), and column k of R the same
over the reference's rows of class k:

    shares = argmin over the simplex of |R s - c|

ACC is from Forman (2005), "Counting positives accurately despite inaccurate classification", and PACC
from Bella et al. (2010), "Quantification via probability estimators".
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.fitted import class_means, label_shares, mean_posterior, top_class_shares
from driftwatch.quantifiers.options import MethodOptions
from driftwatch.quantifiers.quadratic import simplex_least_squares
from driftwatch.quantifiers.validation import equal_columns


@dataclass(frozen=True, eq=False)
class FittedMLPE:
    prior: Floats

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        return self.prior.copy()


@dataclass(frozen=True, eq=False)
class FittedCount:
    count: Callable[[Floats], Floats]

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        return self.count(posteriors)


@dataclass(frozen=True, eq=False)
class FittedAdjustedCount:
    count: Callable[[Floats], Floats]
    rates: Floats  # column k is what `count` gives on records of class k
    inverse: Floats | None  # None where the rates are singular

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        counted = self.count(posteriors)
        if self.inverse is None:
            return simplex_least_squares(self.rates, counted).weights
        shares = self.inverse.dot(counted)
        if shares.min() >= 0:
            return shares / shares.sum()
        return simplex_least_squares(self.rates, counted, shares > 0).weights


def _adjusted(count: Callable[[Floats], Floats], rates: Floats) -> FittedAdjustedCount:
    try:
        inverse = np.linalg.inv(rates)
    except np.linalg.LinAlgError:
        return FittedAdjustedCount(count, rates, None)
    return FittedAdjustedCount(count, rates, inverse if np.abs(inverse).max() < 1e8 else None)


def fit_mlpe(posteriors: Floats, labels: Ints, options: MethodOptions) -> FittedMLPE:
    return FittedMLPE(label_shares(labels, posteriors.shape[1]))


def fit_cc(posteriors: Floats, labels: Ints, options: MethodOptions) -> FittedCount:
    return FittedCount(top_class_shares)


def fit_pcc(posteriors: Floats, labels: Ints, options: MethodOptions) -> FittedCount:
    return FittedCount(mean_posterior)


def fit_acc(posteriors: Floats, labels: Ints, options: MethodOptions) -> FittedAdjustedCount:
    n_classes = posteriors.shape[1]
    cells = posteriors.argmax(axis=1) * n_classes + labels
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    rates = confusion / confusion.sum(axis=0)
    if pair := equal_columns(rates):
        raise ValueError(
            f"the top class does not tell the classes in columns {pair[0]} and {pair[1]} apart. "
            "PACC and EMQ use the whole score"
        )
    return _adjusted(top_class_shares, rates)


def fit_pacc(posteriors: Floats, labels: Ints, options: MethodOptions) -> FittedAdjustedCount:
    return _adjusted(mean_posterior, class_means(posteriors, labels, posteriors.shape[1]))
