"""The part of a window's scores that no label shift explains, which is the one sign of drift.

Take f = sqrt(posterior) of each record, and let F[:, k] be its mean over the reference's rows of class
k. With s the unmixed statistic, f - F s has mean zero under every label shift. Each of its elements is
squared and divided by the variance that sampling gives it. The mean of these, less 1, is scaled to a
variance on the `Axes`. Roots, because drift bends the scores smoothly, and most near 0.
"""

from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import groups
from driftwatch.engine.estimate.cuts import Cuts


class Unexplained(NamedTuple):
    size: float  # 0 on average under label shift
    error: float  # its standard error then
    lasting_error: float  # the part of that which is the reference's, and is the same in every window


class Residual:
    def __init__(self, calibrated: Floats, unmixed: Floats, labels: Ints) -> None:
        by_class = [rows for _, rows in groups(labels)]
        residuals = np.sqrt(calibrated)
        self._profiles = np.column_stack([residuals[:, rows].mean(axis=1) for rows in by_class])
        residuals -= self._profiles.dot(unmixed)
        self._rows = np.bincount(labels)
        products = residuals.dot(residuals.T) + 1e-12 * len(labels) * np.eye(len(residuals))
        squares = np.column_stack([np.square(residuals[:, rows]).sum(axis=1) for rows in by_class])
        # One imagined row in each class, as wide as the widest class: a few alike prove little.
        imagined = (squares / self._rows).max(axis=1, keepdims=True) + 1e-12
        self._variances = (squares + imagined) / (self._rows - 1)  # (elements, classes)
        # The elements are correlated, so their mean square varies more than if they were not.
        correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        self._spread = float(np.sqrt(2 * np.mean(correlations**2)))

    def of(self, calibrated: Floats, cuts: Cuts, unmixed_mean: Floats, shares: Floats) -> Floats:
        """For each window, a row that is an `Unexplained`."""
        classes, sampling = len(calibrated), 1 / cuts.records
        residual = cuts.means(np.sqrt(calibrated)) - np.matvec(self._profiles, unmixed_mean)
        shares = shares + 1 / (cuts.records + classes)  # a class that reads as absent may have a record
        of_reference = shares / self._rows
        variances = np.matvec(self._variances, shares * (of_reference + sampling))
        lasting = np.vecdot(shares, of_reference, keepdims=True)
        unit = lasting + sampling
        excess = np.vecdot(residual, residual / variances, keepdims=True) / classes - 1
        return np.concatenate([excess * unit, self._spread * unit, self._spread * lasting], axis=1)
