"""Reports as `replay` prints them: a table to read, JSON Lines, or CSV."""

import csv
import os
import sys
from collections.abc import Callable
from typing import Protocol

import msgspec

from driftwatch.engine.report import Report
from driftwatch.model import Model
from driftwatch.verdicts.wording import looks_like_formula, printable

_CLASSES_IN_COLUMNS = 4
_MOVERS = 3


def percent(share: float) -> str:
    return f"{100 * share:.2f}%" if 0 < share < 0.01 else f"{100 * share:.1f}%"


class Writer(Protocol):
    def write(self, reports: list[Report]) -> None: ...


class JsonLines:
    def __init__(self, _: Model) -> None:
        self.encoder = msgspec.json.Encoder()

    def write(self, reports: list[Report]) -> None:
        sys.stdout.write(self.encoder.encode_lines(reports).decode())


class Csv:
    """One row for each window and class."""

    def __init__(self, _: Model) -> None:
        self.rows = csv.writer(sys.stdout, lineterminator="\n")
        self.header = (
            "model,segment,window,records,start,end,class,prevalence,lower,upper,baseline,predicted,actual,"
            "shifted,misfit,judged\n"
        )

    def write(self, reports: list[Report]) -> None:
        for report in reports:
            sys.stdout.write(self.header)
            self.header = ""
            window = [_inert(report["model"]), _inert(report["segment"]), report["window"], report["records"]]
            shares = [
                report["prevalence"],
                report["lower"],
                report["upper"],
                report["baseline"],
                report["predicted"],
            ]
            for name in report["prevalence"]:
                actual = report["actual"] and report["actual"][name]
                flags = [
                    str(flag).lower()
                    for flag in (name in report["shifted"], report["misfit"], report["judged"])
                ]
                values = [each[name] for each in shares]
                self.rows.writerow(
                    [*window, report["start"], report["end"], _inert(name), *values, actual, *flags]
                )


def _inert(name: str) -> str:
    name = name.replace("\r", " ")
    return f"'{name}" if looks_like_formula(name) else name


class Table:
    """One line for each window, printed as it comes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = model.engine.reference.classes
        self.columns = self.classes if len(self.classes) <= _CLASSES_IN_COLUMNS else []
        self.widths = [max(20, len(printable(name)) + 1) for name in self.columns]
        self.colours = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        self.dated: bool | None = None

    def write(self, reports: list[Report]) -> None:
        if reports and self.dated is None:
            self.dated = reports[0]["start"] is not None
            print(*self._header(), sep="\n")
        sys.stdout.write("".join(f"{self._row(report)}\n" for report in reports))

    def _header(self) -> list[str]:
        baseline = dict(zip(self.classes, self.model.engine.reference.baseline.tolist(), strict=True))
        names = [printable(name) for name in self.columns]
        last = "" if self.columns else "furthest from the baseline"
        lines = [
            "Estimated true shares, with 95% intervals. ^ and v mark a shift up or down.\n",
            self._painted("1", self._line("window", "segment", "start (UTC)", "records", names, last)),
        ]
        if self.columns:
            shares = [f"{percent(baseline[name]):>6}" for name in self.columns]
            lines.append(self._painted("2", self._line("baseline", "", "", "", shares, "")))
        return lines

    def _row(self, report: Report) -> str:
        prevalence, baseline, evidence = report["prevalence"], report["baseline"], report["evidence"]
        notes = []
        if not self.columns:
            movers = sorted(self.classes, key=lambda name: -abs(prevalence[name] - baseline[name]))[:_MOVERS]
            notes = [
                f"{printable(name)} {_cell(report, name).strip()} from {percent(baseline[name])}"
                for name in movers
            ]
        if evidence:
            shifts = [
                f"{printable(name)} {percent(baseline[name])} -> {percent(each['share'])}"
                for name, each in evidence.items()
            ]
            notes.append(self._painted("31", f"SHIFT {', '.join(shifts)}"))
        if report["misfit"]:
            notes.append(self._painted("33", "MISFIT: not label shift, do not trust the shares"))
        if not report["judged"]:
            notes.append("too few records to judge")
        start = (report["start"] or "")[:16].replace("T", " ")
        segment = printable(report["segment"]) or "(all)"
        cells = [_cell(report, name) for name in self.columns]
        return self._line(
            str(report["window"]), segment, start, f"{report['records']:,}", cells, "; ".join(notes)
        )

    def _line(self, window: str, segment: str, start: str, records: str, cells: list[str], notes: str) -> str:
        parts = [f"{window:>8}"]
        parts += [f"{segment:<14}"] if self.model.config.segment_by else []
        parts += [f"{start:<16}"] if self.dated else []
        parts += [
            f"{records:>7}",
            *(cell.ljust(width) for cell, width in zip(cells, self.widths, strict=True)),
        ]
        return "  ".join([*parts, notes]).rstrip()

    def _painted(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colours else text


def _cell(report: Report, name: str) -> str:
    lower, upper = 100 * report["lower"][name], 100 * report["upper"][name]
    digits = 1 if upper - lower < 5 or upper < 10 else 0
    mark = ""
    if name in report["evidence"]:
        mark = " ^" if report["evidence"][name]["share"] > report["baseline"][name] else " v"
    return f"{percent(report['prevalence'][name]):>6} ({lower:.{digits}f}-{upper:.{digits}f}){mark}"


WRITERS: dict[str, Callable[[Model], Writer]] = {"table": Table, "jsonl": JsonLines, "csv": Csv}
