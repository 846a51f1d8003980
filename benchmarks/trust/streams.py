"""Whether labels from a quiet spell blunt the next shift."""

import numpy as np

from benchmarks.pools import draw_window
from benchmarks.tables import print_header, print_row
from benchmarks.trust.alerts import moved
from benchmarks.trust.setup import Study, matrix, monitor_of

DELAY = 3


def harm_of_late_labels(study: Study) -> None:
    sizes, window, quiet = (0.03, 0.1, 0.3), 1000, 60
    print_header(
        "Error in the first 3 windows of a label shift after 60 quiet ones: with late labels, over without",
        ["pool", *(f"one class up by {size}" for size in sizes)],
    )
    table = []
    for pool in study.pools():
        errors = np.zeros((len(sizes), 2))
        for reference, rng in study.references(pool, 4 if len(pool.classes) > 30 else None):
            calm, k = draw_window(pool, pool.shares, quiet * window, rng), int(pool.shares.argmin())
            monitors = [monitor_of(reference, window=window) for _ in range(2)]
            monitors[0].update(calm.posteriors, ids=np.arange(quiet * window))
            monitors[0].add_labels(
                np.arange((quiet - DELAY) * window), calm.labels[: (quiet - DELAY) * window]
            )
            states = [monitor.save() for monitor in monitors]
            for size, sums in zip(sizes, errors, strict=True):
                shares = moved(pool.shares, k, pool.shares[k] + size)
                shifted = draw_window(pool, shares, DELAY * window, rng)
                for at, (monitor, state) in enumerate(zip(monitors, states, strict=True)):
                    monitor.restore(state)
                    sums[at] += np.abs(
                        matrix(monitor.update(shifted.posteriors), "prevalence") - shares
                    ).mean()
        table.append(errors[:, 0] / errors[:, 1])
        print_row(pool.name, *table[-1])
    print_row("worst", *np.max(table, axis=0))
