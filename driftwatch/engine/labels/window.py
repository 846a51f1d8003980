"""A closed window, as far as labels are concerned."""

from typing import TypeVar

from msgspec import Struct

from driftwatch.arrays import Floats, Ints

METHODS = ("mlpe", "mean_posterior", "quantifier", "counting", "reported", "mean_score")
NEARLY_ALL = 0.9  # labels that come only for some kinds of record would teach a bias
_REMEMBERED = 50  # windows
T = TypeVar("T")


class LabelledWindow(Struct):
    """A closed window, and the labels that have come for it."""

    window: int
    records: int
    readings: Floats  # (METHODS, classes)
    noise: Floats
    counts: Ints
    expires: int = 0  # by when, in records that have waited for labels, its own are forgotten

    @property
    def is_labelled(self) -> bool:
        return sum(self.counts.tolist()) >= NEARLY_ALL * self.records


def remember(by_window: dict[int, T], window: int, value: T) -> None:
    """Keep the newest windows, in order, whichever order their labels came in."""
    in_order = not by_window or window >= next(reversed(by_window))
    by_window[window] = value
    if not in_order:
        for each in sorted(by_window):
            by_window[each] = by_window.pop(each)
    if len(by_window) > _REMEMBERED:
        del by_window[next(iter(by_window))]
