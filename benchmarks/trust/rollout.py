"""A canary, a switch and a rollback between two versions that are calibrated differently.

The second version is a real model's scores as if it had been trained on even shares and made timid. Each
version has a reference of its own draw, so their sampling errors differ too.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.pools import Pool, draw_window, load_pool, names_near
from benchmarks.tables import print_header, print_row
from benchmarks.trust.cycle import fraud_pool
from benchmarks.trust.setup import REFERENCE_ROWS, Study
from driftwatch import Monitor
from driftwatch.arrays import Floats
from driftwatch.engine.report import Report

WINDOW = 1000
ROLLOUT = [0.0] * 20 + [0.1] * 20 + [0.5] * 20 + [1.0] * 20 + [0.0] * 20  # the second version's part
_PATIENCE = 64  # windows


def as_second_version(posteriors: Floats, shares: Floats) -> Floats:
    scores = (posteriors / shares) ** 0.7
    return scores / scores.sum(axis=1, keepdims=True)


class Deployment:
    def __init__(self, pool: Pool, seed: list[int], *, by_version: bool) -> None:
        self._pool, self._rng, self._by_version = pool, np.random.default_rng(seed), by_version
        first, second = (draw_window(pool, pool.shares, REFERENCE_ROWS, self._rng) for _ in range(2))
        if by_version:
            scores = np.vstack([first.posteriors, as_second_version(second.posteriors, pool.shares)])
            labels, versions = np.append(first.labels, second.labels), np.repeat([1, 2], REFERENCE_ROWS)
            self._monitor = Monitor(scores, labels, versions=versions, window=WINDOW)
        else:
            self._monitor = Monitor(first.posteriors, first.labels, window=WINDOW)

    def window(self, shares: Floats, canary: float) -> Report:
        scores = draw_window(self._pool, shares, WINDOW, self._rng).posteriors
        is_second = self._rng.random(WINDOW) < canary
        scores[is_second] = as_second_version(scores[is_second], self._pool.shares)
        return self._monitor.update(scores, versions=1 + is_second if self._by_version else None)[0]


def _alerting(pool: Pool, seeds: list[list[int]], *, by_version: bool) -> Iterator[bool]:
    for seed in seeds:
        deployment = Deployment(pool, seed, by_version=by_version)
        yield from (bool(deployment.window(pool.shares, canary)["shifted"]) for canary in ROLLOUT)


def _windows_to_catch(pool: Pool, seed: list[int], canary: float) -> int:
    """The rarest class doubles. The same seed gives the same records, whatever the canary."""
    deployment, rarest = Deployment(pool, seed, by_version=canary > 0), int(pool.shares.argmin())
    shifted = pool.shares * np.where(np.arange(len(pool.classes)) == rarest, 2, 1)
    for part in [0.0] * 10 + [canary] * 10:
        deployment.window(pool.shares, part)
    alerts = (str(rarest) in deployment.window(shifted, canary)["shifted"] for _ in range(_PATIENCE))
    return next((count for count, alert in enumerate(alerts, 1) if alert), _PATIENCE)


def rollout(study: Study) -> None:
    print_header(
        f"A rollout in windows of {WINDOW}, {study.trials} runs; and the mean windows to catch a doubling",
        ["Model", "Alerting", "Without `--version-by`", "One version", "10% canary", "50% canary"],
    )
    seeds = [[study.seed, trial] for trial in range(study.trials)]
    for name in dict.fromkeys([fraud_pool(study.data).name, *names_near(study.data, 2, 7, 10)]):
        pool = load_pool(study.data, name)
        rates = [np.mean(list(_alerting(pool, seeds, by_version=each))) for each in (True, False)]
        delays = [np.mean([_windows_to_catch(pool, seed, part) for seed in seeds]) for part in (0, 0.1, 0.5)]
        print_row(name, *(f"{rate:.2%}" for rate in rates), *map(float, delays))
