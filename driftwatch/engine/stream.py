"""One monitored series of windows, of a whole model or of one segment: a closed window in, its report out."""

from collections.abc import Collection
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.change_points import ChangeDetector, ChangeHistories
from driftwatch.engine.alerts.misfit import MisfitState
from driftwatch.engine.alerts.shift import Evidence
from driftwatch.engine.batch import NO_LABEL, Batch, time_range
from driftwatch.engine.estimate.accuracy import implied_accuracy
from driftwatch.engine.estimate.drift import DriftMemory
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.labels.memory import LabelMemory
from driftwatch.engine.labels.scoring import Scores
from driftwatch.engine.labels.window import LabelledWindow
from driftwatch.engine.report import ClassEvidence, Report, Shares, by_class, iso_time
from driftwatch.engine.step import Revision


class Latest(Struct):
    report: Any  # not checked against `Report`, whose fields may have changed since this one was stored
    closed_at: float  # wall clock
    ended_at: float | None  # event time


class Memory(Struct):
    """What a stream has concluded. It holds only for one reference and one size of window."""

    evidence: Evidence
    drift: DriftMemory | None = None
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
    training_shares: Floats
    change_block: int | None  # records to each value that ADWIN sees; None to look for no change points

    def fresh_memory(self) -> Memory:
        return Memory(Evidence.fresh(len(self.classes)))


class Judged(NamedTuple):
    report: Report
    unlabelled: LabelledWindow
    with_own_labels: LabelledWindow | None  # if nearly all records came with theirs
    top: Ints


class Stream:
    def __init__(self, model: ModelFacts, segment: str, fitted: FittedReference, state: StreamState) -> None:
        self.model, self.segment, self.fitted, self.state = model, segment, fitted, state
        self.windowed_records = 0
        self.labelled_windows = 0
        self.detectors = self._detectors()
        self._baseline = self._named(fitted.baseline)

    def judge(self, records: Batch, now: float) -> Judged:
        state, memory, fitted = self.state, self.state.memory, self.fitted
        expected = fitted.steady
        window, scored = fitted.estimator.read(records.scores, memory.warm_start)
        memory.drift = memory.drift or DriftMemory.fresh(len(expected.shares))
        estimate = fitted.estimate(memory.drift, window, expected)
        verdict = fitted.rule.update(memory.evidence, window, estimate, expected)
        if verdict.judged:
            memory.misfit.update(fitted.misfit.cause(window, scored))
        shares, lower, upper = memory.labels.correction.apply(fitted.baseline, window, estimate)
        readings = [
            fitted.baseline,
            window.mean_posterior,
            window.quantified,
            window.predicted,
            shares,
            window.mean_score,
        ]
        unlabelled = LabelledWindow(
            state.windows, window.records, np.array(readings), window.noise, np.zeros(len(shares), int)
        )
        with_own_labels = self._with_own_labels(unlabelled, records.labels, scored.top)
        hits = window.claimed_hits + fitted.unclaimed_hits.dot(shares)
        times = time_range(records.times)
        evidence = self._evidence(expected.shares)
        report: Report = {
            "model": self.model.name,
            "segment": self.segment,
            "window": state.windows,
            "records": window.records,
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
            "predicted": self._named(window.predicted),
            "actual": self._score(with_own_labels) if with_own_labels else None,
            "shifted": list(evidence),
            "misfit": memory.misfit.is_flagged,
            "misfit_cause": memory.misfit.cause if memory.misfit.is_flagged else None,
            "evidence": evidence,
            "judged": verdict.judged,
            "late": False,
            "tolerance": self._named(verdict.tolerance),
            "too_wild": [self.model.classes[k] for k in verdict.too_wild],
            **implied_accuracy(self.model.classes, hits, window.predicted, shares, window.records),
            "weights": self._named(shares / self.model.training_shares),
        }
        if self.detectors:
            self.detectors["confidence"].add(scored.confidence)
        if records.partitions is not None:
            state.partitions = set(records.partitions[np.diff(records.partitions, prepend=-1) != 0].tolist())
        memory.warm_start = window.quantified
        memory.latest = Latest(report, now, times[1] if times else None)
        state.windows += 1
        self.windowed_records += window.records
        return Judged(report, unlabelled, with_own_labels, scored.top)

    def describe_late(self, records: Batch, now: float) -> Report:
        """The report of records that missed their own windows. They change nothing that is remembered."""
        aside = Stream(
            replace(self.model, change_block=None), self.segment, self.fitted, deepcopy(self.state)
        )
        self.state.windows += 1
        self.windowed_records += len(records)
        report = aside.judge(records, now).report
        return report | {
            "late": True,
            "judged": False,
            "shifted": [],
            "evidence": {},
            "misfit": False,
            "misfit_cause": None,
        }

    def await_labels(self, window: LabelledWindow, records_so_far: int) -> None:
        self.state.memory.labels.await_labels(window, records_so_far)

    def add_labels(self, number: int, labels: Ints, top: Ints) -> Revision | None:
        """Count late labels of a window. Once nearly all have come, its report gets its true shares."""
        memory = self.state.memory
        if (window := memory.labels.count(number, labels)) is None:
            return None
        if self.detectors:
            self.detectors["errors"].add((labels != top).astype(float))
        if not window.is_labelled:
            return None
        self.learn(window)
        revision = Revision(self.segment, number, {"actual": self._score(window)})
        if memory.latest and memory.latest.report["window"] == number:
            memory.latest.report = memory.latest.report | revision.fields
        return revision

    def learn(self, window: LabelledWindow) -> None:
        self.state.memory.labels.learn(window)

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

    def _with_own_labels(
        self, window: LabelledWindow, labels: Ints | None, top: Ints
    ) -> LabelledWindow | None:
        if labels is None:
            return None
        counts = np.bincount(labels - NO_LABEL, minlength=len(window.counts) + 1)[1:]
        labelled = LabelledWindow(window.window, window.records, window.readings, window.noise, counts)
        if not labelled.is_labelled:
            return None
        if self.detectors:
            self.detectors["errors"].add((labels != top)[labels != NO_LABEL].astype(float))
        return labelled

    def _score(self, window: LabelledWindow) -> Shares:
        scores = self.state.memory.scores
        self.labelled_windows += window.window not in scores.errors
        return scores.add(window, self.model.classes)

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
