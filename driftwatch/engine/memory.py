"""What is saved of one stream."""

from copy import deepcopy
from typing import Any

from msgspec import Struct, field

from driftwatch.engine.alerts.change_points import ChangeHistories
from driftwatch.engine.alerts.evidence import Evidence
from driftwatch.engine.alerts.misfit import MisfitState
from driftwatch.engine.alerts.shift import Mix, ShiftRule, Verdicts
from driftwatch.engine.estimate.departure import DriftMemory
from driftwatch.engine.estimate.drift import Estimates
from driftwatch.engine.estimate.window_estimate import WindowEstimates
from driftwatch.engine.expected.recent import RecentWindows
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.labels.memory import LabelMemory
from driftwatch.engine.labels.scoring import Scores
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.versions import VersionMemory


class Latest(Struct):
    report: Any  # not checked against `Report`, whose fields may have changed since this one was stored
    closed_at: float  # wall clock
    ended_at: float | None  # event time


class Memory(Struct):
    """What a stream has concluded. It holds only for one reference and one size of window."""

    evidence: Evidence
    drift: DriftMemory | None = None
    recent: RecentWindows = field(default_factory=RecentWindows)
    versions: VersionMemory = field(default_factory=VersionMemory)
    misfit: MisfitState = field(default_factory=MisfitState)
    change_points: ChangeHistories = field(default_factory=ChangeHistories)
    labels: LabelMemory = field(default_factory=LabelMemory)
    scores: Scores = field(default_factory=Scores)
    latest: Latest | None = None
    misfit_windows: int = 0  # the latest, in a row
    drift_before_misfit: DriftMemory | None = None

    def compare(
        self,
        leader: FittedReference,
        rule: ShiftRule,
        windows: WindowEstimates,
        expected: Expectation,
        mix: Mix,
        *,
        is_misfit: bool,
    ) -> tuple[Estimates, Verdicts]:
        """Estimate and judge some successive windows, which all fit or all do not, and learn from them."""
        self._follow_fit(len(windows.records), is_misfit)
        self.drift = self.drift or DriftMemory.fresh(len(leader.classes))
        estimates = leader.estimate(self.drift, windows, expected)
        return estimates, rule.update(self.evidence, windows, estimates, expected, mix, is_misfit=is_misfit)

    def _follow_fit(self, windows: int, is_misfit: bool) -> None:
        """What a spell of misfit taught is taken back when it ends.

        After a bad deploy, the return to normal would otherwise be read as an incident.
        """
        if is_misfit:
            if not self.misfit_windows:
                self.drift_before_misfit = deepcopy(self.drift)
            self.misfit_windows += windows
        elif self.misfit_windows:
            self.evidence.forget_latest(self.misfit_windows)
            self.drift, self.drift_before_misfit, self.misfit_windows = self.drift_before_misfit, None, 0


class StreamState(Struct):
    number: int  # unique in the model, even after a segment expires and returns
    memory: Memory
    windows: int = 0
    partitions: set[int] = set()  # that fed the latest window
