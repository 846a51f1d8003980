"""Map labels of any type to sorted class order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwatch.arrays import Ints


def encode_labels(y: Any) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each label's place among them."""
    if y is None:
        raise ValueError("a quantifier requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"the labels must have shape (rows,), not {labels.shape}")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
        missing = bool((classes != classes).any())
    except TypeError:
        missing = True
    if missing:
        raise ValueError("the labels hold NaN or missing values, or types that cannot be sorted together")
    return classes, codes
