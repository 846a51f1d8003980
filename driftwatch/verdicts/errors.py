"""How wrong each way of reading a share has been, by the labels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from driftwatch.verdicts.wording import count

METHODS = {
    "prevalence": "estimate",
    "quantified": "quantifier alone",
    "mean_score": "mean score",
    "baseline": "MLPE (no change)",
    "predicted": "counting (CC)",
}


class Errors:
    """The mean absolute error of a share: against full labels, or else against the audited shares."""

    def __init__(self) -> None:
        self._totals: dict[str, dict[str, float]] = {"labelled": {}, "audited": {}}
        self._windows: dict[str, Counter[str]] = {"labelled": Counter(), "audited": Counter()}

    def add(self, report: Mapping[str, Any]) -> None:
        audited = report.get("audited")
        truth = report["actual"] or (audited and audited["prevalence"])
        if not truth or not report["judged"]:
            return
        basis = "labelled" if report["actual"] else "audited"
        totals = self._totals[basis]
        for field in METHODS:
            if shares := report.get(field):
                error = sum(abs(shares[name] - share) for name, share in truth.items()) / len(truth)
                totals[field] = totals.get(field, 0.0) + error
                self._windows[basis][field] += 1

    @property
    def basis(self) -> str:
        return "labelled" if self._totals["labelled"] else "audited"

    @property
    def windows(self) -> int:
        return self._windows[self.basis]["prevalence"]

    def describe(self) -> str:
        basis = f"Mean absolute error of a share, over {count(self.windows, f'{self.basis} window')}."
        if self.basis == "labelled":
            return basis
        return f"{basis} An audited share leans on the estimate, which flatters it."

    def by_method(self) -> dict[str, float]:
        """Only those that every window has, as means over different windows do not compare."""
        totals, windows = self._totals[self.basis], self._windows[self.basis]
        return {
            METHODS[field]: total / self.windows
            for field, total in totals.items()
            if windows[field] == self.windows
        }
