"""All that the server may show, frozen at one moment, so that no scrape mixes two windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftwatch.engine.labels.picking import WantedLabels
from driftwatch.engine.report import LabelProblem, Report
from driftwatch.engine.windowing.lateness import RecentRecords

DURATION_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0)


@dataclass(frozen=True)
class StreamView:
    model: str
    segment: str
    report: Report | None  # the latest
    closed_at: float
    windows: int
    windowed_records: int
    estimated_records: Mapping[str, float]  # by class
    shift_started_at: float | None
    accepted_at: float | None
    change_points: Mapping[str, int]
    labelled_windows: int
    errors: Mapping[str, float]
    actual: Mapping[str, float] | None
    audited: Mapping[str, float] | None


@dataclass(frozen=True)
class ModelView:
    name: str
    classes: Sequence[str]
    quantifier: str
    fingerprint: str
    window: str
    alert_on: Mapping[str, str] | None
    records: int
    dropped: Mapping[str, int]
    dropped_by_segment: Mapping[str, Mapping[str, int]]
    open_records: Mapping[str, int]  # by segment: those that are in no report yet
    labels: Mapping[str, int]
    wanted_labels: Sequence[WantedLabels]
    label_problem: LabelProblem | None
    version_records: Mapping[str, int]
    known_versions: Sequence[str]
    late_records: int
    recent_records: Mapping[str, RecentRecords]  # by segment
    overflow: int
    catching_up: bool
    stale_after: float
    durations: Sequence[int]  # windows in each of DURATION_BUCKETS, and beyond
    duration_sum: float

    @property
    def pending_picks(self) -> int:
        return sum(len(each.id_texts) for each in self.wanted_labels)


@dataclass(frozen=True)
class SourceView:
    name: str
    error: str | None
    lag: int | None
    behind: bool
    lost: int


@dataclass(frozen=True)
class LastAttempt:
    """Of the latest checkpoint or reload."""

    error: str | None
    succeeded_at: float


@dataclass(frozen=True)
class Snapshot:
    models: Sequence[ModelView]
    streams: Sequence[StreamView]
    sources: Sequence[SourceView]
    unrouted: Mapping[str, int]
    checkpoint: LastAttempt
    reload: LastAttempt
