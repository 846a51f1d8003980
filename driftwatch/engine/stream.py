"""One monitored series of windows: a whole model, or one of its segments."""

from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct, field

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import NO_LABEL, Batch
from driftwatch.engine.changes import ChangeDetector, ChangeHistory
from driftwatch.engine.lessons import METHODS, REMEMBERED, Correction, Outcome
from driftwatch.engine.misfit import MisfitState
from driftwatch.engine.profile import Profile
from driftwatch.engine.reading import Reading, read
from driftwatch.engine.report import ClassEvidence, Report, iso_time
from driftwatch.engine.shift import Evidence
from driftwatch.engine.windows import OpenWindow, time_range

_MOST_AWAITING = 2048  # windows
T = TypeVar("T")


class Memory(Struct):
    """What a stream has concluded. It holds only for one reference and one size of window."""

    evidence: Evidence
    misfit: MisfitState = field(default_factory=MisfitState)
    warm_start: Floats | None = None
    latest: Report | None = None
    closed_at: float = 0.0  # wall clock, for the latest report
    ended_at: float | None = None  # event time
    awaiting: dict[int, Outcome] = {}  # by window
    taught: dict[int, Outcome] = {}  # the latest windows that late labels nearly covered
    scores: dict[int, list[float]] = {}  # the error of each of METHODS, whenever the labels came
    actual: dict[str, float] | None = None  # in the newest of those windows
    confidence: ChangeHistory = field(default_factory=ChangeHistory)
    errors: ChangeHistory = field(default_factory=ChangeHistory)


class StreamState(Struct):
    number: int  # unique in the model, even after a segment expires and returns
    memory: Memory
    open: dict[int, OpenWindow] = {}  # by key; windows that go by count have the key 0
    windows: int = 0
    fed_at: float = 0.0  # running time
    partitions: set[int] = field(default_factory=set, name="lanes")  # that fed the latest window


class Subject(Struct, frozen=True):
    """What all the streams of a model have in common."""

    model: str
    classes: list[str]
    quantifier: str
    training_shares: Floats
    change_block: int | None  # records to each value that ADWIN sees; None to look for no change points


class Closed(NamedTuple):
    report: Report
    outcome: Outcome
    with_own_labels: Outcome | None  # if nearly all records came with theirs. Those score, but do not teach.
    top: Ints


class Stream:
    def __init__(self, subject: Subject, segment: str, profile: Profile, state: StreamState) -> None:
        self.subject, self.segment, self.profile, self.state = subject, segment, profile, state
        self.revision = 0
        self.windowed_records = 0
        self.labelled_windows = 0
        self._correction: Correction | None = None
        self._baseline = self._named(profile.baseline)
        self._tolerance = self._named(profile.rule.tolerance)

    @cached_property
    def detectors(self) -> dict[str, ChangeDetector]:
        block, memory = self.subject.change_block, self.state.memory
        if block is None:
            return {}
        return {
            "confidence": ChangeDetector(memory.confidence, self.profile.confidence_spread, block),
            "errors": ChangeDetector(memory.errors, self.profile.error_spread, block),
        }

    def close(self, records: Batch, now: float) -> Closed:
        state, memory, profile = self.state, self.state.memory, self.profile
        reading = read(profile, records.scores, memory.warm_start)
        judged = profile.rule.update(
            memory.evidence, reading.records, reading.departure, reading.departure_squares
        )
        if judged:
            memory.misfit.update(reading.misfit_p_value)
        self._correction = self._correction or Correction(list(memory.taught.values()))
        shares, lower, upper = self._correction.apply(profile.baseline, reading)
        readings = np.array(
            [profile.baseline, reading.mean_posterior, reading.shares, reading.predicted, shares]
        )
        outcome = Outcome(state.windows, reading.records, readings, reading.noise, np.zeros(len(shares), int))
        with_own_labels = self._with_own_labels(outcome, records.labels, reading.top)
        times = time_range(records.times)
        evidence = self._evidence()
        report: Report = {
            "model": self.subject.model,
            "segment": self.segment,
            "window": state.windows,
            "records": reading.records,
            "start": iso_time(times[0]) if times else None,
            "end": iso_time(times[1]) if times else None,
            "quantifier": self.subject.quantifier,
            "prevalence": self._named(shares),
            "lower": self._named(np.minimum(np.maximum(lower, 0), shares)),
            "upper": self._named(np.maximum(np.minimum(upper, 1), shares)),
            "baseline": self._baseline.copy(),
            "predicted": self._named(reading.predicted),
            "actual": self._score(with_own_labels) if with_own_labels else None,
            "shifted": list(evidence),
            "misfit": memory.misfit.windows_left > 0,
            "evidence": evidence,
            "judged": judged,
            "tolerance": self._tolerance.copy(),
            **self._implied(reading, shares),  # type: ignore[typeddict-item]
        }
        if self.detectors:
            self.detectors["confidence"].add(reading.confidence)
        if records.partitions is not None:
            state.partitions = set(records.partitions[np.diff(records.partitions, prepend=-1) != 0].tolist())
        memory.warm_start, memory.latest = reading.shares, report
        memory.closed_at, memory.ended_at = now, times[1] if times else None
        state.windows += 1
        self.windowed_records += reading.records
        self.revision += 1
        return Closed(report, outcome, with_own_labels, reading.top)

    def await_labels(self, outcome: Outcome, records_so_far: int) -> None:
        awaiting = self.state.memory.awaiting
        awaiting[outcome.window] = outcome
        while len(awaiting) > _MOST_AWAITING or next(iter(awaiting.values())).expires <= records_so_far:
            del awaiting[next(iter(awaiting))]

    def add_labels(self, window: int, labels: Ints, top: Ints) -> dict[str, float] | None:
        """Count late labels. Returns the window's true shares, once nearly all have come."""
        memory = self.state.memory
        if (outcome := memory.awaiting.get(window)) is None:
            return None
        self.revision += 1
        outcome.counts = outcome.counts + np.bincount(labels, minlength=len(outcome.counts))
        if outcome.counts.sum() >= outcome.records:
            del memory.awaiting[window]
        if self.detectors:
            self.detectors["errors"].add((labels != top).astype(float))
        if not outcome.is_labelled:
            return None
        self.teach(outcome)
        actual = self._score(outcome)
        if memory.latest and memory.latest["window"] == window:
            memory.latest = memory.latest | {"actual": actual}
        return actual

    def teach(self, outcome: Outcome) -> None:
        _remember(self.state.memory.taught, outcome.window, outcome)
        self._correction = None

    def forget(self) -> None:
        """Start fresh evidence, and export nothing until the next window closes."""
        self.state.memory = Memory(Evidence.fresh(len(self.subject.classes)))
        self.__dict__.pop("detectors", None)
        self._correction = None
        self.revision += 1

    def mean_errors(self) -> dict[str, float]:
        """The mean absolute error of each method, over the latest labelled windows."""
        scores = self.state.memory.scores.values()
        by_method = zip(METHODS, zip(*scores, strict=True), strict=False)
        return {method: sum(errors) / len(errors) for method, errors in by_method}

    def _with_own_labels(self, outcome: Outcome, labels: Ints | None, top: Ints) -> Outcome | None:
        if labels is None:
            return None
        counts = np.bincount(labels - NO_LABEL, minlength=len(outcome.counts) + 1)[1:]
        labelled = Outcome(outcome.window, outcome.records, outcome.readings, outcome.noise, counts)
        if not labelled.is_labelled:
            return None
        if self.detectors:
            self.detectors["errors"].add((labels != top)[labels != NO_LABEL].astype(float))
        return labelled

    def _score(self, outcome: Outcome) -> dict[str, float]:
        memory, actual = self.state.memory, outcome.counts / outcome.counts.sum()
        self.labelled_windows += outcome.window not in memory.scores
        errors = np.abs(outcome.readings - actual).sum(axis=1) / len(actual)
        _remember(memory.scores, outcome.window, errors.tolist())
        if outcome.window == next(reversed(memory.scores)):
            memory.actual = self._named(actual)
        return self._named(actual)

    def _evidence(self) -> dict[str, ClassEvidence]:
        evidence = self.state.memory.evidence
        return {
            self.subject.classes[k]: {
                "share": min(1.0, max(0.0, float(self.profile.baseline[k]) + evidence.level(k))),
                "windows": alert.windows,
            }
            for k, alert in sorted(evidence.alerts.items())
        }

    def _implied(self, reading: Reading, shares: Floats) -> dict[str, Any]:
        expected = reading.claimed_hits + self.profile.unclaimed_hits.dot(shares)
        hits = np.minimum(np.maximum(expected, 0), reading.predicted).tolist()
        one_record = 0.5 / reading.records

        def of(wholes: list[float]) -> dict[str, float | None]:
            parts = zip(self.subject.classes, hits, wholes, strict=True)
            return {name: min(1.0, hit / whole) if whole > one_record else None for name, hit, whole in parts}

        return {
            "accuracy": min(1.0, sum(hits)),
            "precision": of(reading.predicted.tolist()),
            "recall": of(shares.tolist()),
            "weights": self._named(shares / self.subject.training_shares),
        }

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.subject.classes, values.tolist(), strict=True))


def _remember(by_window: dict[int, T], window: int, value: T) -> None:
    """Keep the newest windows, in order, whichever order their labels came in."""
    in_order = not by_window or window >= next(reversed(by_window))
    by_window[window] = value
    if not in_order:
        for each in sorted(by_window):
            by_window[each] = by_window.pop(each)
    if len(by_window) > REMEMBERED:
        del by_window[next(iter(by_window))]
