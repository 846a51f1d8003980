"""What one stream's reports add up to. It takes them one at a time, and keeps only the latest."""

from collections import Counter
from typing import NamedTuple

from driftwatch.engine.report import MisfitCause, Report
from driftwatch.verdicts.caveats import misfit_cause, unknown_versions
from driftwatch.verdicts.errors import Errors
from driftwatch.verdicts.extent import Extent
from driftwatch.verdicts.shifts import Shifts, expected
from driftwatch.verdicts.wording import named, names


class Event(NamedTuple):
    """A change in what the shares are read or judged against."""

    position: int  # of the first window after it
    when: str
    text: str


class History:
    def __init__(self, first: Report) -> None:
        self.latest = first
        self.extent = Extent(first["window"])
        self.shifts = Shifts()
        self.errors = Errors()
        self.events: list[Event] = []
        self.shifted_windows = self.judged_windows = self.blind_windows = 0
        self.misfit_causes: Counter[MisfitCause] = Counter()  # windows
        self.wild_windows: Counter[str] = Counter()  # by class
        self.unknown_versions: Counter[str] = Counter()  # records
        self.misfit_extent: Extent | None = None  # from the first such window to the last
        self.follows_baseline = True  # no cycle or accepted level has moved what is expected
        self._steps_back = 0
        self._versions = _versions(first)  # that have served so far
        self._leading_version = next(iter(self._versions), None)
        self.add(first)

    def add(self, report: Report) -> None:
        position = self.extent.windows
        for text in (*self._yardstick_changes(report), *self._version_changes(report)):
            self.events.append(Event(position, Extent.of(report).beginning(), text))
        self.latest, earliest = report, self.extent.start
        self.extent.add(report)
        self._steps_back += position > 0 and self.extent.start < earliest
        self.follows_baseline &= expected(report) == report["baseline"]
        self.shifts.add(report, position)
        self.errors.add(report)
        self.shifted_windows += bool(report["shifted"])
        self.judged_windows += report["judged"]
        self.blind_windows += report.get("blind", False)
        if report["judged"] and report.get("too_wild"):
            self.wild_windows.update(report["too_wild"])
        if report.get("versions"):
            self.unknown_versions.update(unknown_versions(report))
        if cause := misfit_cause(report):
            self.misfit_causes[cause] += 1
            self.misfit_extent = self.misfit_extent or Extent(report["window"])
            self.misfit_extent.add(report)

    @property
    def misfit_windows(self) -> int:
        return self.misfit_causes.total()

    @property
    def runs_backwards(self) -> bool:
        return self._steps_back > self.extent.windows / 4

    def _yardstick_changes(self, report: Report) -> list[str]:
        before, cycle = self.latest, report.get("cycle", "none")
        if before.get("reference") and before.get("reference") != report.get("reference"):
            return ["New reference"]
        if before["baseline"] != report["baseline"]:
            return ["New baseline"]
        if (accepted := report.get("accepted")) != before.get("accepted"):
            return ["A new level was accepted" if accepted else "The accepted level was undone"]
        # Only the first departure: later, the whole's expected share moves with each window's segments.
        if self.follows_baseline and expected(before) == before["baseline"] != expected(report):
            if cycle != "none":
                return [f"The expected shares began to follow the time of {cycle}"]
            if not report["segment"]:
                return ["A new level was accepted in a segment"]
        return []

    def _version_changes(self, report: Report) -> list[str]:
        shares = _versions(report)
        changes = []
        if new := [name for name in shares if name not in self._versions]:
            changes.append(f"First records of version {names(new)}")
        self._versions |= shares
        # Not a bare majority, which an even split would hand back and forth.
        for name, share in shares.items():
            if share > 2 / 3 and name != self._leading_version:
                self._leading_version = name
                changes = [f"Version {named(name)} took over"]
        return changes


def _versions(report: Report) -> dict[str, float]:
    """The share of the window's records that each version served, largest first."""
    records = {name: each["records"] for name, each in (report.get("versions") or {}).items()}
    total = sum(records.values())
    return {name: records[name] / total for name in sorted(records, key=lambda name: -records[name]) if total}
