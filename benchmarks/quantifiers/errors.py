"""Each method's mean absolute error on each pool, over more windows than the slow peers allow."""

from argparse import Namespace

import numpy as np

from benchmarks.pools import draw_shifted_window
from benchmarks.quantifiers.setup import OURS, chosen_pools, start_trial, title
from benchmarks.tables import geometric_mean, print_header, print_row

REFERENCES, WINDOWS_EACH, WINDOW = 3, 20, 1000


def main(arguments: Namespace) -> None:
    pools = chosen_pools(arguments)
    methods = {name: build() for name, build in OURS.items()} | {
        "kdey_ml, auto": OURS["kdey_ml"](bandwidth="auto")
    }
    errors = {name: np.zeros(len(pools)) for name in methods}
    for column, pool in enumerate(pools):
        for seed in range(REFERENCES):
            reference, rest, rng = start_trial(pool, seed)
            windows = [draw_shifted_window(rest, WINDOW, rng) for _ in range(WINDOWS_EACH)]
            for name, quantifier in methods.items():
                quantifier.fit(reference.posteriors, reference.labels)
                missed = [
                    list(quantifier.predict(each.posteriors).values()) - each.shares for each in windows
                ]
                errors[name][column] += 100 * np.abs(missed).mean() / REFERENCES
    columns = ["Method", *(f"{pool.name} ({len(pool.classes)})" for pool in pools), "Geometric mean"]
    print_header(
        f"Percentage points; Dirichlet(1) shifts, {REFERENCES * WINDOWS_EACH} windows of {WINDOW}", columns
    )
    for name in sorted(errors, key=lambda name: geometric_mean(errors[name])):
        print_row(
            title(name).replace(", AUTO", ", `auto`"),
            *(f"{error:.2f}" for error in [*errors[name], geometric_mean(errors[name])]),
        )
