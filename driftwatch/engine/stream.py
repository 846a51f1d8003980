"""One monitored series of windows, of a whole model or of one segment: a closed window in, its report out."""

from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.change_points import ChangeDetector
from driftwatch.engine.alerts.evidence import Evidence
from driftwatch.engine.alerts.shift import Shift, Verdicts
from driftwatch.engine.batch import NO_LABEL, Batch
from driftwatch.engine.estimate.drift import Estimates
from driftwatch.engine.expected.expectations import Expectations
from driftwatch.engine.expected.recent import Measured
from driftwatch.engine.figures import Figures
from driftwatch.engine.labelled_level import with_labels
from driftwatch.engine.labels.reading import ScoredWindow
from driftwatch.engine.labels.scoring import REPORTED
from driftwatch.engine.labels.vetting import are_complete
from driftwatch.engine.memory import Latest, Memory, StreamState
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.report import (
    ClassEvidence,
    Report,
    Shares,
    by_class,
    iso_time,
    without_estimate,
)
from driftwatch.engine.runs import Run, end_of_run, read_together
from driftwatch.engine.step import Revision
from driftwatch.engine.versions import Versions
from driftwatch.engine.windowing.windower import ClosedWindow


class ModelFacts(Struct, frozen=True):
    """What all the streams of a model have in common."""

    name: str
    classes: list[str]
    quantifier: str
    fingerprint: str
    change_block: int | None  # records to each value that ADWIN sees; None to look for no change points

    def fresh_memory(self) -> Memory:
        return Memory(Evidence.fresh(len(self.classes)))


class Judged(Struct, gc=False):
    report: Report
    records: Batch
    scored: ScoredWindow | None = None  # None if it has no estimate for labels to correct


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

    def judge(self, closed: Sequence[ClosedWindow], now: float) -> Iterator[Judged]:
        """Each window in turn. What labels teach between two of them counts for the later one."""
        for windows, is_late in read_together(closed):
            yield from self._read_and_judge(windows, now, is_late=is_late)

    def _read_and_judge(self, windows: list[Batch], now: float, *, is_late: bool) -> Iterator[Judged]:
        versions = self.state.memory.versions
        estimates, readings = self.versions.read(windows, deepcopy(versions) if is_late else versions)
        start = 0
        while start < len(windows):
            outlooks = self.expectations.outlooks(self.segment, windows[start : end_of_run(readings, start)])
            rows, start = slice(start, start + len(outlooks)), start + len(outlooks)
            run = Run(windows[rows], readings[rows], estimates[rows], outlooks)
            if is_late or run.readings[0].is_blind:
                yield self._describe(run, now, is_late=is_late)
            else:
                yield from self._judge_and_learn(run, now)

    def _judge_and_learn(self, run: Run, now: float) -> Iterator[Judged]:
        expected = self.expectations.to_change(self.segment)
        each = zip(self._judge(run, now), run.outlooks, run.readings, run.estimates.unmixed_mean, strict=True)
        for judged, outlook, reading, mean in each:
            assert judged.scored
            is_alerting = bool(judged.report["shifted"])
            expected.learn(outlook, reading.records, mean, is_alerting, judged.scored.drifting)
            yield judged

    def _judge(self, run: Run, now: float) -> Iterator[Judged]:
        state, memory, classes = self.state, self.state.memory, self.model.classes
        fitted = run.readings[0].leader
        expected = Expectation.stacked([outlook.expected for outlook in run.outlooks])
        estimates, verdicts = self._compare(run, expected)
        expected_shares = np.array([outlook.expected.corrected for outlook in run.outlooks])
        figures = Figures(fitted, run.estimates, estimates, expected_shares, verdicts.tolerance)
        for at, records in enumerate(run.records):
            reading, outlook = run.readings[at], run.outlooks[at]
            if verdicts.judged[at]:
                memory.misfit.update(reading.misfit)
            scored = ScoredWindow(
                state.windows,
                reading.records,
                fitted.to_baseline,
                figures.headlines[at],
                estimates.drifting.item(at),
                expected_shares[at],
                fitted.baseline,
                figures.methods[at],
            )
            headline, corrected_by = memory.labels.correct(scored)
            correction = figures.correct(at, headline) if corrected_by else None
            evidence = self._evidence(verdicts.shifts[at], scored.expected)
            if corrected_by:
                evidence = self._with_label_evidence(
                    evidence, scored, headline.shares, outlook.expected, verdicts.tolerance[at]
                )
            started, ended = outlook.span or (None, None)
            extent = state.windows, run.estimates.records.item(at), started, now
            memory.recent.add(
                estimates.alerting[at], run.estimates.unmixed_mean[at], correction, outlook, extent
            )
            memory.recent.follow({classes.index(name): each["windows"] for name, each in evidence.items()})

            report = self._report(run, at, figures, verdicts, evidence)
            report["actual"] = self._by_own_labels(records.labels, scored)
            report["corrected_by"] = corrected_by
            if self.detectors:
                self.detectors["confidence"].add(reading.records.confidence)
            if (partitions := records.partitions) is not None:
                state.partitions = set(partitions[np.diff(partitions, prepend=-1) != 0].tolist())
            memory.latest = Latest(report, now, ended)
            state.windows += 1
            self.windowed_records += report["records"]
            self.estimated_records += scored.methods[REPORTED] * report["records"]
            yield Judged(report, records, scored)

    def _report(
        self, run: Run, at: int, figures: Figures, verdicts: Verdicts, evidence: dict[str, ClassEvidence]
    ) -> Report:
        """Without the fields that say what labels came."""
        memory, outlook, estimated = self.state.memory, run.outlooks[at], figures.estimated(at)
        times, is_misfit = outlook.span, memory.misfit.is_flagged
        return {
            "model": self.model.name,
            "segment": self.segment,
            "window": self.state.windows,
            "records": len(run.records[at]),
            "start": iso_time(times[0]) if times else None,
            "end": iso_time(times[1]) if times else None,
            "quantifier": self.model.quantifier,
            "prevalence": estimated.prevalence,
            "lower": estimated.lower,
            "upper": estimated.upper,
            "quantified": figures.quantified[at],
            "mean_score": figures.mean_score[at],
            "baseline": self._baseline.copy(),
            "expected": figures.expected[at],
            "cycle": outlook.cycle,
            "accepted": outlook.accepted.describe() if outlook.accepted else None,
            "predicted": figures.predicted[at],
            "actual": None,
            "audited": None,
            "corrected_by": None,
            "label_problem": None,
            "shifted": list(evidence),
            "since": memory.recent.onset.describe() if memory.recent.onset else None,
            "misfit": is_misfit,
            "misfit_cause": memory.misfit.cause if is_misfit else None,
            "evidence": evidence,
            "judged": verdicts.judged[at],
            "late": False,
            "tolerance": figures.tolerance[at],
            "too_wild": [self.model.classes[k] for k in verdicts.too_wild[at]],
            "accuracy": estimated.accuracy,
            "precision": estimated.precision,
            "recall": estimated.recall,
            "weights": estimated.weights,
            "reference": self.model.fingerprint,
            "versions": run.readings[at].versions,
            "blind": False,
        }

    def _compare(self, run: Run, expected: Expectation) -> tuple[Estimates, Verdicts]:
        memory, first = self.state.memory, run.readings[0]
        if first.has_new_leader:
            memory.drift = memory.drift_before_misfit = None
            memory.labels.unlearn(self.state.windows)
        mix = self.versions.mix(run.readings, expected.shares, memory.versions)
        rule, is_misfit = self.fitted.rule, first.misfit is not None
        return memory.compare(first.leader, rule, run.estimates, expected, mix, is_misfit=is_misfit)

    def _describe(self, run: Run, now: float, *, is_late: bool) -> Judged:
        """A late or blind window's report. It judges nothing, and teaches nothing."""
        [records], [reading], [outlook] = run.records, run.readings, run.outlooks
        model = replace(self.model, change_block=None)
        aside = Stream(model, self.segment, self.versions, self.expectations, deepcopy(self.state))
        report = next(aside._judge(run, now)).report
        report |= {"judged": False, "shifted": [], "since": None, "evidence": {}, "late": is_late}
        report |= {"misfit": False, "misfit_cause": None, "blind": reading.is_blind}
        self.state.windows += 1
        self.windowed_records += len(records)
        if reading.unknown == len(records):
            report = without_estimate(report)
        else:
            self.estimated_records += aside.estimated_records
        if not is_late:
            self.state.memory.latest = Latest(report, now, outlook.span[1] if outlook.span else None)
        return Judged(report, records)

    def measure_level(self) -> Measured | None:
        memory = self.state.memory
        if not memory.recent.count:
            return None
        return with_labels(memory.recent.level(self.fitted.baseline, self.fitted.noise), memory)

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
        for drift in filter(None, (memory.drift, memory.drift_before_misfit)):
            drift.forget_level()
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

    def _by_own_labels(self, labels: Ints | None, scored: ScoredWindow) -> Shares | None:
        if labels is None:
            return None
        counts = np.bincount(labels - NO_LABEL, minlength=len(self.model.classes) + 1)[1:]
        if not are_complete(counts, len(labels), scored.expected):
            return None
        if self.detectors:
            self.note_errors(labels[labels != NO_LABEL], scored.top[labels != NO_LABEL])
        return self.score(scored.window, scored.methods, counts)

    def _with_label_evidence(
        self,
        by_scores: dict[str, ClassEvidence],
        scored: ScoredWindow,
        shares: list[float],
        expected: Expectation,
        tolerance: Floats,
    ) -> dict[str, ClassEvidence]:
        watch, classes = self.fitted.watch(tolerance, expected), self.model.classes
        if not (found := self.state.memory.labels.shifts(scored, shares, expected.corrected, watch)):
            return by_scores
        either = by_scores.copy()
        for k, by_labels in found.items():
            # The scores have missed this shift, so they say more only where they go further the same way.
            share = by_labels["share"]
            further = by_scores.get(classes[k], by_labels)["share"] - share
            if further * (share - scored.expected.item(k)) <= 0:
                either[classes[k]] = by_labels
        return {name: either[name] for name in classes if name in either}

    def _evidence(self, shifts: dict[int, Shift], expected: Floats) -> dict[str, ClassEvidence]:
        return {
            self.model.classes[k]: {
                "share": min(1.0, max(0.0, expected.item(k) + shift.departure)),
                "windows": shift.windows,
            }
            for k, shift in shifts.items()
        }

    def _named(self, values: Floats) -> Shares:
        return by_class(self.model.classes, values)
