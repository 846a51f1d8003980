"""Reading each record against the reference of the version that scored it.

Each version's unmixed statistic has the true shares as its mean, so the parts of a window add up to one
estimate, however differently the versions are calibrated.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch import limits
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.misfit import MisfitState
from driftwatch.engine.batch import Batch, rows_of_version, stored_version, top_class, version_name
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, ScoredRecords, WindowEstimate, mixed
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.report import MisfitCause, VersionReport, by_class

OTHER_VERSIONS = "(other)"  # the unknown ones past `limits.VERSIONS`, as when the field is really an id
_TAKES_THE_LEAD = 2  # times the leader's records, so that an even split has one leader throughout
_MISFIT_MATTERS = 0.05  # of a window's records, for one version's misfit to be the window's


class VersionMemory(Struct):
    leader: str = ""
    misfits: dict[str, MisfitState] = {}


class VersionRecords:
    """Running totals. Only the unknown versions that were seen last are kept, so junk cannot fill memory."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = known
        self.counts = dict.fromkeys(known, 0)

    def add(self, versions: dict[str, VersionReport]) -> None:
        for name, each in versions.items():
            self.counts[name] = self.counts.pop(name, 0) + each["records"]
        for name in [name for name in self.counts if name not in self._known][: -2 * limits.VERSIONS]:
            del self.counts[name]


class Mix(NamedTuple):
    """What a window's versions mean for the shift rule."""

    within: Floats  # as in `UnmixingMap`
    doubt: Floats  # by class: the variance of how far they read the same traffic unlike the first does


class Reading(NamedTuple):
    window: WindowEstimate  # of the records whose version is known, if any is
    rows: ScoredRecords  # of all records
    misfit: MisfitCause | None
    leader: FittedReference  # of the version that scores most, which stands for all in reading drift
    has_new_leader: bool = False
    mix: Mix | None = None
    versions: dict[str, VersionReport] | None = None
    unknown: int = 0  # records

    @property
    def is_blind(self) -> bool:
        return 2 * self.unknown > len(self.rows.top)


class _Part(NamedTuple):
    rows: Ints
    fitted: FittedReference
    window: WindowEstimate
    scored: ScoredRecords


class Versions:
    """The fitted references of one stream. A model without versions has one, named ""."""

    def __init__(self, names: Collection[str], fit: Callable[[str], FittedReference]) -> None:
        self._fit, self._first_name = fit, next(iter(names))
        self._stored = {name: stored_version(name) for name in names}
        self._fitted: dict[str, FittedReference] = {}
        self.first = self[self._first_name]

    def __getitem__(self, name: str) -> FittedReference:
        if name not in self._fitted:
            self._fitted[name] = self._fit(name)
        return self._fitted[name]

    def read(self, records: Batch, memory: VersionMemory, warm_start: Floats | None) -> Reading:
        if not self._first_name:
            return self._as_first(records, warm_start)
        known, unknown = self._split(records)
        reports: dict[str, VersionReport] = {
            name: {"records": count, "known": False, "prevalence": None, "misfit": False, "weights": None}
            for name, count in unknown.items()
        }
        if not known:
            return self._as_first(records, warm_start)._replace(versions=reports, unknown=len(records))
        parts, misfit, left_out = {}, None, sum(unknown.values())
        for name, rows in known.items():
            fitted = self[name]
            scores = records.scores if len(rows) == len(records) else records.scores.take(rows, axis=1)
            part = parts[name] = _Part(rows, fitted, *fitted.estimator.read(scores, warm_start))
            reports[name], cause = _describe(part, memory.misfits.setdefault(name, MisfitState()))
            if cause and len(rows) >= _MISFIT_MATTERS * (len(records) - left_out):
                misfit = misfit or cause
        has_new_leader = self._follow_leader(memory, known)
        window, leader = mixed([part.window for part in parts.values()]), parts[memory.leader].fitted
        if len(parts) > 1:  # how far a mean posterior follows a shift is each version's own
            window.mean_posterior = leader.mean_posteriors.dot(window.unmixed_mean)
        scored = _in_order(list(parts.values()), window, records.scores)
        mix = self._mix({name: len(rows) / window.records for name, rows in known.items()})
        return Reading(window, scored, misfit, leader, has_new_leader, mix, reports, left_out)

    def _as_first(self, records: Batch, warm_start: Floats | None) -> Reading:
        window, rows = self.first.estimator.read(records.scores, warm_start)
        return Reading(window, rows, self.first.misfit.cause(window, rows), self.first)

    def _split(self, records: Batch) -> tuple[dict[str, Ints], dict[str, int]]:
        """The rows of each known version that is there, and the number of each unknown one's."""
        column = np.zeros(len(records), "S8") if records.versions is None else records.versions
        known, left = {}, len(records)
        for name, stored in self._stored.items():
            if left and len(rows := rows_of_version(column, stored)):
                known[name], left = rows, left - len(rows)
        if not left:
            return known, {}
        names, counts = np.unique(column[~np.isin(column, list(self._stored.values()))], return_counts=True)
        largest = np.argsort(-counts, kind="stable")[: limits.VERSIONS].tolist()
        unknown = {version_name(names[at]): int(counts[at]) for at in largest}
        if rest := left - sum(unknown.values()):
            unknown[OTHER_VERSIONS] = rest
        return known, unknown

    def _follow_leader(self, memory: VersionMemory, known: dict[str, Ints]) -> bool:
        """Returns whether one has given way to another."""
        largest, before = max(known, key=lambda name: len(known[name])), memory.leader
        if len(known[largest]) > _TAKES_THE_LEAD * len(known.get(before, ())):
            memory.leader = largest
        return memory.leader != (before or self._first_name)

    def _mix(self, parts: dict[str, float]) -> Mix | None:
        """Each reference has a sampling error of its own, which no number of windows averages out."""
        rest = 1 - parts.get(self._first_name, 0)
        if not rest:
            return None
        within, doubt = (1 - rest) * self.first.within, rest * rest * self.first.reading_error
        for name, part in parts.items():
            if name != self._first_name:
                within += part * self[name].within
                doubt += part * part * self[name].reading_error
        return Mix(within, doubt)


def _describe(part: _Part, misfit: MisfitState) -> tuple[VersionReport, MisfitCause | None]:
    fitted, shares = part.fitted, part.window.quantified
    cause = fitted.misfit.cause(part.window, part.scored)
    if len(part.rows) >= FEWEST_RECORDS:
        misfit.update(cause)
    report: VersionReport = {
        "records": len(part.rows),
        "known": True,
        "prevalence": by_class(fitted.classes, shares),
        "misfit": misfit.is_flagged,
        "weights": by_class(fitted.classes, shares / fitted.assumed_shares),
    }
    return report, cause


def _in_order(parts: list[_Part], window: WindowEstimate, scores: Floats) -> ScoredRecords:
    """A record of an unknown version says nothing, so it gets the window's own means."""
    if len(parts[0].rows) == scores.shape[1]:
        return parts[0].scored
    count, pieces = scores.shape[1], [part.scored for part in parts]
    places = np.full(count, window.records)
    places[np.concatenate([part.rows for part in parts])] = np.arange(window.records)
    if window.records < count:
        means = pieces[0].calibrated.mean(axis=1, keepdims=True), window.unmixed_mean[:, None]
        pieces.append(ScoredRecords(np.zeros(1, np.intp), np.zeros(1), *means))
    top, confidence, calibrated, unmixed = (
        np.concatenate(field, axis=-1).take(places, axis=-1) for field in zip(*pieces, strict=True)
    )
    if window.records < count:
        top, confidence = top_class(scores)
    return ScoredRecords(top, confidence, calibrated, unmixed)
