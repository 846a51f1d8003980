"""How the constants of the estimate and of the shift rule are fitted, and what that is worth on a new stream.

Each constant is moved down and up by itself, which shows that the shipped values lie on a plateau. Then
each stream is left out in turn, and is scored with the best of all those settings for the other streams.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from types import ModuleType
from unittest.mock import patch

import numpy as np

from benchmarks.tables import print_header, print_row
from benchmarks.trust.natural import SCORE_COLUMNS
from benchmarks.trust.real_streams import Outcome, RealStream, Score, load_streams
from benchmarks.trust.setup import Study
from driftwatch.engine.alerts import tolerance
from driftwatch.engine.alerts.evidence import Evidence
from driftwatch.engine.alerts.shift import Mix
from driftwatch.engine.batch import Batch
from driftwatch.engine.estimate import departure, drift, incident
from driftwatch.engine.estimate.cuts import Cuts
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.memory import Memory
from driftwatch.engine.reference import axes
from driftwatch.engine.reference.expectation import Expectation
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings

CONSTANTS = {
    incident: ("SURGE", "SIZE", "SURGE_STARTS", "SHIFT_STARTS"),
    axes: ("WEAK",),
    departure: ("MOST_DRIFT", "FIRST_SWING", "FIRST_LEVEL", "SLOW_SHIFT"),
    drift: ("LEAN", "MISLEADING"),
    tolerance: ("SWINGS", "DOUBTS"),
}
STEP = 1.5
PLANTINGS = 3
Changes = dict[tuple[ModuleType, str], float]


class Trial:
    """A stream whose windows are read once, so that only what the constants govern is run again."""

    def __init__(self, stream: RealStream, plantings: int = PLANTINGS) -> None:
        rows = Batch(stream.reference.posteriors.T.copy(), stream.reference_times, stream.reference.labels)
        self._reference = Reference.of(list(stream.reference.classes), rows, None, None)
        self._settings = Settings(window=stream.window, cycle="none")
        fitted = FittedReference(self._reference, self._settings)
        self._runs = []
        for run in (stream, *map(stream.planted, range(100, 100 + plantings))):
            count, classes = len(run.traffic.labels) // run.window, len(run.traffic.classes)
            rows = np.arange(count * run.window).reshape(count, -1)
            cuts = Cuts([run.window] * count)
            windows, scored = fitted.estimator.read(run.traffic.posteriors[: rows.size].T.copy(), cuts, None)
            misfits = [cause is not None for cause in fitted.misfit.causes(windows.debiased, scored, cuts)]
            actual = np.eye(classes)[run.traffic.labels[rows]].mean(axis=1)
            self._runs.append((windows, misfits, actual, run.incidents))

    def score(self) -> Score:
        natural, *planted = self._outcomes(FittedReference(self._reference, self._settings))
        return Score.of(natural, planted)

    def _outcomes(self, fitted: FittedReference) -> Iterator[Outcome]:
        mix = Mix(fitted.noise, fitted.reading_error[None], {})
        for windows, misfits, actual, incidents in self._runs:
            classes, start = actual.shape[1], 0
            memory, (shares, alerts) = Memory(Evidence.fresh(classes)), np.zeros((2, *actual.shape))
            for is_misfit, alike in groupby(misfits):
                rows = slice(start, start + (count := len(list(alike))))
                expected = Expectation.stacked([fitted.steady] * count)
                estimates, verdicts = memory.compare(
                    fitted, fitted.rule, windows[rows], expected, mix, is_misfit=is_misfit
                )
                for at, shifts in enumerate(verdicts.shifts, start):
                    for k, shift in shifts.items():
                        alerts[at, k] = np.sign(shift.departure)
                shares[rows], start = estimates.shares, rows.stop
            yield Outcome(actual, fitted.baseline, windows.mean_score, shares, alerts, incidents)


def scores_with(changes: Changes, trials: list[Trial]) -> list[Score]:
    with ExitStack() as stack:
        for (module, name), value in changes.items():
            stack.enter_context(patch.object(module, name, value))
        return [trial.score() for trial in trials]


def loss(scores: list[Score]) -> float:
    """Both errors count alike, and a point of wrong pages costs as much as three of missed incidents."""
    mean = Score.mean(scores)
    wrong_pages = (mean.wrong_pages + mean.wrong_pages_between_incidents) / 2
    return float(np.log(mean.error * mean.incident_error) - mean.caught + 3 * wrong_pages)


def constants(study: Study) -> None:
    trials = [Trial(stream) for stream in load_streams(study.data)]
    print_header("Each constant moved by itself", ["constant", "value", *SCORE_COLUMNS, "loss"])
    tried = [scores_with({}, trials)]
    print_row("as shipped", "", *Score.mean(tried[0]), loss(tried[0]))
    for module, names in CONSTANTS.items():
        for name in names:
            for value in (getattr(module, name) / STEP, getattr(module, name) * STEP):
                tried.append(scores_with({(module, name): value}, trials))
                print_row(name, value, *Score.mean(tried[-1]), loss(tried[-1]))
    left_out = [
        min(tried, key=lambda scores, at=at: loss(scores[:at] + scores[at + 1 :]))[at]
        for at in range(len(trials))
    ]
    print_row("each stream left out", "", *Score.mean(left_out), loss(left_out))
