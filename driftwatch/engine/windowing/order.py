"""One order for records, whatever order they came in: by time, and within a time by a hash of their content.

Sums round differently in another order, so without this, equal records would not give equal reports.
"""

import numpy as np
from numpy.typing import NDArray

from driftwatch.arrays import Ints
from driftwatch.engine.batch import Batch

SortKeys = NDArray[np.complex128]  # numpy orders these by the real part, and then by the imaginary


def sort_keys(batch: Batch, *more_content: Ints) -> SortKeys:
    hashes = np.zeros(len(batch), np.uint64)
    for column in (*np.ascontiguousarray(batch.scores, np.float64), *more_content):
        hashes ^= column.view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
        hashes ^= hashes >> np.uint64(29)
    keys = np.empty(len(batch), np.complex128)
    keys.real, keys.imag = batch.times, hashes >> np.uint64(11)  # type: ignore[assignment]
    return keys


def in_order(batch: Batch) -> Batch:
    if batch.times is None or (batch.times[1:] > batch.times[:-1]).all():
        return batch
    return batch[sort_keys(batch).argsort(kind="stable")]
