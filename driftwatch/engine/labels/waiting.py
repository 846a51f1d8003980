"""How long labels have lately taken, and so whether they are overdue. All is counted in windows."""

from msgspec import Struct

_LEAST_PATIENCE = 16
_TIMES_AS_LATE = 2
_REMEMBERED = 10  # times its own length, so that a weekend outlasts the week, and an outage is forgotten


class Waits(Struct):
    # Each with when it ended. None is both shorter and older than another.
    longest: list[tuple[int, int]] = []

    def add(self, wait: int, now: int) -> None:
        if _TIMES_AS_LATE * wait <= _LEAST_PATIENCE:
            return
        kept = [(each, at) for each, at in self.longest if now - at <= _REMEMBERED * each]
        if not any(each >= wait and at == now for each, at in kept):
            self.longest = [(each, at) for each, at in kept if each > wait] + [(wait, now)]

    def is_overdue(self, newest: int, now: int) -> bool:
        """`newest` is the latest window that has its labels."""
        usual = (each for each, at in self.longest if newest - at <= _REMEMBERED * each)
        return now - newest > max(_LEAST_PATIENCE, _TIMES_AS_LATE * next(usual, 0))
