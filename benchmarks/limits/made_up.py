"""A made-up classifier's predictions in any amount, since a limit is about size alone."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import softmax

from driftwatch.arrays import Ints

_SCORES_AT_ONCE = 2_000_000
_SEPARATION = 2.5  # of Gaussian classes, in standard deviations


def predictions(
    path: Path, rows: int, classes: int, labelled: bool = False, **columns: Callable[[Ints], object]
) -> Path:
    """A Parquet file. Each further column is a function of the rows' numbers."""
    step, writer = _SCORES_AT_ONCE // classes, None
    for first in range(0, rows, step):
        numbers = np.arange(first, min(rows, first + step))
        labels = np.random.default_rng([first, labelled]).permutation(numbers % classes)
        features = np.random.default_rng([labelled, first, 1]).normal(size=(len(numbers), classes))
        features[np.arange(len(numbers)), labels] += _SEPARATION
        scores = softmax(_SEPARATION * features, axis=1)
        table = pa.table(
            {f"p_{number}": column.astype(np.float32) for number, column in enumerate(scores.T)}
            | ({"label": labels} if labelled else {})
            | {name: make(numbers) for name, make in columns.items()}
        )
        writer = writer or pq.ParquetWriter(path, table.schema, compression="none", use_dictionary=False)
        writer.write_table(table)
    writer.close()
    return path


def reference(folder: Path, classes: int = 2, rows: int = 5000) -> Path:
    return predictions(folder / "reference.parquet", rows, classes, labelled=True)
