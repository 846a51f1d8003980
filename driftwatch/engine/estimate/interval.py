"""The 95% interval around a share."""

import numpy as np

from driftwatch.arrays import Floats

Z = 1.96


def score_interval(shares: Floats, noise: Floats, records: Floats | int) -> tuple[Floats, Floats]:
    """Wilson's interval, with `noise` added to the variance that sampling the records gives.

    Unlike estimate ± error, it stays honest for a share of 0 and for a window of three records.
    """
    pull = Z * Z / records
    centre = shares + pull / 2
    half = np.sqrt(pull * (shares - shares * shares) + (Z * Z * (1 + pull)) * noise + pull * pull / 4)
    return (centre - half) / (1 + pull), (centre + half) / (1 + pull)
