"""The daemon's engine, for use in your own process."""

from collections import Counter
from collections.abc import Sequence, Sized
from math import inf
from typing import Any

import numpy as np
from msgspec import MsgspecError
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from driftwatch.arrays import Floats, Ints
from driftwatch.engine import accepting
from driftwatch.engine.accepting import Change
from driftwatch.engine.batch import NO_ID, NO_LABEL, Batch, Segments, version_column
from driftwatch.engine.checkpoint.bundle import bundle, unbundle
from driftwatch.engine.checkpoint.codec import Part, unpack
from driftwatch.engine.engine import Engine
from driftwatch.engine.ids import hash_ids, id_texts, ids_from
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.report import Report
from driftwatch.engine.revised import KeptReports
from driftwatch.engine.settings import Settings, explain
from driftwatch.engine.step import Step
from driftwatch.engine.windowing.windower import Room
from driftwatch.errors import InputError
from driftwatch.formats.audit.chances import chances_given
from driftwatch.formats.python.scores import PythonScores
from driftwatch.formats.python.single_records import Fields, SingleRecords
from driftwatch.formats.values.columns import distinct, distinct_names, segment_name
from driftwatch.formats.values.times import read_array
from driftwatch.posteriors.classes import ClassIndex
from driftwatch.preflight.findings import Findings, examine
from driftwatch.quantifiers.blas import one_blas_thread

_NO_WALL_CLOCK = inf  # so that the same records give the same reports on any day
_DAY = 86400


class Monitor:
    """Class shares and shift alerts for each window of a classifier's posteriors.

    Args:
        posteriors: Held-out probabilities, one column per class; a data frame is read by name. Or one
            of two classes' probability, or the predicted classes, alone or with their confidence.
        labels: Their true classes.
        classes: The class of each column that has no name. Default: the labels, sorted.
        timestamps: Dates of the reference's rows, from which ordinary swings are learnt.
        segments: The segment of each row, from which segments get their own baselines.
        versions: The version of the model that scored each row. Each is then read against its own rows.
        model: The name in reports.
        **settings: ``window``, ``quantifier``, ``baseline``, ``tolerance`` and the like.

    >>> import numpy as np
    >>> scores = np.repeat([0.2, 0.8, 0.2, 0.8], [400, 100, 100, 400])
    >>> monitor = Monitor(scores, ["ham"] * 500 + ["spam"] * 500, window=1000)
    >>> (report,) = monitor.update(np.repeat([0.8, 0.2], [650, 350]))
    >>> round(report["prevalence"]["spam"], 2), report["shifted"]
    (0.75, ['ham', 'spam'])
    """

    def __init__(
        self,
        posteriors: ArrayLike,
        labels: ArrayLike,
        *,
        classes: Sequence[object] | None = None,
        timestamps: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        versions: ArrayLike | None = None,
        model: str = "default",
        **settings: Any,
    ) -> None:
        try:
            self._settings = Settings(**settings)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        self.classes = [str(name) for name in (_sorted_labels(labels) if classes is None else classes)]
        self._index = ClassIndex(self.classes)
        self._model = model
        self._scores = PythonScores(posteriors, self.classes, order_is_given=classes is not None)
        if self._scores.are_predicted_classes and "quantifier" not in settings:
            self._settings = Settings(**settings, quantifier="acc")
        rows = self._batch(self._scores.reference, timestamps, labels, None, versions)
        if rows.labels is None or (rows.labels == NO_LABEL).any():
            raise InputError("every row of the reference needs a label")
        self._reference = Reference.of(
            self.classes, rows, _segments(segments, len(rows)), self._settings.baseline
        )
        if self._settings.sanity_check:
            self._scores.start_checking(self._reference.labels)
        self._engine = self._new_engine()
        self._kept = KeptReports()
        self._singles = SingleRecords(self._index)
        self._dropped: Counter[str] = Counter()

    def update(
        self,
        posteriors: ArrayLike,
        *,
        timestamps: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        versions: ArrayLike | None = None,
    ) -> list[Report]:
        """Add records, and get the reports of the windows that closed. A bad row refuses the call."""
        has_fields = not (timestamps is labels is ids is segments is versions is None)
        fields = Fields(timestamps, labels, ids, segments, versions) if has_fields else None
        if self._singles.gather(posteriors, fields):
            return []
        engine = self._caught_up()
        if isinstance(posteriors, Sized) and len(posteriors) == 0:
            return []
        batch, of_records = self._records(posteriors, fields or Fields())
        reports = self._reports_of(engine.update(batch, of_records, _NO_WALL_CLOCK))
        if len(batch) == 1:
            self._singles.expect(posteriors, fields, self._room_after(batch))
        return reports

    def flush(self) -> list[Report]:
        """Close the open windows short, as at the end of a stream."""
        return self._reports_of(self._caught_up().flush(_NO_WALL_CLOCK))

    def take_audit(self) -> list[Any]:
        """The ids that ``audit`` has picked since the last call. Give their labels to `add_labels`."""
        wanted = self._caught_up().labels.wanted(self._kept.audit_from)
        if wanted:
            self._kept.audit_from = wanted[-1].window + 1
        return [each for window in wanted for each in ids_from(window.id_texts)]

    def add_labels(
        self,
        ids: ArrayLike,
        labels: ArrayLike,
        audit: ArrayLike = False,
        probabilities: ArrayLike | None = None,
    ) -> list[Report]:
        """Late labels for records that had `ids`. Returns the reports that they revised.

        ``audit=True`` says that they are of your own uniform random sample, and `probabilities` that each
        was drawn with that chance. The picks of `take_audit` need neither.
        """
        hashes = hash_ids(_values(ids, "ids", np.size(labels)))
        given = Batch(np.empty((0, len(hashes))), None, self._labels(labels, len(hashes)), hashes)
        chances = chances_given(audit, probabilities, len(hashes))
        if not (usable := (given.labels != NO_LABEL) & (hashes != NO_ID)).all():
            given, chances = given[usable], None if chances is None else chances[usable]
        return self._kept.revised(self._caught_up().add_labels(given, chances), self._model)

    def accept(self, segment: object = "", *, undo: bool = False) -> list[Change]:
        """Make the current level of the model, or of one segment, the expected one. Returns what changed."""
        streams, name = self._caught_up().streams, segment_name(segment)
        return accepting.undo(streams, name) if undo else accepting.accept(streams, name, _NO_WALL_CLOCK)

    @property
    def dropped(self) -> dict[str, int]:
        """By reason, the records that are in no report, such as those dated years ahead."""
        return dict(self._dropped)

    def save(self) -> bytes:
        """Open windows and evidence, for `restore`. The reference is not included."""
        return bundle(self._caught_up().parts() | {"kept": Part(self._kept)})

    def restore(self, state: bytes) -> list[Report]:
        """Continue from `save`. If `window` has changed, returns the windows that had to close short."""
        engine = self._new_engine()
        try:
            step = engine.restore(saved := unbundle(state), _NO_WALL_CLOCK)
            kept = unpack(saved["kept"], KeptReports) if "kept" in saved else KeptReports()
        except InputError:
            raise
        except (MsgspecError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a saved Monitor: {error}") from None
        self._singles.take()
        self._engine, self._kept, self._dropped = engine, kept, Counter()
        return self._reports_of(step)

    def _new_engine(self) -> Engine:
        with one_blas_thread:
            return Engine(self._reference, self._settings, model=self._model, segment_by="segments")

    def _caught_up(self) -> Engine:
        """The engine, once it has all the records given so far. Reach it in no other way."""
        if gathered := self._singles.take():
            self._engine.update(*self._records(*gathered), _NO_WALL_CLOCK)
        return self._engine

    def _room_after(self, record: Batch) -> Room:
        room = self._engine.room()
        if record.times is not None:  # a number near this one is in seconds too, and no other unit
            room = room.near(record.times.item(), _DAY)
        return room._replace(records=self._scores.sure_to_pass(room.records))

    def _records(self, posteriors: ArrayLike, fields: Fields) -> tuple[Batch, Segments | None]:
        timestamps, labels, ids, segments, versions = fields
        if (versions is None) == bool(self._reference.versions):
            raise InputError("give versions= both to Monitor and to update, or to neither")
        batch = self._batch(self._scores.read(posteriors), timestamps, labels, ids, versions)
        self._scores.check(batch.scores, batch.labels)
        if self._settings.span and (batch.times is None or np.isnan(batch.times).any()):
            raise InputError(f"windows of {self._settings.window} need a timestamp for every record")
        return batch, _segments(segments, len(batch))

    def _reports_of(self, step: Step) -> list[Report]:
        if step.drops:
            self._dropped.update(step.drops)
        return self._kept.keep(step, self._engine.labels.is_awaited) if step.reports else []

    def _batch(
        self,
        scores: Floats,
        timestamps: ArrayLike | None,
        labels: ArrayLike | None,
        ids: ArrayLike | None,
        versions: ArrayLike | None,
    ) -> Batch:
        count = scores.shape[1]
        batch = Batch(
            scores,
            times=None if timestamps is None else _times(timestamps, count),
            labels=None if labels is None else self._labels(labels, count),
            versions=None if versions is None else _versions(versions, count),
        )
        if ids is not None:
            batch.ids = hash_ids(given := _values(ids, "ids", count))
            batch.id_texts = id_texts(given, batch.ids) if self._settings.audit else None
        return batch

    def _labels(self, labels: ArrayLike, count: int) -> Ints:
        names, codes = distinct(_values(labels, "labels", count))
        numbers = [self._index.find(name) for name in names]
        if None in numbers:
            raise InputError(self._index.unknown(names[numbers.index(None)]))
        return np.array(numbers, np.int16)[codes]


def check(
    posteriors: ArrayLike,
    labels: ArrayLike,
    *,
    traffic: ArrayLike | None = None,
    traffic_timestamps: ArrayLike | None = None,
    **settings: Any,
) -> Findings:
    """Whether a model can be monitored, and how well: what ``driftwatch check --format json`` prints.

    It takes what `Monitor` does. `traffic` is real, unlabelled posteriors to hold the reference against.
    """
    monitor = Monitor(posteriors, labels, **settings)
    records = None if traffic is None else monitor._records(traffic, Fields(traffic_timestamps))[0]
    with one_blas_thread:
        return examine(monitor._reference, monitor._settings, records)


def _sorted_labels(labels: ArrayLike) -> list[object]:
    try:
        return np.unique(np.asarray(labels)).tolist()
    except TypeError:
        raise InputError("every row of the reference needs a label, and all of one type") from None


def _values(column: ArrayLike, name: str, count: int) -> list[Any]:
    values = column if isinstance(column, list) else np.asarray(column).ravel().tolist()
    _check_count(len(values), name, count)
    return values


def _check_count(given: int, name: str, rows: int) -> None:
    if given != rows:
        raise InputError(f"there are {given} {name} for {rows} rows")


def _times(timestamps: ArrayLike, count: int) -> Floats:
    array = np.asarray(timestamps).ravel()
    _check_count(len(array), "timestamps", count)
    times, faults = read_array(array)
    for row, fault in faults.items():
        raise InputError(f"row {row}: {fault.cause}")
    return times


def _versions(versions: ArrayLike, count: int) -> NDArray[np.bytes_]:
    """One name may stand for all rows."""
    if isinstance(versions, str | int):
        return version_column([segment_name(versions)], np.zeros(count, int))
    return version_column(*distinct_names(_values(versions, "versions", count)))


def _segments(segments: ArrayLike | None, count: int) -> Segments | None:
    if segments is None:
        return None
    return Segments(*distinct_names(_values(segments, "segments", count)))
