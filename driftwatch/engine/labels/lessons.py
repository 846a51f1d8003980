"""The labelled windows that a stream learns from, in their own order whichever way their labels came."""

from bisect import bisect_left
from functools import cached_property

from msgspec import Struct

from driftwatch.engine.labels.correction import Corrected, Correction
from driftwatch.engine.labels.observation import Observation

OPEN_TO_CHANGE = 16  # the newest labelled windows, which more labels can still revise or withdraw


class Lessons(Struct, dict=True):
    settled: Correction | None = None  # by the windows before `recent`
    recent: list[Observation] = []
    first_window: int = 0  # those before it were scored by another version

    @cached_property
    def _after(self) -> list[tuple[Correction, list[Corrected]]]:
        """What each of the first few of `recent` gave. It is not stored, since it follows from the rest."""
        return []

    @property
    def correction(self) -> Correction | None:
        return self._learnt_through(len(self.recent) - 1)[0] if self.recent else self.settled

    def learn(self, observation: Observation) -> tuple[list[Corrected], list[Observation]]:
        """That window's own figures, and the windows that are settled to make room for it."""
        if observation.reading.window < self.first_window:
            return _before_any_label(observation).learn(observation)[1], []
        place = self.withdraw(observation.reading.window)
        self.recent.insert(place, observation)
        del self._after[place:]
        _, audited = self._learnt_through(place)
        if (excess := len(self.recent) - OPEN_TO_CHANGE) <= 0:
            return audited, []
        self.settled, _ = self._learnt_through(excess - 1)
        settled = self.recent[:excess]
        del self.recent[:excess], self._after[:excess]
        return audited, settled

    def withdraw(self, window: int) -> int:
        """Returns the window's place."""
        recent = self.recent
        if not recent or recent[-1].reading.window < window:
            return len(recent)
        place = bisect_left(recent, window, key=lambda each: each.reading.window)
        if recent[place].reading.window == window:
            del recent[place], self._after[place:]
        return place

    def _learnt_through(self, place: int) -> tuple[Correction, list[Corrected]]:
        after = self._after
        for each in self.recent[len(after) : place + 1]:
            before = after[-1][0] if after else self.settled
            after.append((before or _before_any_label(each)).learn(each))
        return after[place]


def _before_any_label(first: Observation) -> Correction:
    return Correction.before_any_label(len(first.variance), first.reading.window)
