"""A stretch of consecutive windows."""

from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Self

from driftwatch.engine.report import Report
from driftwatch.verdicts import wording


def seconds(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None


@dataclass(slots=True)
class Extent:
    first: int  # the numbers of the windows
    last: int = 0
    windows: int = 0
    records: int = 0
    start: float = inf  # the earliest and latest event time, in whichever order the records came
    end: float = -inf

    @classmethod
    def of(cls, report: Report) -> Self:
        extent = cls(report["window"])
        extent.add(report)
        return extent

    def add(self, report: Report) -> None:
        self.last = report["window"]
        self.windows += 1
        self.records += report["records"]
        start, end = seconds(report["start"]), seconds(report["end"])
        if start is not None and end is not None:
            self.start, self.end = min(self.start, start), max(self.end, end)

    @property
    def is_dated(self) -> bool:
        return self.start <= self.end

    def beginning(self) -> str:
        return wording.moment(self.start) if self.is_dated else f"window {self.first}"

    def __str__(self) -> str:
        if self.is_dated:
            return wording.period(self.start, self.end)
        return f"window {self.first}" if self.windows == 1 else f"windows {self.first} to {self.last}"
