"""Real classifiers' posteriors with true labels, and label-shifted samples drawn from them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftwatch.arrays import Floats, Ints


@dataclass(frozen=True)
class Pool:
    name: str
    classes: tuple[str, ...]
    posteriors: Floats  # (rows, K)
    labels: Ints  # column indices

    @property
    def shares(self) -> Floats:
        return np.bincount(self.labels, minlength=len(self.classes)) / len(self.labels)

    def take(self, rows: Ints) -> Pool:
        return Pool(self.name, self.classes, self.posteriors[rows], self.labels[rows])


def pool_names(data: Path) -> list[str]:
    if names := sorted(path.stem for path in (data / "pools").glob("*.parquet")):
        return names
    raise SystemExit(f"{data} has no pools/*.parquet. Run `make benchmark-data`, or give --data")


def names_near(data: Path, *class_counts: int) -> list[str]:
    """For each number of classes, the pool that is nearest to it; of equals, the most uneven."""
    pools = sorted((load_pool(data, name) for name in pool_names(data)), key=lambda pool: pool.shares.min())
    nearest = [min(pools, key=lambda pool: abs(len(pool.classes) - count)) for count in class_counts]
    return list(dict.fromkeys(pool.name for pool in nearest))


def load_pool(data: Path, name: str) -> Pool:
    return pool_of(name, pq.read_table(data / "pools" / f"{name}.parquet"))


def pool_of(name: str, table: pa.Table) -> Pool:
    """The table has ``label``, and a column ``p_<class>`` for each class."""
    classes = tuple(column[2:] for column in table.column_names if column.startswith("p_"))
    posteriors = np.column_stack([table[f"p_{each}"].to_numpy() for each in classes]).astype(np.float64)
    labels = np.array([classes.index(str(label)) for label in table["label"].to_pylist()])
    return Pool(name, classes, posteriors / posteriors.sum(axis=1, keepdims=True), labels)


def split_reference(pool: Pool, rng: np.random.Generator, size: int = 5000) -> tuple[Pool, Pool]:
    """A random reference of ``size`` rows, or half the pool if that is less, and the other rows."""
    rows = rng.permutation(len(pool.labels))
    size = min(size, len(rows) // 2)
    return pool.take(rows[:size]), pool.take(rows[size:])


def draw_window(pool: Pool, shares: Floats, size: int, rng: np.random.Generator) -> Pool:
    """Rows drawn with replacement, in random order, from traffic that has these class shares."""
    weights = (shares / pool.shares)[pool.labels]
    return pool.take(rng.choice(len(weights), size, p=weights / weights.sum()))


def draw_shifted_window(pool: Pool, size: int, rng: np.random.Generator, alpha: float = 1.0) -> Pool:
    """A window whose class shares come from Dirichlet(alpha). A smaller alpha is a harsher shift."""
    return draw_window(pool, rng.dirichlet(np.full(len(pool.classes), alpha)), size, rng)
