"""What is said about one closed window."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from driftwatch.arrays import Floats

Shares = dict[str, float]
MisfitCause = Literal["constant", "more_confident", "less_confident", "new_cluster", "other"]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ClassEvidence(TypedDict):
    share: float
    windows: int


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
    predicted: Shares
    actual: Shares | None
    shifted: list[str]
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


def by_class(classes: list[str], values: "Floats") -> Shares:
    return dict(zip(classes, values.tolist(), strict=True))


def iso_time(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def distance(report: Report) -> float:
    """Total variation between the estimate and the baseline."""
    return sum(abs(share - report["baseline"][name]) for name, share in report["prevalence"].items()) / 2
