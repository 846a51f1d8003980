"""The 95% interval around a share."""

from driftwatch.arrays import Floats

Z = 1.96


def score_interval[T: (float, Floats)](
    shares: T, noise: T, records: T | int, up_to: T | None = None
) -> tuple[T, T]:
    """Wilson's interval, with `noise` added to the variance that sampling the records gives.

    Unlike estimate ± error, it stays honest for a share of 0 and for a window of three records. With
    `up_to`, it is for any share from `shares` to those.
    """
    pull = Z * Z / records
    half_pull, widening = pull / 2, 1 + pull
    fixed = (Z * Z * widening) * noise + half_pull * half_pull
    highest = shares if up_to is None else up_to
    below, above = [(pull * (share - share * share) + fixed) ** 0.5 for share in (shares, highest)]
    return (shares + half_pull - below) / widening, (highest + half_pull + above) / widening
