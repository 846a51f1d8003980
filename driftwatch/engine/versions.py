"""Reading each record against the reference of the version that scored it.

Each version's unmixed statistic has the true shares as its mean, so the parts of a window add up to one
estimate, however differently the versions are calibrated.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from driftwatch import limits
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.alerts.misfit import MisfitState
from driftwatch.engine.alerts.shift import Mix
from driftwatch.engine.batch import Batch, rows_of_version, stored_version, version_name
from driftwatch.engine.estimate.cuts import Cuts, side_by_side
from driftwatch.engine.estimate.records import InterleavedRecords, ScoredRecords, WindowRecords
from driftwatch.engine.estimate.window_estimate import FEWEST_RECORDS, WindowEstimates, mixed
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.report import MisfitCause, Shares, VersionReport, each_by_class

OTHER_VERSIONS = "(other)"  # the unknown ones past `limits.VERSIONS`, as when the field is really an id
_TAKES_THE_LEAD = 2  # times the leader's records, so that an even split has one leader throughout
_MISFIT_MATTERS = 0.05  # of a window's records, for one version's misfit to be the window's


class VersionMemory(Struct):
    leader: str = ""
    misfits: dict[str, MisfitState] = {}
    warm_starts: dict[str, Floats] = {}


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


class Reading(Struct, gc=False):
    """Of one window."""

    records: WindowRecords
    misfit: MisfitCause | None
    leader: FittedReference  # of the version that scores most, which stands for all in reading drift
    has_new_leader: bool = False
    versions: dict[str, VersionReport] | None = None
    unknown: int = 0  # records
    is_blind: bool = False


class _Part(NamedTuple):
    """One version's records in some windows."""

    rows: Ints
    windows: list[int]  # those that have any
    estimates: WindowEstimates
    scored: ScoredRecords
    causes: list[MisfitCause | None]


class _Found(NamedTuple):
    """Of one version in one window."""

    records: int
    prevalence: Shares
    weights: Shares
    cause: MisfitCause | None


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

    def read(self, windows: Sequence[Batch], memory: VersionMemory) -> tuple[WindowEstimates, list[Reading]]:
        """A window's estimate is of the records whose version is known, if any is."""
        cuts = Cuts([len(each) for each in windows])
        scores = side_by_side([each.scores for each in windows])
        if not self._first_name:
            estimates, scored, causes = self._read_as("", scores, cuts, memory)
            records = [WindowRecords(scored, rows) for rows in cuts.slices]
            return estimates, [Reading(*each, self.first) for each in zip(records, causes, strict=True)]

        column = np.concatenate(
            [np.zeros(len(each), "S8") if each.versions is None else each.versions for each in windows]
        )
        rows_of = {name: rows_of_version(column, stored) for name, stored in self._stored.items()}
        counts = {name: cuts.counts(rows) for name, rows in rows_of.items()}
        known = list(map(sum, zip(*counts.values(), strict=True)))
        if not all(known):  # such a window is read as the first version's, to have something to show
            strays = np.flatnonzero(np.equal(known, 0).repeat(cuts.sizes))
            rows_of[self._first_name] = np.union1d(rows_of[self._first_name], strays)
            counts[self._first_name] = cuts.counts(rows_of[self._first_name])
        parts = {
            name: self._part(name, rows, counts[name], scores, memory)
            for name, rows in rows_of.items()
            if len(rows)
        }
        estimates = mixed([(part.windows, part.estimates) for part in parts.values()], len(cuts))
        means = estimates.mean_posterior.copy(), estimates.unmixed_mean  # the first is replaced below
        placed = [(part.rows, part.scored) for part in parts.values()]
        together = InterleavedRecords(scores, cuts, placed, *means)

        readings = []
        for at, (rows, found) in enumerate(zip(cuts.slices, self._by_window(parts, known), strict=True)):
            reading = Reading(WindowRecords(together, rows), None, self.first, versions={})
            if unknown := len(windows[at]) - known[at]:
                reading.versions, reading.unknown = self._unknown(column[rows]), unknown
                reading.is_blind = 2 * unknown > len(windows[at])
            if found:
                self._follow(reading, found, memory)
            if len(found) > 1:  # how far a mean posterior follows a shift is each version's own
                estimates.mean_posterior[at] = reading.leader.mean_posteriors.dot(estimates.unmixed_mean[at])
            readings.append(reading)
        return estimates, readings

    def mix(self, readings: Sequence[Reading], expected: Floats, memory: VersionMemory) -> Mix:
        """A version that has scored nothing in this stream is left out, so that it need not be fitted."""
        noise = np.matvec(self.first.within, expected)
        if not self._first_name:
            return Mix(noise, self.first.reading_error[None], {})
        later = [name for name in self._stored if name != self._first_name and name in memory.warm_starts]
        totals = [len(each.records) - each.unknown or 1 for each in readings]
        parts: dict[str, Floats] = {}
        mixture = noise
        for name in later:
            own = [[_known_records(each, name) / total] for each, total in zip(readings, totals, strict=True)]
            parts[name] = np.array(own)
            mixture = mixture + parts[name] * (np.matvec(self[name].within, expected) - noise)
        return Mix(
            mixture, np.array([self[name].reading_error for name in (self._first_name, *later)]), parts
        )

    def _read_as(
        self, name: str, scores: Floats, cuts: Cuts, memory: VersionMemory
    ) -> tuple[WindowEstimates, ScoredRecords, list[MisfitCause | None]]:
        fitted = self[name]
        estimates, scored = fitted.estimator.read(scores, cuts, memory.warm_starts.get(name))
        memory.warm_starts[name] = estimates.by_quantifier[-1].copy()
        return estimates, scored, fitted.misfit.causes(estimates.debiased, scored, cuts)

    def _part(self, name: str, rows: Ints, counts: list[int], scores: Floats, memory: VersionMemory) -> _Part:
        """`counts` are of its rows in each window."""
        own = scores if len(rows) == scores.shape[1] else scores.take(rows, axis=1)
        windows = [at for at, count in enumerate(counts) if count]
        return _Part(rows, windows, *self._read_as(name, own, Cuts([counts[at] for at in windows]), memory))

    def _by_window(self, parts: dict[str, _Part], known: list[int]) -> list[dict[str, _Found]]:
        found: list[dict[str, _Found]] = [{} for _ in known]
        for name, part in parts.items():
            fitted, shares = self[name], part.estimates.quantified
            named = (each_by_class(fitted.classes, each) for each in (shares, shares / fitted.assumed_shares))
            counts = part.estimates.records[:, 0].astype(int).tolist()
            for at, *fields in zip(part.windows, counts, *named, part.causes, strict=True):
                if known[at]:
                    found[at][name] = _Found(*fields)
        return found

    def _unknown(self, column: NDArray[np.bytes_]) -> dict[str, VersionReport]:
        names, counts = np.unique(column[~np.isin(column, list(self._stored.values()))], return_counts=True)
        largest = np.argsort(-counts, kind="stable")[: limits.VERSIONS].tolist()
        unknown = {version_name(names[at]): int(counts[at]) for at in largest}
        if rest := int(counts.sum()) - sum(unknown.values()):
            unknown[OTHER_VERSIONS] = rest
        return {
            name: {"records": count, "known": False, "prevalence": None, "misfit": False, "weights": None}
            for name, count in unknown.items()
        }

    def _follow(self, reading: Reading, found: dict[str, _Found], memory: VersionMemory) -> None:
        """Completes the reading with each known version's report and misfit, and with which one leads."""
        assert reading.versions is not None
        counts = {name: each.records for name, each in found.items()}
        for name, (records, prevalence, weights, cause) in found.items():
            misfit = memory.misfits.setdefault(name, MisfitState())
            if records >= FEWEST_RECORDS:
                misfit.update(cause)
            if cause and records >= _MISFIT_MATTERS * sum(counts.values()):
                reading.misfit = reading.misfit or cause
            reading.versions[name] = {
                "records": records,
                "known": True,
                "prevalence": prevalence,
                "misfit": misfit.is_flagged,
                "weights": weights,
            }
        largest, before = max(counts, key=counts.__getitem__), memory.leader
        if counts[largest] > _TAKES_THE_LEAD * counts.get(before, 0):
            memory.leader = largest
        reading.leader = self[memory.leader]
        reading.has_new_leader = memory.leader != (before or self._first_name)


def _known_records(reading: Reading, name: str) -> int:
    return reading.versions[name]["records"] if reading.versions and name in reading.versions else 0
