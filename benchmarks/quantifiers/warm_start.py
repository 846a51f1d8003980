"""What starting from the last window's estimate saves, as the daemon does."""

from argparse import Namespace
from functools import partial

import numpy as np

from benchmarks.pools import draw_window
from benchmarks.quantifiers.setup import chosen_pools, start_trial, timed
from benchmarks.tables import geometric_mean, print_header, print_row
from driftwatch.arrays import Floats
from driftwatch.quantifiers.catalog import fit_method
from driftwatch.quantifiers.fitted import Fitted

METHODS = {
    "emq": ("emq", {}),
    "emq, solver=em": ("emq", {"solver": "em", "max_iter": 100_000}),
    "kdey-ml": ("kdey-ml", {}),
    "kdey-hd": ("kdey-hd", {}),
}
WINDOWS_PER_STREAM = 10


def estimate_each(fitted: Fitted, windows: list[Floats], starts: list[Floats | None]) -> list[Floats]:
    return [fitted.estimate(window, start) for window, start in zip(windows, starts, strict=True)]


def main(arguments: Namespace) -> None:
    pools = chosen_pools(arguments)
    columns = ["Method", "Window", "Cold, ms", "Warm, ms", "Time saved"]
    print_header("Per window of a steadily shifted stream; geometric mean over the pools", columns)
    for title, (name, options) in METHODS.items():
        for size in (1000, 10_000):
            seconds = []
            for pool in pools:
                reference, rest, rng = start_trial(pool)
                fitted = fit_method(name, reference.posteriors, reference.labels, **options)
                shares = rng.dirichlet(np.ones(len(pool.classes)))
                stream = [
                    draw_window(rest, shares, size, rng).posteriors for _ in range(WINDOWS_PER_STREAM + 1)
                ]
                previous = [fitted.estimate(window) for window in stream[:-1]]
                cold_then_warm = ([None] * WINDOWS_PER_STREAM, previous)
                seconds.append(
                    [
                        timed(partial(estimate_each, fitted, stream[1:], starts), 0.2)[1]
                        for starts in cold_then_warm
                    ]
                )
            cold, warm = (
                geometric_mean(column) * 1e3 / WINDOWS_PER_STREAM for column in zip(*seconds, strict=True)
            )
            print_row(title, size, f"{cold:.3f}", f"{warm:.3f}", f"{1 - warm / cold:.0%}")
