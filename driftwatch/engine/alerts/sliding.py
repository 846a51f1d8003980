"""Every stretch of so many successive windows, without a copy."""

import numpy as np

from driftwatch.arrays import Floats


def sliding(values: Floats, length: int) -> Floats:
    """[:, t] is values[:, t : t + length]. numpy's `sliding_window_view` takes ten times as long to make."""
    (rows, windows, *rest), (row_step, step, *steps) = values.shape, values.strides
    shape = rows, windows - length + 1, length, *rest
    return np.ndarray(shape, values.dtype, values, 0, (row_step, step, step, *steps))
