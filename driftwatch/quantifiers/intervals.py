"""The reference that a quantifier keeps, for `predict_interval` and the sanity check."""

from typing import Any, Literal

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.blas import one_blas_thread
from driftwatch.quantifiers.fitted import LARGE
lazy from driftwatch.engine.one_sample import SampleIntervals

Assumption = Literal["any", "label-shift"]


class HeldOutRows:
    """The engine is imported and fitted on first use, so `fit` and `predict` pay for neither."""

    def __init__(self, posteriors: Floats, labels: Ints, classes: list[Any]) -> None:
        self.rows = (
            posteriors if posteriors.size > LARGE else posteriors.copy("K"),
            labels,
            list(map(str, classes)),
        )
        self._fitted: dict[str, SampleIntervals] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": {}}

    def interval(self, posteriors: Floats, shares: Floats, assume: Assumption) -> tuple[Floats, Floats]:
        """It spans `shares`, the quantifier's own answer, however biased that is."""
        if assume not in ("any", "label-shift"):
            raise ValueError(f"assume must be 'label-shift' or 'any', not {assume!r}")
        with one_blas_thread:
            if assume not in self._fitted:
                self._fitted[assume] = SampleIntervals(*self.rows, assume)
            lower, upper = self._fitted[assume].of(posteriors)
        return np.minimum(lower, shares), np.maximum(upper, shares)
