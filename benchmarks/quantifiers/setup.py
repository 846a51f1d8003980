"""What the quantifier benchmarks share: the methods, the pools and the clock."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from benchmarks.pools import Pool, load_pool, pool_names, split_reference
from benchmarks.quantifiers.peers import CALIBRATIONS
from driftwatch import quantifiers
from driftwatch.quantifiers.blas import pin_blas_to_one_thread

_MOST_RUNS = 100

# By the names that the peers' adapters use.
OURS: dict[str, Callable[..., quantifiers.Quantifier]] = {
    **{name: partial(quantifiers.EMQ, calib_function=kind) for name, kind in CALIBRATIONS.items()},
    "kdey_ml": quantifiers.KDEyML,
    "kdey_hd": quantifiers.KDEyHD,
    "kdey_cs": quantifiers.KDEyCS,
    "pacc": quantifiers.PACC,
    "acc": quantifiers.ACC,
    "dys": quantifiers.DyS,
    "cde": quantifiers.CDE,
    "pcc": quantifiers.PCC,
    "cc": quantifiers.CC,
    "mlpe": quantifiers.MLPE,
}


def title(method: str) -> str:
    """Its name in the docs."""
    return method.upper().replace("KDEY_", "KDEy-").replace("_", " + ").replace("DYS", "DyS")


def chosen_pools(arguments: argparse.Namespace, default: list[str] | None = None) -> list[Pool]:
    """By number of classes."""
    pools = [
        load_pool(arguments.data, name) for name in arguments.pools or default or pool_names(arguments.data)
    ]
    return sorted(pools, key=lambda pool: len(pool.classes))


def start_trial(pool: Pool, seed: int = 0) -> tuple[Pool, Pool, np.random.Generator]:
    """On one thread: the reference, the other rows, and the generator to draw windows with."""
    pin_blas_to_one_thread()
    rng = np.random.default_rng(seed)
    return *split_reference(pool, rng), rng


def timed[Result](call: Callable[[], Result], budget: float = 0.05) -> tuple[Result, float]:
    """The result and the least CPU seconds, over as many runs as fit in the budget and at least one."""
    return timed_in_turns([call], budget)[0]


def timed_in_turns[Result](
    calls: Sequence[Callable[[], Result]], budget: float = 0.05
) -> list[tuple[Result, float]]:
    """The same for each. They take turns, so that a change in the machine's speed falls on all alike."""
    runs: list[list[float]] = [[] for _ in calls]
    results: dict[int, Result] = {}
    for _ in range(_MOST_RUNS):
        for at, call in enumerate(calls):
            if sum(runs[at]) < budget:
                started = time.process_time()
                results[at] = call()
                runs[at].append(time.process_time() - started)
    return [(results[at], min(seconds)) for at, seconds in enumerate(runs)]
