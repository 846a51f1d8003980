"""The window that shows a shift soon enough, at the rate at which records come."""

from math import ceil

import numpy as np

from driftwatch import limits
from driftwatch.arrays import Floats
from driftwatch.engine.alerts.threshold import HORIZONS, Chance
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError

HOUR = 3600
_PATIENCE = 8  # windows in which a shift of twice the tolerance should show
_WINDOWS = (100, 250, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000)
_SHORTEST = 5  # seconds: a scrape sees only the latest window, and the page keeps a limited number
_NEARLY = 1.25
_LULL = 2  # a window may take this many times its usual while to fill


def records_an_hour(times: Floats | None) -> float | None:
    """Over the middle nine tenths of the times, so that a few wrong dates do not count."""
    if times is None or np.isnan(times).all():
        return None
    first, last = np.nanquantile(times, [0.05, 0.95])
    return float(0.9 * np.count_nonzero(~np.isnan(times)) * HOUR / (last - first)) if last > first else None


def typical_window(times: Floats | None, settings: Settings) -> int:
    if not settings.span:
        return int(settings.window)
    if times is None or np.isnan(times).all():
        raise InputError(
            f"an undated reference cannot show how many records {settings.window} holds; "
            "pass --window N, or dated --traffic"
        )
    return int(np.median(np.unique(times[~np.isnan(times)] // settings.span, return_counts=True)[1]))


def window_settings(
    reference: Reference, whole: FittedReference, settings: Settings, rate: float | None
) -> dict[str, int | str]:
    """`rate` is in records an hour. A window that the user chose is only ever enlarged."""
    if settings.span:
        return {"window": settings.window}
    given, chance = int(settings.window), whole.rule.chance
    sizes = sorted(
        {given, *(size for size in _WINDOWS if size <= limits.window_records(len(chance.variance)))}
    )
    window = _sufficient(chance, [size for size in sizes if size >= given])
    if rate is None:
        return {"window": window}
    filled_in_time = [size for size in sizes if size * _LULL * HOUR <= rate * settings.max_wait]
    long_enough = [size for size in sizes if size * HOUR >= rate * _SHORTEST]
    window = max(min(window, max(filled_in_time, default=0)), min(long_enough, default=sizes[-1]))
    shorter = (
        [] if "window" in settings.model_fields_set else [size for size in sizes if window <= size < given]
    )
    window = next(
        (size for size in shorter if _is_as_calm(reference, whole, settings, size)), max(window, given)
    )
    if window in filled_in_time:
        return {"window": window}
    hours = ceil(_LULL * window / rate)
    return {"window": window, "max_wait": f"{hours}h" if hours < 48 else f"{ceil(hours / 24)}d"}


def _is_as_calm(reference: Reference, whole: FittedReference, settings: Settings, window: int) -> bool:
    """Short windows may swing with the hours of the day, which longer ones average out."""
    shorter = FittedReference(reference, settings.model_copy(update={"window": window}))
    widened = shorter.rule.chance.tolerance > _NEARLY * whole.rule.chance.tolerance
    return len(shorter.too_wild) <= len(whole.too_wild) and not widened.any()


def _sufficient(chance: Chance, sizes: list[int]) -> int:
    """The least of the sizes that shows twice the tolerance in time, or nearly all that the largest can."""
    row = HORIZONS.tolist().index(_PATIENCE)
    wanted = np.maximum(2 * chance.tolerance, _NEARLY * chance.detectable(sizes[-1])[row])
    return next(size for size in sizes if (chance.detectable(size)[row] <= wanted).all())
