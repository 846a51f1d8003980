"""The likelihood's maximum for many small samples at once.

For a sample of a hundred records, `solver` spends its time in starting numpy's calls. Here each call
serves every sample. The steps are the plainest of `solver`'s, with none of its safeguards, so a sample
that they do not bring to the optimum is left for it. No sample's result depends on the others.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.quantifiers.quadratic import RIDGE
from driftwatch.quantifiers.stopping import OPTIMALITY

_MOST_RECORDS, _MOST_CLASSES = 256, 16  # beyond these, `solver`'s cheaper steps are the faster
_EM_STEPS = 4
_NEWTON_STEPS = 10
_LEAST_SHARE = 1e-12  # so that no record's density is 0
_SAFE_RATIO = 0.2  # of a record's density, that a full step must leave
_DAMPED = 0.8


def solve_small_samples(samples: Sequence[Floats], start: Floats) -> dict[int, Floats]:
    """By its place in `samples`, the shares of each that was solved. A sample is (classes, records)."""
    classes = len(start)
    by_width: defaultdict[int, list[int]] = defaultdict(list)
    for at, sample in enumerate(samples):
        if classes <= _MOST_CLASSES and (records := sample.shape[1]) <= _MOST_RECORDS:
            by_width[max(16, 1 << (records - 1).bit_length())].append(at)
    solved: dict[int, Floats] = {}
    for width, places in by_width.items():
        # The padding is as likely under one class as under any other, so it moves no optimum.
        components = np.ones((len(places), classes, width))
        for padded, at in zip(components, places, strict=True):
            padded[:, : samples[at].shape[1]] = samples[at]
        with np.errstate(all="ignore"):
            solved |= _solve(components, start, places)
    return solved


def _solve(components: Floats, shares: Floats, samples: list[int]) -> dict[int, Floats]:
    places, width = np.array(samples), components.shape[2]
    solved: dict[int, Floats] = {}
    for _ in range(_EM_STEPS):
        shares = shares * np.matvec(components, (1 / width) / np.vecmat(shares, components))
    mixture = np.vecmat(shares, components)
    for _ in range(_NEWTON_STEPS):
        inverse = 1 / mixture
        gradient = np.matvec(components, inverse) / width
        # The padding halves the gradient's excess at most.
        if (is_solved := gradient.max(axis=1) < 1 + OPTIMALITY / 2).any():
            found = shares[is_solved]
            found[found < OPTIMALITY] = 0
            found /= found.sum(axis=1, keepdims=True)
            solved.update(zip(places[is_solved].tolist(), found, strict=True))
            if is_solved.all():
                break
            places, components, shares, inverse, gradient = (
                each[~is_solved] for each in (places, components, shares, inverse, gradient)
            )
        scaled = components * inverse[:, None]
        target = _newton_target(scaled @ scaled.mT / width, gradient, shares)
        is_safe = (np.vecmat(target, components) * inverse).min(axis=1, keepdims=True) > _SAFE_RATIO
        shares = np.where(is_safe, target, shares + _DAMPED * (target - shares))
        mixture = np.vecmat(shares, components)
    return solved


def _newton_target(hessian: Floats, gradient: Floats, shares: Floats) -> Floats:
    """Solved once for the classes that may be there, and again without those that came out negative."""
    identity = np.eye(shares.shape[1])
    hessian *= 1 + RIDGE * identity

    def among(is_free: Bools, rows: Ints | slice) -> Floats:
        system = np.where(is_free[:, None] & is_free[:, :, None], hessian[rows], identity)
        return np.linalg.solve(system, (gradient[rows] ** 2 * is_free)[..., None])[..., 0]

    target = among((shares > 2 * _LEAST_SHARE) | (gradient > 1), slice(None))
    while len(rows := np.flatnonzero((target < 0).any(axis=1))):
        target[rows] = among(target[rows] > 0, rows)
    target = np.maximum(target, _LEAST_SHARE)
    return target / target.sum(axis=1, keepdims=True)
