"""What the sections of the trust benchmark share."""

import pickle
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.pools import Pool, draw_window, load_pool, pool_names
from driftwatch import Monitor
from driftwatch.arrays import Floats
from driftwatch.engine.report import Report

REFERENCE_ROWS = 5000


@dataclass(frozen=True)
class Study:
    data: Path
    trials: int
    seed: int
    monitors_python: Path | None

    def pools(self) -> list[Pool]:
        return [load_pool(self.data, name) for name in pool_names(self.data)]

    def references(self, pool: Pool, trials: int | None = None) -> Iterator[tuple[Pool, np.random.Generator]]:
        """The pool stands for the population: references and windows are drawn from it independently."""
        for trial in range(trials or self.trials):
            rng = np.random.default_rng([self.seed, trial, len(pool.labels)])
            yield draw_window(pool, pool.shares, REFERENCE_ROWS, rng), rng


def monitor_of(reference: Pool, **settings: Any) -> Monitor:
    return Monitor(reference.posteriors, reference.labels, **settings)


def matrix(reports: Sequence[Report], key: str) -> Floats:
    return np.array([list(report[key].values()) for report in reports])


def ask_monitors(python: Path, jobs: list[tuple[str, Pool, list[Floats]]]) -> list[list[float]]:
    """Run jobs in benchmarks/monitor_peers.py, whose libraries need an environment of their own."""
    plain = [
        (tool, ref.posteriors.tolist(), ref.labels.tolist(), [w.tolist() for w in ws])
        for tool, ref, ws in jobs
    ]
    script = Path(__file__).parents[1] / "monitor_peers.py"
    return pickle.loads(
        subprocess.run([python, script], input=pickle.dumps(plain), stdout=subprocess.PIPE, check=True).stdout
    )
