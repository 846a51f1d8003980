"""Choose a kernel's bandwidth by the error it gives on held-out parts of the reference.

    bandwidth = argmin over the candidates of  mean |estimate - true shares|

The windows' shares come from Dirichlet(1): the artificial-prevalence protocol of Forman (2005).
"""

from collections.abc import Callable, Sequence

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.fitted import Fitted

CANDIDATES = (0.1, 0.07, 0.14, 0.04, 0.2, 0.02, 0.3)  # a tie goes to the earlier one
_ROWS_PER_HALF = 2500  # so that the search takes no longer on a large reference
_SPLITS, _WINDOWS_PER_HALF, _WINDOW = 2, 8, 1000


def pick_bandwidth(
    fit: Callable[[Floats, Ints, float], Fitted], posteriors: Floats, labels: Ints, seed: int
) -> float:
    """Fit on one half of each class and estimate shifted windows drawn from the other, both ways."""
    by_class = [np.flatnonzero(labels == label) for label in range(posteriors.shape[1])]
    if min(map(len, by_class)) < 2:
        raise ValueError("bandwidth='auto' needs at least two reference rows of each class")
    rng = np.random.default_rng(seed)
    most = 2 * max(1, _ROWS_PER_HALF // len(by_class))
    errors = np.zeros(len(CANDIDATES))
    for _ in range(_SPLITS):
        shuffled = [rng.permutation(rows)[:most] for rows in by_class]
        halves = [[rows[parity::2] for rows in shuffled] for parity in (0, 1)]
        for seen, held_out in (halves, halves[::-1]):
            rows = np.concatenate(seen)
            windows = [_shifted_window(held_out, rng) for _ in range(_WINDOWS_PER_HALF)]
            for index, bandwidth in enumerate(CANDIDATES):
                fitted = fit(posteriors[rows], labels[rows], bandwidth)
                for window, shares in windows:
                    errors[index] += np.abs(fitted.estimate(posteriors[window]) - shares).mean()
    return CANDIDATES[errors.round(6).argmin()]


def _shifted_window(by_class: Sequence[Ints], rng: np.random.Generator) -> tuple[Ints, Floats]:
    counts = rng.multinomial(_WINDOW, rng.dirichlet(np.ones(len(by_class))))
    rows = [rng.choice(rows, count) for rows, count in zip(by_class, counts, strict=True)]
    return np.concatenate(rows), counts / _WINDOW
