"""Reports as `replay` prints them: a table to read, JSON Lines, or CSV."""

import csv
import os
import sys
from collections.abc import Callable, Iterator
from typing import Protocol

import msgspec

from driftwatch.engine.report import Report
from driftwatch.model import Model
from driftwatch.verdicts import caveats
from driftwatch.verdicts.shifts import moves
from driftwatch.verdicts.wording import count, looks_like_formula, printable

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
        self.has_header = False

    def write(self, reports: list[Report]) -> None:
        for report in reports:
            for row in _csv_rows(report):
                if not self.has_header:
                    self.rows.writerow(row)
                    self.has_header = True
                self.rows.writerow(row.values())


def _csv_rows(report: Report) -> Iterator[dict[str, object]]:
    """New columns go last, since scripts may read by position."""
    model, segment = _inert(report["model"]), _inert(report["segment"])
    actual, audited = report["actual"], report["audited"]
    for name in report["prevalence"]:
        yield {
            "model": model,
            "segment": segment,
            "window": report["window"],
            "records": report["records"],
            "start": report["start"],
            "end": report["end"],
            "class": _inert(name),
            "prevalence": report["prevalence"][name],
            "lower": report["lower"][name],
            "upper": report["upper"][name],
            "baseline": report["baseline"][name],
            "predicted": report["predicted"][name],
            "actual": actual and actual[name],
            "shifted": _flag(name in report["shifted"]),
            "misfit": _flag(report["misfit"]),
            "judged": _flag(report["judged"]),
            "expected": report["expected"][name],
            "quantified": report["quantified"][name],
            "mean_score": report["mean_score"][name],
            "audited": audited and audited["prevalence"][name],
            "audited_lower": audited and audited["lower"][name],
            "audited_upper": audited and audited["upper"][name],
            "too_wild": _flag(name in report["too_wild"]),
            "blind": _flag(report["blind"]),
            "reference": report["reference"],
        }


def _flag(is_set: bool) -> str:
    return "true" if is_set else "false"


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
        self.baseline = dict(zip(self.classes, model.engine.reference.baseline.tolist(), strict=True))
        self.colours = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        self.dated: bool | None = None

    def write(self, reports: list[Report]) -> None:
        if reports and self.dated is None:
            self.dated = reports[0]["start"] is not None
            print(*self._header(), sep="\n")
        sys.stdout.write("".join(f"{self._row(report)}\n" for report in reports))

    def _header(self) -> list[str]:
        names = [printable(name) for name in self.columns]
        last = "" if self.columns else "furthest from the expected"
        lines = [
            "Estimated true shares, with 95% intervals. ^ and v mark a shift up or down.\n",
            self._painted("1", self._line("window", "segment", "start (UTC)", "records", names, last)),
        ]
        if self.columns:
            shares = [f"{percent(self.baseline[name]):>6}" for name in self.columns]
            lines.append(self._painted("2", self._line("baseline", "", "", "", shares, "")))
        return lines

    def _row(self, report: Report) -> str:
        start = (report["start"] or "")[:16].replace("T", " ")
        segment = printable(report["segment"]) or "(all)"
        cells = ["no estimate" if report["blind"] else _cell(report, name) for name in self.columns]
        notes = [*([] if report["blind"] else self._findings(report)), *self._doubts(report)]
        return self._line(
            str(report["window"]), segment, start, f"{report['records']:,}", cells, "; ".join(notes)
        )

    def _findings(self, report: Report) -> Iterator[str]:
        prevalence, expected, shown = report["prevalence"], report["expected"], self.columns
        if not shown:
            shown = sorted(self.classes, key=lambda name: -abs(prevalence[name] - expected[name]))[:_MOVERS]
            for name in shown:
                yield f"{printable(name)} {_cell(report, name).strip()} from {percent(expected[name])}"
        elif any(percent(expected[name]) != percent(self.baseline[name]) for name in shown):
            yield f"expected {' '.join(percent(expected[name]) for name in shown)}"
        if report["shifted"]:
            shifts = [_shift(report, move.name) for move in moves(report) if not move.is_mirror]
            yield self._painted("31", f"SHIFT {', '.join(shifts)}")
        if audited := report["audited"]:
            shares = " ".join(percent(audited["prevalence"][name]) for name in shown)
            yield f"audited {shares} by {count(audited['labels'], 'label')}"

    def _doubts(self, report: Report) -> Iterator[str]:
        if cause := caveats.misfit_cause(report):
            yield self._painted("33", f"MISFIT: {caveats.MISFIT_CAUSES[cause]}")
        if unknown := caveats.unknown_versions(report):
            yield self._painted("33", caveats.without_reference(unknown, report["records"]))
        if not report["judged"] and not report["blind"]:
            yield "too few records to judge"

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


def _shift(report: Report, name: str) -> str:
    evidence = report["evidence"][name]
    change = f"{printable(name)} {percent(report['expected'][name])} -> {percent(evidence['share'])}"
    return f"{change} by {count(evidence['labels'], 'label')}" if "labels" in evidence else change


def _cell(report: Report, name: str) -> str:
    lower, upper = 100 * report["lower"][name], 100 * report["upper"][name]
    digits = 1 if upper - lower < 5 or upper < 10 else 0
    mark = ""
    if name in report["evidence"]:
        mark = " ^" if report["evidence"][name]["share"] > report["expected"][name] else " v"
    return f"{percent(report['prevalence'][name]):>6} ({lower:.{digits}f}-{upper:.{digits}f}){mark}"


WRITERS: dict[str, Callable[[Model], Writer]] = {"table": Table, "jsonl": JsonLines, "csv": Csv}
