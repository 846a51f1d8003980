"""The 95% interval around a share."""

import numpy as np

from driftwatch.arrays import Floats

Z = 1.96


def score_interval(
    shares: Floats, noise: Floats, records: Floats | int, up_to: Floats | None = None
) -> tuple[Floats, Floats]:
    """Wilson's interval, with `noise` added to the variance that sampling the records gives.

    Unlike estimate ± error, it stays honest for a share of 0 and for a window of three records. With
    `up_to`, it is for any share from `shares` to those.
    """
    pull = Z * Z / records
    half_pull, widening = pull / 2, 1 + pull
    fixed = (Z * Z * widening) * noise + half_pull * half_pull

    def half_width(share: Floats) -> Floats:
        return np.sqrt(pull * (share - share * share) + fixed)

    below = half_width(shares)
    highest, above = (shares, below) if up_to is None else (up_to, half_width(up_to))
    return (shares + half_pull - below) / widening, (highest + half_pull + above) / widening
