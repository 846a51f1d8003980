"""What one window is compared with."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwatch.arrays import Floats


@dataclass(frozen=True, eq=False)
class Expectation:
    shares: Floats  # the true shares that are expected
    unmixed: Floats  # what the unmixed statistic is expected to read: `shares`, unless the inputs drift
    variance: Floats  # the doubt of `shares` beyond the baseline's own, which does not average out

    @classmethod
    def steady(cls, baseline: Floats) -> Self:
        return cls(baseline, baseline, np.zeros(len(baseline)))

    def in_doubt_by(self, variance: Floats) -> Self:
        return type(self)(self.shares, self.unmixed, self.variance + variance)
