"""Totals for each of some hours on the local clock."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.engine.expected.week import DAY


class Hours(Struct, gc=False, array_like=True):
    """One array, since there is one of these for every window."""

    table: Floats  # a row for each hour, ascending: the hour, its records, and their sum for each class

    @classmethod
    def of(cls, hours: Ints, records: Floats, sums: Floats) -> Self:
        return cls(np.concatenate([hours[:, None], records[:, None], sums], axis=1))

    @classmethod
    def of_one(cls, hour: int, records: int, mean: Floats) -> Self:
        return cls(np.array([[hour, records, *(mean * records).tolist()]]))

    @classmethod
    def merged(cls, pieces: Sequence[Self]) -> Self:
        """With one row for each hour."""
        table = np.concatenate([piece.table for piece in pieces])
        table = table[np.argsort(table[:, 0], kind="stable")]
        starts = np.flatnonzero(np.diff(table[:, 0], prepend=-np.inf))
        totals = np.add.reduceat(table, starts)
        totals[:, 0] = table[starts, 0]
        return cls(totals)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(self.table[rows])

    @property
    def hours(self) -> Ints:
        return self.table[:, 0].astype(np.int64)

    @property
    def records(self) -> Floats:
        return self.table[:, 1]

    @property
    def sums(self) -> Floats:
        """(hours, classes)."""
        return self.table[:, 2:]

    @property
    def days(self) -> Ints:
        return np.unique(self.hours // DAY)
