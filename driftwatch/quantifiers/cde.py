"""CDE-Iterate: count above a threshold, and move the threshold to suit the count.

With t the reference's positive share, repeat until s stands still:

    s = share of scores above c / (c + 1),    c = t (1 - s) / ((1 - t) s)

Xue and Weiss (2009), "Quantification and semi-supervised classification methods for handling changes in
class distribution". Tasche (2017) shows that it is not consistent.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.fitted import label_shares, warn_unconverged
from driftwatch.quantifiers.one_vs_rest import combine, positive_classes, positive_scores
from driftwatch.quantifiers.options import CDEOptions

_LEAST_SHARE = 1e-12  # keeps the threshold inside (0, 1), so that a certain score always counts


@dataclass(frozen=True, eq=False)
class FittedCDE:
    priors: tuple[float, ...]  # of each problem's positive class
    options: CDEOptions

    def estimate(self, posteriors: Floats, start: Floats | None = None) -> Floats:
        """``start`` is not used: CDE has many fixed points, so a warm start would change its answer."""
        scores = positive_scores(posteriors)
        threads = self.options.n_jobs or 1
        if threads < 0:
            threads += (os.cpu_count() or 1) + 1
        if threads > 1 and len(scores) > 1:
            with ThreadPoolExecutor(threads) as pool:
                shares = list(pool.map(self._positive_share, scores, self.priors))
        else:
            shares = list(map(self._positive_share, scores, self.priors, strict=False))
        return combine(np.array(shares), posteriors)

    def _positive_share(self, scores: Floats, prior: float) -> float:
        false_positive_cost, previous = self.options.init_cfp, -np.inf
        for _ in range(self.options.max_iter):
            threshold = false_positive_cost / (false_positive_cost + 1)
            share = int(np.count_nonzero(scores > threshold)) / len(scores)
            if abs(share - previous) < self.options.tol:
                return share
            false_positive_cost = (
                prior / (1 - prior) * (max(1 - share, _LEAST_SHARE) / max(share, _LEAST_SHARE))
            )
            previous = share
        warn_unconverged("CDE", self.options.max_iter)
        return share


def fit_cde(posteriors: Floats, labels: Ints, options: CDEOptions) -> FittedCDE:
    prior = label_shares(labels, posteriors.shape[1])
    return FittedCDE(tuple(float(prior[k]) for k in positive_classes(len(prior))), options)
