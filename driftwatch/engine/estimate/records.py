"""What is known of each record, once it has been read against a reference."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import top_class
from driftwatch.engine.estimate.cuts import Cuts


class ScoredRecords(NamedTuple):
    """One value, or one column, for each record."""

    top: Ints
    confidence: Floats
    calibrated: Floats
    unmixed: Floats

    def of(self, rows: slice | Ints) -> ScoredRecords:
        top, confidence, calibrated, unmixed = self
        return ScoredRecords(top[rows], confidence[rows], calibrated[:, rows], unmixed[:, rows])


class InterleavedRecords:
    """As `ScoredRecords`, from parts that were read apart. A field is put in order only if it is needed."""

    def __init__(
        self,
        scores: Floats,
        cuts: Cuts,
        parts: Sequence[tuple[Ints, ScoredRecords]],
        mean_posterior: Floats,
        unmixed_mean: Floats,
    ) -> None:
        """Each part comes with its rows. A record that is in none gets its window's own means."""
        self._scores, self._cuts, self._parts = scores, cuts, parts
        self._mean_posterior, self._unmixed_mean = mean_posterior, unmixed_mean

    @property
    def top(self) -> Ints:
        return self._top_class[0]

    @property
    def confidence(self) -> Floats:
        return self._top_class[1]

    @cached_property
    def calibrated(self) -> Floats:
        return self._in_order([part.calibrated for _, part in self._parts], self._mean_posterior)

    @cached_property
    def unmixed(self) -> Floats:
        return self._in_order([part.unmixed for _, part in self._parts], self._unmixed_mean)

    @cached_property
    def _top_class(self) -> tuple[Ints, Floats]:
        return top_class(self._scores)

    @cached_property
    def _places(self) -> Ints:
        """Of each record, among the parts' columns and then the windows'."""
        rows = np.concatenate([rows for rows, _ in self._parts])
        places = np.arange(len(rows), len(rows) + len(self._cuts)).repeat(self._cuts.sizes)
        places[rows] = np.arange(len(rows))
        return places

    def _in_order(self, of_parts: list[Floats], of_windows: Floats) -> Floats:
        return np.concatenate([*of_parts, of_windows.T], axis=1).take(self._places, axis=1)


class WindowRecords(Struct, gc=False):
    """One window's part of the records that were read together. Most windows never need it."""

    together: ScoredRecords | InterleavedRecords
    rows: slice

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def top(self) -> Ints:
        return self.together.top[self.rows]

    @property
    def confidence(self) -> Floats:
        return self.together.confidence[self.rows]

    @property
    def calibrated(self) -> Floats:
        return self.together.calibrated[:, self.rows]

    @property
    def unmixed(self) -> Floats:
        return self.together.unmixed[:, self.rows]
