"""A stream's history as the page draws it: columns of shares, its shifts, and what changed when.

A share is sent as 16 bits of its arcsine, which keeps four figures of a rare class as of a common one
in a tenth of the room of JSON's digits. static/series.js reads it back.
"""

import base64
from array import array
from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from driftwatch.engine.report import Report
from driftwatch.verdicts.extent import seconds
from driftwatch.verdicts.history import History
from driftwatch.verdicts.shifts import expected

_MISSING = 0xFFFF
_ESTIMATE = ("prevalence", "lower", "upper")


class Series:
    """Takes reports with the same classes, in order."""

    def __init__(self, classes: list[str]) -> None:
        self.classes = classes
        self._windows: list[tuple[int, int, float | None, float | None, bool, bool, int]] = []
        self._shifted: dict[str, list[int]] = {}  # by class, the positions of its shifted windows
        self._shares = {field: array("f") for field in _ESTIMATE}  # by field: windows by classes, flat

    def add(self, report: Report) -> None:
        position, audited = len(self._windows), _audited(report)
        times = seconds(report["start"]), seconds(report["end"])
        is_blind = report.get("blind", False)
        flags = report["misfit"] or is_blind, report["judged"]
        self._windows.append((report["window"], report["records"], *times, *flags, audited.get("labels", 0)))
        for name in report["shifted"]:
            self._shifted.setdefault(name, []).append(position)
        fields = {
            "prevalence": report["prevalence"],
            "lower": report["lower"],
            "upper": report["upper"],
            "expected": expected(report),
            "predicted": report["predicted"],
            "actual": report["actual"],
            "audited": audited.get("prevalence"),
            "auditedLower": audited.get("lower"),
            "auditedUpper": audited.get("upper"),
        }
        for field, shares in fields.items():
            if shares and not (is_blind and field in _ESTIMATE):
                self._filled(field, position).extend([shares[name] for name in self.classes])

    def _filled(self, field: str, windows: int) -> array[float]:
        """The field's column, with the windows that lacked it marked as missing."""
        column = self._shares[field] if field in self._shares else self._shares.setdefault(field, array("f"))
        column.extend([nan] * (windows * len(self.classes) - len(column)))
        return column

    def as_json(self) -> dict[str, Any]:
        names = ("number", "records", "start", "end", "misfit", "judged", "auditLabels")
        return {
            "classes": self.classes,
            "windows": dict(zip(names, zip(*self._windows, strict=True), strict=True)),
            "shifted": [self._shifted.get(name, []) for name in self.classes],
            "shares": {field: self._packed(field) for field in self._shares},
        }

    def _packed(self, field: str) -> list[str]:
        """For each class, its windows. A share that never changes is sent once."""
        shares = np.array(self._filled(field, len(self._windows)), float).reshape(-1, len(self.classes))
        codes = np.rint(np.arcsin(np.sqrt(shares.clip(0, 1))) / (np.pi / 2) * (_MISSING - 1))
        by_class = np.nan_to_num(codes, nan=_MISSING).astype("<u2").T
        return [base64.b64encode((row if np.ptp(row) else row[:1]).tobytes()).decode() for row in by_class]


def _audited(report: Mapping[str, Any]) -> dict[str, Any]:
    return report.get("audited") or {}


def history_json(history: History, series: Series) -> dict[str, Any]:
    errors, baseline = history.errors, history.latest["baseline"]
    return series.as_json() | {
        "rarestFirst": sorted(baseline, key=baseline.__getitem__),
        "followsBaseline": history.follows_baseline,
        "shifts": [
            {
                "key": f"{shift.name} {shift.extent.first}",
                "name": shift.name,
                "first": shift.positions[0],
                "last": shift.positions[-1],
                "peak": shift.peak.position,
                "misfit": bool(shift.peak.misfit),
                "what": str(shift),
                "carriers": shift.carried_by(),
                "when": shift.when(),
            }
            for shift in history.shifts.largest_first()
        ],
        "events": [event._asdict() for event in history.events],
        "errors": {"basis": errors.describe(), "byMethod": errors.by_method()},
    }
