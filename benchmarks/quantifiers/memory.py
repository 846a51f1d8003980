"""Peak memory and CPU time of KDEy on a reference of 200,000 rows and a window of 100,000."""

import os
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.peak_memory import peak_megabytes
from benchmarks.pools import Pool, draw_shifted_window, draw_window, names_near
from benchmarks.quantifiers.setup import OURS, chosen_pools, start_trial, timed, title
from benchmarks.tables import print_header, print_row


def measure(method: str, pool: Pool) -> list[str]:
    reference, rest, rng = start_trial(pool)
    reference = draw_window(reference, reference.shares, 200_000, rng)
    window = draw_shifted_window(rest, 100_000, rng)
    before = peak_megabytes(os.getpid())
    quantifier, fit = timed(partial(OURS[method]().fit, reference.posteriors, reference.labels), budget=1e-9)
    _, predict = timed(partial(quantifier.predict, window.posteriors), budget=1e-9)
    return [f"{before:.0f}", f"{peak_megabytes(os.getpid()):.0f}", f"{fit:.2f}", f"{predict:.2f}"]


def main(arguments: Namespace) -> None:
    pools = chosen_pools(arguments, default=names_near(arguments.data, 3, 26, 100))
    print_header(
        "Each in a process of its own",
        ["Method", "Classes", "Before fit, MB", "Peak, MB", "Fit, s", "Predict, s"],
    )
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for pool in pools:
            for method in ("kdey_ml", "kdey_hd", "kdey_cs"):
                print_row(title(method), len(pool.classes), *fresh.submit(measure, method, pool).result())
