"""Shifts by class: each is an unbroken run of windows in which one class alerted in one direction.

Shares sum to 1, so when some classes move by d, every other class with expected share e gives way by
-d e / (1 - their expected share). A class that did little more than that is a mirror, and is not listed.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from driftwatch.engine.report import MisfitCause, Report, Shares, Since
from driftwatch.verdicts.caveats import misfit_cause
from driftwatch.verdicts.extent import Extent
from driftwatch.verdicts.wording import count, named, names, percent, with_interval

_LEAST_SHARE = 1e-6  # a segment may expect none of a class
# An alert outlasts its cause by a few windows, so a mirror looks like a shift of its own for as long.
_OWN_PART = 0.5


def expected(report: Report) -> Shares:
    """Reports stored by 0.1 have only the baseline."""
    return report.get("expected") or report["baseline"]


def _against(report: Report, name: str) -> str:
    usual = expected(report)
    return f"{'baseline' if usual == report['baseline'] else 'expected'} {percent(usual[name])}"


def _estimate(report: Report, name: str) -> str:
    return with_interval(report["prevalence"][name], report["lower"][name], report["upper"][name])


def level(report: Report, name: str) -> str:
    """Of a shifted class. An alert may rest on many windows, and then the latest alone can look ordinary."""
    evidence = report["evidence"][name]
    if "labels" in evidence:
        by_labels = f"{percent(evidence['share'])} by {count(evidence['labels'], 'label')}"
        return f"{by_labels} (the scores do not show it), {_against(report, name)}"
    rose = evidence["share"] > expected(report)[name]
    if evidence["windows"] > 1 and _certain_change(report, name, rose) <= 0:
        return f"{percent(evidence['share'])} over {evidence['windows']} windows, {_against(report, name)}"
    return f"{_estimate(report, name)}, {_against(report, name)}"


class Move(NamedTuple):
    name: str
    change: float
    is_mirror: bool


def moves(report: Report) -> list[Move]:
    """The window's shifted classes, led by the one that changed most for its size."""
    usual, evidence = expected(report), report["evidence"]
    changes = {name: evidence[name]["share"] - usual[name] for name in report["shifted"]}
    order = sorted(
        changes, key=lambda name: (-abs(changes[name]) / max(usual[name], _LEAST_SHARE), -changes[name])
    )
    found, moved, rest = [], 0.0, 1.0
    for name in order:
        change = changes[name]
        gave_way = -moved * usual[name] / max(rest, _LEAST_SHARE)
        is_mirror = gave_way * change > _OWN_PART * change**2
        found.append(Move(name, change, is_mirror))
        if not is_mirror:
            moved, rest = moved + change, rest - usual[name]
    return found


class Peak(NamedTuple):
    """The window in which a class was surest to be far from what was expected."""

    position: int  # in the history
    certain_change: float  # by the near end of the interval, so that a short window is no peak by chance
    size: float  # the same in standard deviations of one record, which compares rare and common classes
    figures: str
    misfit: MisfitCause | None


@dataclass(slots=True)
class Shift:
    name: str
    rose: bool
    position: int  # of its first window in the history
    extent: Extent
    peak: Peak
    onset: Since | None  # as the alert dates it, unless another class's shift led into this one
    mirrored_windows: int = 0
    # Cases beyond those expected, by segment and window.
    carriers: dict[str, dict[int, float]] = field(default_factory=dict)

    @property
    def positions(self) -> range:
        return range(self.position, self.position + self.extent.windows)

    @property
    def is_mirror(self) -> bool:
        return self.mirrored_windows >= _OWN_PART * self.extent.windows

    @property
    def is_from_the_start(self) -> bool:
        return bool(self.onset and self.onset["first_window"])

    def when(self) -> str:
        return f"{self.extent}, {count(self.extent.windows, 'window')}"

    def carried_by(self) -> str:
        segments = sorted(self.carriers, key=lambda segment: -sum(self.carriers[segment].values()))
        return f"Carried by {names(segments)}." if segments else ""

    def __str__(self) -> str:
        return f"{named(self.name)} {'reached' if self.rose else 'fell to'} {self.peak.figures}"


class Shifts:
    """Takes one stream's reports in order."""

    def __init__(self) -> None:
        self.ongoing: dict[str, Shift] = {}  # by class
        self._all: list[Shift] = []
        self._ended: list[Shift] = []  # in that order

    def add(self, report: Report, position: int) -> None:
        before, self.ongoing = self.ongoing, {}
        for name, change, is_mirror in moves(report) if report["shifted"] else ():
            rose, shift = change > 0, before.get(name)
            if shift is None or shift.rose != rose:
                peak, onset = _peak(report, name, rose, position), None if before else report.get("since")
                shift = Shift(name, rose, position, Extent.of(report), peak, onset)
                self._all.append(shift)
            else:
                shift.extent.add(report)
                if _certain_change(report, name, rose) > shift.peak.certain_change:
                    shift.peak = _peak(report, name, rose, position)
            shift.mirrored_windows += is_mirror
            self.ongoing[name] = shift
        self._ended += [shift for name, shift in before.items() if self.ongoing.get(name) is not shift]

    def since(self, position: int) -> list[Shift]:
        """Those with a window at or after it, and those that go on."""
        first = bisect_left(self._ended, position, key=lambda shift: shift.positions[-1])
        return [*self._ended[first:], *self.ongoing.values()]

    def largest_first(self) -> list[Shift]:
        listed = [shift for shift in self._all if not shift.is_mirror] or self._all
        return sorted(listed, key=lambda shift: -shift.peak.size)


def _certain_change(report: Report, name: str, rose: bool) -> float:
    usual = expected(report)[name]
    return report["lower"][name] - usual if rose else usual - report["upper"][name]


def _peak(report: Report, name: str, rose: bool, position: int) -> Peak:
    usual, change = expected(report)[name], _certain_change(report, name, rose)
    return Peak(
        position=position,
        certain_change=change,
        size=change / sqrt(max(usual * (1 - usual), _LEAST_SHARE)),
        figures=level(report, name),
        misfit=misfit_cause(report),
    )
