"""What is said about one closed window."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Literal, NotRequired, TypedDict

from msgspec import to_builtins

lazy from driftwatch.arrays import Floats

Shares = dict[str, float]
MisfitCause = Literal["constant", "more_confident", "less_confident", "new_cluster", "other"]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ClassEvidence(TypedDict):
    share: float
    windows: int
    labels: NotRequired[int]  # only if the share is by labels, and not by the scores


class Audited(TypedDict):
    labels: int
    prevalence: Shares
    lower: Shares
    upper: Shares
    accuracy: float


class CorrectedBy(TypedDict):
    """The labelled windows that the estimate has learnt from, and their labels."""

    windows: int
    labels: int


class LabelProblem(TypedDict):
    reason: str
    detail: str


class Since(TypedDict):
    """The first window of a shift."""

    window: int
    start: str | None
    first_window: bool  # it has been so for as long as this reference has been used


class Accepted(TypedDict):
    window: int  # the first that was compared with the accepted level
    at: str | None  # the wall clock, where there is one


class VersionReport(TypedDict):
    records: int
    known: bool
    prevalence: Shares | None
    misfit: bool
    weights: Shares | None


class Report(TypedDict):
    model: str
    segment: str
    window: int
    records: int
    start: str | None
    end: str | None
    quantifier: str
    prevalence: Shares
    lower: Shares
    upper: Shares
    quantified: Shares
    mean_score: Shares
    baseline: Shares
    expected: Shares
    cycle: Literal["none", "day", "week"]
    accepted: Accepted | None
    predicted: Shares
    actual: Shares | None
    audited: Audited | None
    corrected_by: CorrectedBy | None
    label_problem: LabelProblem | None
    shifted: list[str]
    since: Since | None
    misfit: bool
    misfit_cause: MisfitCause | None
    evidence: dict[str, ClassEvidence]
    judged: bool
    late: bool
    tolerance: Shares
    too_wild: list[str]
    accuracy: float
    precision: dict[str, float | None]
    recall: dict[str, float | None]
    weights: Shares
    reference: str
    versions: dict[str, VersionReport] | None
    blind: bool


def named[T](classes: list[str], values: Iterable[T]) -> dict[str, T]:
    return dict(zip(classes, values))


def by_class(classes: list[str], values: Floats) -> Shares:
    return named(classes, values.tolist())


def each_by_class(classes: list[str], rows: Floats) -> list[Shares]:
    return list(map(dict, map(zip, repeat(classes), rows.tolist())))


def without_estimate(report: Report) -> Report:
    """For a window that nothing can be read from: the shares are those expected, and may be anything."""
    expected = report["expected"]
    report |= {"prevalence": expected.copy(), "quantified": expected.copy()}
    report |= {"lower": dict.fromkeys(expected, 0.0), "upper": dict.fromkeys(expected, 1.0)}
    report |= {"precision": dict.fromkeys(expected), "recall": dict.fromkeys(expected)}
    return report | {"weights": dict.fromkeys(expected, 1.0)}


def has_estimate(report: Report) -> bool:
    versions = report.get("versions")
    return not versions or any(each["known"] for each in versions.values())


def iso_time(seconds: float) -> str:
    return to_builtins(_EPOCH + timedelta(0, seconds))  # as `isoformat`, but with a Z and in half the time


def distance(report: Report) -> float:
    """Total variation between the estimate and the baseline."""
    return sum(abs(share - report["baseline"][name]) for name, share in report["prevalence"].items()) / 2
