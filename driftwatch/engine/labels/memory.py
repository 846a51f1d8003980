"""All that one stream keeps about labels: the windows that wait for them, and what they have taught."""

from collections.abc import Iterator
from itertools import takewhile
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from driftwatch.arrays import Floats
from driftwatch.engine.batch import NO_LABEL
from driftwatch.engine.estimate.interval import Z, score_interval
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.labels.alert import LabelAlerts, Watch
from driftwatch.engine.labels.correction import Corrected
from driftwatch.engine.labels.lessons import Lessons
from driftwatch.engine.labels.observation import Observation
from driftwatch.engine.labels.picking import WantedLabels
from driftwatch.engine.labels.problems import DETAILS, SAMPLE_SKEWED
from driftwatch.engine.labels.reading import SHARES, Headline, ScoredWindow
from driftwatch.engine.labels.vetting import NEIGHBOURS, is_complete, vet
from driftwatch.engine.labels.waiting import Waits
from driftwatch.engine.labels.window import Answers, LabelledWindow, Labels
from driftwatch.engine.report import Audited, ClassEvidence, CorrectedBy, Shares

MOST_AWAITING = 2048  # windows
_PATIENCE = 8  # windows: while labels come in, the newest windows are always short of some
_NEWS_FOR = 100  # windows, after which labels that were set aside are no longer a problem


class Reviewed(NamedTuple):
    window: LabelledWindow
    fields: dict[str, Any]  # of its report


class LabelMemory(Struct):
    awaiting: dict[int, LabelledWindow] = {}  # by window
    lessons: Lessons = field(default_factory=Lessons)
    audited: Shares | None = None  # in the newest window whose labels are believed
    audited_window: int = -1
    alerts: LabelAlerts = field(default_factory=LabelAlerts)
    # By the reason to set a kind of label aside: the count of closed windows when some last were, or weren't.
    set_aside_at: dict[str, int] = {}
    used_at: dict[str, int] = {}
    lacks_ids: bool = False  # the latest window, so that nothing could be picked
    waits: Waits = field(default_factory=Waits)

    @property
    def has_lapsed_alert(self) -> bool:
        """Not once any class's is raised again, since the others may only have given way to it."""
        alerts = self.alerts
        return bool(alerts.lapsed and self.lessons.recent) and len(alerts.lapsed) == len(alerts.directions)

    def correct(self, scored: ScoredWindow) -> tuple[Headline, CorrectedBy | None]:
        """The current window, in the light of earlier windows' labels."""
        if (correction := self.lessons.correction) is None:
            return scored.estimate, None
        classes, corrected = correction.correct(scored.reading), Headline([], [], [], [])
        for own, share in zip(classes, onto_simplex(np.array([own.share for own in classes])).tolist()):
            lower, upper = score_interval(share, own.variance, scored.reading.records)
            corrected.shares.append(share)
            corrected.lower.append(min(max(lower, 0.0), share))
            corrected.upper.append(max(min(upper, 1.0), share))
            corrected.hits.append(min(own.hits, share))
        return corrected, {"windows": correction.windows, "labels": correction.labels}

    def shifts(
        self, scored: ScoredWindow, shares: list[float], expected: Floats, watch: Watch
    ) -> dict[int, ClassEvidence]:
        """By class, the alerts that rest on labels. `shares` are the corrected ones."""
        recent = self.lessons.recent
        if recent and self.waits.is_overdue(newest := recent[-1].reading.window, scored.window):
            self.alerts.lapse(newest)
            return {}
        if self.alerts.directions and (correction := self.lessons.correction):
            # The correction fades as labels age, which is no sign that a shift is over.
            unfaded = correction.correct(replace(scored.reading, window=correction.newest))
            shares = [
                unfaded[k].share if k in self.alerts.directions else own for k, own in enumerate(shares)
            ]
        return self.alerts.update(recent, shares, expected, watch)

    def unlearn(self, window: int) -> None:
        """From this window on another version does the scoring, and its errors are its own."""
        self.lessons = Lessons(first_window=window)

    def wanted(self, first_window: int) -> Iterator[WantedLabels]:
        newest = takewhile(lambda number: number >= first_window, reversed(self.awaiting))
        for number in sorted(newest):
            if (picks := self.awaiting[number].picks) and picks.unanswered:
                assert picks.id_texts is not None
                rows = slice(None) if picks.unanswered == 1 else picks.labels == NO_LABEL
                yield WantedLabels(
                    number, picks.id_texts[rows], None if picks.times is None else picks.times[rows]
                )

    def await_labels(self, window: LabelledWindow, records_so_far: int) -> None:
        awaiting = self.awaiting
        awaiting[window.reading.window] = window
        while len(awaiting) > MOST_AWAITING or next(iter(awaiting.values())).expires <= records_so_far:
            del awaiting[next(iter(awaiting))]

    def count(self, labels: dict[int, Labels], answers: dict[int, Answers]) -> Iterator[tuple[int, Labels]]:
        """Both are by window. Yields those of the windows that were still waiting."""
        for number, new in answers.items():
            if (window := self.awaiting.get(number)) and window.picks:
                yield number, window.answer_picks(*new)
        for number, others in labels.items():
            if window := self.awaiting.get(number):
                window.count(others)
                yield number, others

    def review(
        self, changed: list[int], now: int, classes: list[str], baseline: Floats
    ) -> Iterator[Reviewed]:
        """Learn from these windows' new labels, which may also change the verdict on those near them.

        `now` is the number of closed windows.
        """
        for number in self._with_those_held_back(changed):
            window = self.awaiting[number]
            observation, is_used = vet(window, self.awaiting, baseline)
            for reason, used in is_used.items():
                (self.used_at if used else self.set_aside_at)[reason] = now
            if is_used.get(SAMPLE_SKEWED) is False:
                yield from self._withdraw_skewed(number)
            if observation:  # it was awaited since its window closed, or since the newest labels' did
                recent = self.lessons.recent
                self.waits.add(now - min(number, recent[-1].reading.window if recent else number), now)
            yield self._learn(window, observation, classes) if observation else self._withdraw(window)
            if observation and not window.unlabelled:
                del self.awaiting[number]

    def problem(self, now: int) -> str | None:
        """The reason why some kind of label has lately done no good."""
        for reason in DETAILS if self.set_aside_at else ():
            at = self.set_aside_at.get(reason, -_NEWS_FOR)
            if now - at < _NEWS_FOR and at - self.used_at.get(reason, -_NEWS_FOR) > _PATIENCE:
                return reason
        return None

    def _with_those_held_back(self, changed: list[int]) -> list[int]:
        """A window's labels may have been set aside only because its neighbours lacked theirs."""
        numbers = set(changed)
        if self.set_aside_at:
            for number in changed:
                for later in range(number + 1, number + 1 + NEIGHBOURS):
                    if (window := self.awaiting.get(later)) and window.labels and not window.is_audited:
                        numbers.add(later)
        return sorted(numbers)

    def _withdraw_skewed(self, number: int) -> Iterator[Reviewed]:
        """It takes some windows to tell that a sample is skewed, and those were too."""
        for earlier in range(number - NEIGHBOURS, number):
            window = self.awaiting.get(earlier)
            if (
                window
                and window.sample
                and window.sample.is_skewed
                and window.labels == len(window.sample.labels)
            ):
                yield self._withdraw(window)

    def _learn(self, window: LabelledWindow, observation: Observation, classes: list[str]) -> Reviewed:
        # A window that is settled cannot be taken back, so only far more labels may count again.
        if observation.labels > 4 * window.learnt_for_good:
            corrected, settled = self.lessons.learn(observation)
            for each in settled:
                if older := self.awaiting.get(each.reading.window):
                    older.learnt_for_good = each.labels
        elif is_complete(window):
            corrected = list(map(Corrected, *observation.figures.tolist(), observation.variance.tolist()))
        else:
            return Reviewed(window, {})
        window.is_audited, audited = True, _audited(window, corrected, observation, classes)
        if window.reading.window >= self.audited_window:
            self.audited, self.audited_window = audited["prevalence"].copy(), window.reading.window
        return Reviewed(window, {"audited": audited})

    def _withdraw(self, window: LabelledWindow) -> Reviewed:
        if not window.is_audited or window.learnt_for_good:
            return Reviewed(window, {})
        window.is_audited = False
        self.lessons.withdraw(window.reading.window)
        if window.reading.window == self.audited_window:
            self.audited, self.audited_window = None, -1
        return Reviewed(window, {"audited": None})


def _audited(
    window: LabelledWindow, corrected: list[Corrected], seen: Observation, classes: list[str]
) -> Audited:
    """Whatever the correction says, the records that have labels are what they are."""
    counted = [count / window.reading.records for count in window.counts[SHARES].tolist()]
    rests = [max(own.share - least, 1e-12) for own, least in zip(corrected, counted)]
    unlabelled, total = window.unlabelled, sum(rests)
    shares, lower, upper = {}, {}, {}
    for name, own, least, rest in zip(classes, corrected, counted, rests):
        rest *= unlabelled / total
        # Labels that are missing for a reason are so in every window, and no filter averages that out.
        half = Z * sqrt(own.variance) + seen.unknown
        shares[name], lower[name] = least + rest, least + max(rest - half, 0.0)
        upper[name] = min(least + min(rest + half, unlabelled), 1.0)
    accuracy = min(1.0, max(0.0, sum(own.hits for own in corrected)))
    return {"labels": seen.labels, "prevalence": shares, "lower": lower, "upper": upper, "accuracy": accuracy}
