"""One monitored series of windows, of a whole model or of one segment: a closed window in, its report out."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.change_points import ChangeDetector, ChangeHistories
from driftwatch.engine.alerts.misfit import MisfitState
from driftwatch.engine.alerts.shift import Evidence, Verdict
from driftwatch.engine.batch import NO_LABEL, Batch
from driftwatch.engine.estimate.accuracy import implied_accuracy
from driftwatch.engine.estimate.drift import DriftMemory, Estimate
from driftwatch.engine.expected.expectations import Expectations
from driftwatch.engine.expected.expected import Outlook
from driftwatch.engine.expected.recent import Measured, RecentWindows
from driftwatch.engine.labels.memory import LabelMemory
from driftwatch.engine.labels.reading import Headline, ScoredWindow
from driftwatch.engine.labels.scoring import Scores
from driftwatch.engine.labels.vetting import are_complete
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.report import ClassEvidence, Report, Shares, by_class, iso_time, without_estimate
from driftwatch.engine.step import Revision
from driftwatch.engine.versions import Reading, VersionMemory, Versions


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
    warm_start: Floats | None = None
    latest: Latest | None = None


class StreamState(Struct):
    number: int  # unique in the model, even after a segment expires and returns
    memory: Memory
    windows: int = 0
    partitions: set[int] = set()  # that fed the latest window


class ModelFacts(Struct, frozen=True):
    """What all the streams of a model have in common."""

    name: str
    classes: list[str]
    quantifier: str
    fingerprint: str
    change_block: int | None  # records to each value that ADWIN sees; None to look for no change points

    def fresh_memory(self) -> Memory:
        return Memory(Evidence.fresh(len(self.classes)))


class Judged(NamedTuple):
    report: Report
    scored: ScoredWindow | None = None  # None if it has no estimate for labels to correct
    methods: Sequence[Floats] = ()  # the shares by each of scoring.METHODS


class Stream:
    def __init__(
        self,
        model: ModelFacts,
        segment: str,
        versions: Versions,
        expectations: Expectations,
        state: StreamState,
    ) -> None:
        self.model, self.segment, self.state = model, segment, state
        self.versions, self.fitted, self.expectations = versions, versions.first, expectations
        self.windowed_records = 0
        self.estimated_records = np.zeros(len(model.classes))  # by class
        self.labelled_windows = 0
        self.detectors = self._detectors()
        self._baseline = self._named(self.fitted.baseline)

    def judge(self, records: Batch, now: float) -> Judged:
        memory, outlook = self.state.memory, self.expectations.outlook(self.segment, records)
        reading = self.versions.read(records, memory.versions, memory.warm_start)
        if reading.is_blind:
            report = self._describe(records, reading, outlook, now)
            memory.latest = Latest(report, now, outlook.span[1] if outlook.span else None)
            return Judged(report)
        judged, estimate = self._judge(records, reading, outlook, now)
        self.expectations.to_change(self.segment).learn(
            outlook,
            reading.rows.unmixed,
            reading.window.unmixed_mean,
            bool(judged.report["shifted"]),
            estimate.drifting,
        )
        return judged

    def _judge(
        self, records: Batch, reading: Reading, outlook: Outlook, now: float
    ) -> tuple[Judged, Estimate]:
        state, memory, fitted = self.state, self.state.memory, reading.leader
        window, scored, expected, times = reading.window, reading.rows, outlook.expected, outlook.span
        estimate, verdict = self._compare(reading, outlook)
        hits = window.claimed_hits + fitted.unclaimed_hits.dot(estimate.shares)
        for_labels = ScoredWindow(
            state.windows,
            scored.calibrated,
            fitted.to_baseline,
            scored.top,
            Headline(estimate.shares, estimate.lower, estimate.upper, hits),
            estimate.drifting,
            expected.shares,
            fitted.baseline,
        )
        (shares, lower, upper, hits), corrected_by = memory.labels.correct(for_labels)
        methods = (
            fitted.baseline,
            window.mean_posterior,
            window.quantified,
            window.predicted,
            shares,
            window.mean_score,
        )
        evidence = self._evidence(expected.shares)
        if corrected_by:
            evidence = self._with_label_evidence(evidence, shares, expected, verdict)
        extent = state.windows, window.records, times[0] if times else None, now
        memory.recent.add(
            estimate.alerting + (shares - estimate.shares), window.unmixed_mean, outlook, extent
        )
        memory.recent.follow(
            {self.model.classes.index(name): each["windows"] for name, each in evidence.items()}
        )
        report: Report = {
            "model": self.model.name,
            "segment": self.segment,
            "window": state.windows,
            "records": len(records),
            "start": iso_time(times[0]) if times else None,
            "end": iso_time(times[1]) if times else None,
            "quantifier": self.model.quantifier,
            "prevalence": self._named(shares),
            "lower": self._named(np.minimum(np.maximum(lower, 0), shares)),
            "upper": self._named(np.maximum(np.minimum(upper, 1), shares)),
            "quantified": self._named(window.quantified),
            "mean_score": self._named(window.mean_score),
            "baseline": self._baseline.copy(),
            "expected": self._named(expected.shares),
            "cycle": outlook.cycle,
            "accepted": outlook.accepted.describe() if outlook.accepted else None,
            "predicted": self._named(window.predicted),
            "actual": self._by_own_labels(records.labels, for_labels, methods),
            "audited": None,
            "corrected_by": corrected_by,
            "label_problem": None,
            "shifted": list(evidence),
            "since": memory.recent.onset.describe() if memory.recent.onset else None,
            "misfit": memory.misfit.is_flagged,
            "misfit_cause": memory.misfit.cause if memory.misfit.is_flagged else None,
            "evidence": evidence,
            "judged": verdict.judged,
            "late": False,
            "tolerance": self._named(verdict.tolerance),
            "too_wild": [self.model.classes[k] for k in verdict.too_wild],
            **implied_accuracy(self.model.classes, hits, window.predicted, shares, window.records),
            "weights": self._named(shares / fitted.assumed_shares),
            "reference": self.model.fingerprint,
            "versions": reading.versions,
            "blind": False,
        }
        if self.detectors:
            self.detectors["confidence"].add(scored.confidence)
        if records.partitions is not None:
            state.partitions = set(records.partitions[np.diff(records.partitions, prepend=-1) != 0].tolist())
        memory.warm_start = window.quantified
        memory.latest = Latest(report, now, times[1] if times else None)
        state.windows += 1
        self.windowed_records += len(records)
        self.estimated_records += shares * len(records)
        return Judged(report, for_labels, methods), estimate

    def _compare(self, reading: Reading, outlook: Outlook) -> tuple[Estimate, Verdict]:
        memory, expected, within = self.state.memory, outlook.expected, None
        if memory.drift is None or reading.has_new_leader:
            memory.drift = DriftMemory.fresh(len(expected.shares))
        if reading.has_new_leader:
            memory.labels.unlearn(self.state.windows)
        estimate = reading.leader.estimate(memory.drift, reading.window, expected)
        if reading.mix:
            expected, within = expected.in_doubt_by(reading.mix.doubt), reading.mix.within
        verdict = self.fitted.rule.update(memory.evidence, reading.window, estimate, expected, within)
        if verdict.judged:
            memory.misfit.update(reading.misfit)
        return estimate, verdict

    def describe_late(self, records: Batch, now: float) -> Report:
        """The report of records that missed their own windows."""
        memory, outlook = self.state.memory, self.expectations.outlook(self.segment, records)
        reading = self.versions.read(records, deepcopy(memory.versions), memory.warm_start)
        return self._describe(records, reading, outlook, now) | {"late": True}

    def _describe(self, records: Batch, reading: Reading, outlook: Outlook, now: float) -> Report:
        """A report that judges nothing, and changes nothing that is remembered."""
        model = replace(self.model, change_block=None)
        aside = Stream(model, self.segment, self.versions, self.expectations, deepcopy(self.state))
        report = aside._judge(records, reading, outlook, now)[0].report
        report |= {"judged": False, "shifted": [], "since": None, "evidence": {}}
        report |= {"misfit": False, "misfit_cause": None, "blind": reading.is_blind}
        self.state.windows += 1
        self.windowed_records += len(records)
        if reading.unknown == len(records):
            return without_estimate(report)
        self.estimated_records += aside.estimated_records
        return report

    def measure_level(self) -> Measured | None:
        recent = self.state.memory.recent
        return recent.level(self.fitted.baseline, self.fitted.noise) if recent.count else None

    def expect_anew(self, before: Floats, after: Floats, *, is_own: bool) -> None:
        """The expected shares have moved, by this stream's `own` acceptance or by one of its segments'."""
        memory, classes = self.state.memory, self.model.classes
        memory.recent.has_been_accepted = True
        if memory.latest is None:
            return
        report = memory.latest.report
        memory.evidence.expect_more(after - before)
        expected = np.array(list(report.get("expected", report["baseline"]).values())) * after / before
        accepted = self.expectations.of(self.segment).state.accepted
        report = report | {"expected": self._named(expected / expected.sum())}
        report["accepted"] = accepted.describe() if accepted else None
        # An alert that a segment's part does not explain goes on.
        if is_own or not any(
            alert.direction * memory.evidence.level(k) > report["tolerance"][classes[k]]
            for k, alert in memory.evidence.alerts.items()
        ):
            memory.evidence = replace(Evidence.fresh(len(classes)), swings=memory.evidence.swings)
            memory.labels.alerts.start_afresh(self.state.windows)
            memory.recent.onset = None
            report |= {"shifted": [], "since": None, "evidence": {}}
        if memory.drift:
            memory.drift.level[:] = memory.drift.incidents[:] = 0
        memory.latest.report = report

    def note_errors(self, labels: Ints, top: Ints) -> None:
        if self.detectors:
            self.detectors["errors"].add((labels != top).astype(float))

    def score(self, window: int, methods: Floats, counts: Ints) -> Shares:
        """The true shares of a window that has its labels, by which each method's error is counted."""
        scores = self.state.memory.scores
        self.labelled_windows += window not in scores.errors
        return scores.add(window, methods, counts, self.model.classes)

    def revise(self, window: int, fields: dict[str, Any]) -> Revision:
        latest = self.state.memory.latest
        if latest and latest.report["window"] == window:
            latest.report = latest.report | fields
        return Revision(self.segment, window, fields)

    def lose_partitions(self, partitions: Collection[int]) -> None:
        """A stream that only these fed is another worker's from now on."""
        self.state.partitions.difference_update(partitions)
        if not self.state.partitions:
            self.forget()

    def forget(self) -> None:
        """Start fresh evidence, and export nothing until the next window closes."""
        self.state.memory = self.model.fresh_memory()
        self.detectors = self._detectors()

    def _detectors(self) -> dict[str, ChangeDetector]:
        block, histories = self.model.change_block, self.state.memory.change_points
        if block is None:
            return {}
        return {
            "confidence": ChangeDetector(histories.confidence, self.fitted.confidence_spread, block),
            "errors": ChangeDetector(histories.errors, self.fitted.error_spread, block),
        }

    def _by_own_labels(
        self, labels: Ints | None, scored: ScoredWindow, methods: Sequence[Floats]
    ) -> Shares | None:
        if labels is None:
            return None
        counts = np.bincount(labels - NO_LABEL, minlength=len(self.model.classes) + 1)[1:]
        if not are_complete(counts, len(labels), scored.expected):
            return None
        if self.detectors:
            self.note_errors(labels[labels != NO_LABEL], scored.top[labels != NO_LABEL])
        return self.score(scored.window, np.array(methods), counts)

    def _with_label_evidence(
        self, by_scores: dict[str, ClassEvidence], shares: Floats, expected: Expectation, verdict: Verdict
    ) -> dict[str, ClassEvidence]:
        watch, classes = self.fitted.watch(verdict.tolerance, expected), self.model.classes
        if not (found := self.state.memory.labels.shifts(shares, expected.shares, watch)):
            return by_scores
        either = {classes[k]: each for k, each in found.items()} | by_scores
        return {name: either[name] for name in classes if name in either}

    def _evidence(self, expected: Floats) -> dict[str, ClassEvidence]:
        evidence = self.state.memory.evidence
        return {
            self.model.classes[k]: {
                "share": min(1.0, max(0.0, float(expected[k]) + evidence.level(k))),
                "windows": alert.windows,
            }
            for k, alert in sorted(evidence.alerts.items())
        }

    def _named(self, values: Floats) -> Shares:
        return by_class(self.model.classes, values)
