"""Reports together with their revisions, for callers that have no store to merge them in."""

from collections import Counter, deque
from collections.abc import Callable
from typing import cast

from msgspec import Struct, json

from driftwatch.engine.report import Report
from driftwatch.engine.step import Step

_MOST_HELD = 10_000  # reports


class KeptReports(Struct):
    """Reports that were given out, and may yet be revised. Each is JSON, which no caller can change."""

    by_segment: dict[str, dict[int, bytes]] = {}
    audit_from: int = 0  # the first window whose picks were not given out

    def keep(self, step: Step, is_awaiting: Callable[[str, int], bool]) -> list[Report]:
        """The step's reports, with what the same step revised in them."""
        reports = {(report["segment"], report["window"]): report for report in step.reports}
        for segment, window, fields in step.revisions:
            if (segment, window) in reports:
                reports[segment, window] = cast(Report, reports[segment, window] | fields)
        self._revise(step)
        for (segment, window), report in reports.items():
            if is_awaiting(segment, window):
                self.by_segment.setdefault(segment, {})[window] = json.encode(report)
        for segment in {segment for segment, _ in reports} & self.by_segment.keys():
            kept = self.by_segment[segment]
            while kept and not is_awaiting(segment, oldest := next(iter(kept))):
                del kept[oldest]
        return list(reports.values())

    def revised(self, step: Step, model: str) -> list[Report]:
        """A report that was given out by a release that kept none has only its name and what is new."""
        fields = self._revise(step)
        return [
            cast(Report, {"model": model, "segment": key[0], "window": key[1]} | each)
            for key, each in fields.items()
        ]

    def _revise(self, step: Step) -> dict[tuple[str, int], dict[str, object]]:
        revised: dict[tuple[str, int], dict[str, object]] = {}
        for segment, window, fields in step.revisions:
            kept = self.by_segment.get(segment, {})
            before = json.decode(kept[window]) if window in kept else revised.get((segment, window), {})
            revised[segment, window] = before | fields
            if window in kept:
                kept[window] = json.encode(revised[segment, window])
        return revised


class HeldReports:
    """Holds each report back until its labels have come, `delay` of its stream's windows later."""

    def __init__(self, delay: int | None) -> None:
        self._delay = delay
        self._held: deque[tuple[Report, int]] = deque()  # each with how many its stream had judged by then
        self._by_window: dict[tuple[str, int], Report] = {}
        self._judged: Counter[str] = Counter()

    def through(self, step: Step) -> list[Report]:
        """The reports that can change no more, in their order."""
        if self._delay is None:
            return step.reports
        for report in step.reports:
            segment = report["segment"]
            self._judged[segment] += not report["late"]
            self._held.append((report, self._judged[segment]))
            self._by_window[segment, report["window"]] = report
        for segment, window, fields in step.revisions:
            if held := self._by_window.get((segment, window)):
                held.update(fields)  # type: ignore[typeddict-item]
        ready = []
        while self._held and self._is_final(*self._held[0], self._delay):
            ready.append(self._held.popleft()[0])
            del self._by_window[ready[-1]["segment"], ready[-1]["window"]]
        return ready

    def rest(self) -> list[Report]:
        rest = [report for report, _ in self._held]
        self._held.clear()
        self._by_window.clear()
        return rest

    def _is_final(self, report: Report, judged_then: int, delay: int) -> bool:
        # A segment that has fallen silent must not hold all others back without end.
        is_stuck = len(self._held) > _MOST_HELD + delay * len(self._judged)
        return is_stuck or report["late"] or self._judged[report["segment"]] >= judged_then + delay
