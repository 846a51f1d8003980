"""Bringing labels to a model's streams: picks go out as windows close, and labels come back by id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import NO_ID, NO_TEXT, WHOLE, Batch
from driftwatch.engine.labels.delayed import DelayedLabels, reveal
from driftwatch.engine.labels.join import Arrivals, LabelJoin
from driftwatch.engine.labels.memory import LabelMemory
from driftwatch.engine.labels.picking import Picks, WantedLabels, pick
from driftwatch.engine.labels.problems import NO_IDS, OVERDUE, UNMATCHED, label_problem
from driftwatch.engine.labels.reading import SHARES, ScoredWindow
from driftwatch.engine.labels.sketch import doubt_levels, sketch_totals
from driftwatch.engine.labels.vetting import is_complete
from driftwatch.engine.labels.window import Answers, LabelledWindow, Labels
from driftwatch.engine.report import LabelProblem
from driftwatch.engine.settings import Settings
from driftwatch.engine.step import Revision
from driftwatch.engine.stream import Judged, Stream
from driftwatch.engine.streams import Streams


class LateLabels:
    def __init__(self, streams: Streams, settings: Settings, segmented: bool, delay: int | None) -> None:
        """With a `delay`, the labels are the records' own, and come that many windows late."""
        self._streams, self._audit = streams, settings.audit
        self.join = LabelJoin(settings.label_retention, segmented)
        self._delayed = None if delay is None else DelayedLabels(delay)

    @property
    def problem(self) -> LabelProblem | None:
        """Why the model's labels are doing no good."""
        whole = self._streams.whole.state
        if self._streams.has_lapsed_alert:
            return label_problem(OVERDUE)
        if self._audit and whole.memory.labels.lacks_ids:
            return label_problem(NO_IDS)
        # A Kafka worker also reads the labels of the other workers' records, any number in a row.
        if (
            self.join.matches_nothing
            and whole.memory.latest
            and not (whole.partitions and self.join.has_matched)
        ):
            return label_problem(UNMATCHED)
        return label_problem(whole.memory.labels.problem(whole.windows))

    def wanted(self, first_window: int = 0) -> list[WantedLabels]:
        return list(self._streams.whole.state.memory.labels.wanted(first_window)) if self._audit else []

    def is_awaited(self, segment: str, window: int) -> bool:
        """Whether labels can still revise that window's report."""
        stream = self._streams.find(segment)
        return stream is not None and window in stream.state.memory.labels.awaiting

    def after_window(self, stream: Stream, judged: Judged) -> list[Revision]:
        """Picks from the window, has it wait for labels, and notes in its report what is wrong with them."""
        revisions, records = [], judged.records
        if self._delayed:
            revisions = self._play_back(self._delayed, stream, judged, records.labels)
        elif judged.scored and (records.ids is not None or self._audit):
            revisions = self._await_by_id(stream, judged.scored, records)
        self._streams.note_lapse(stream)
        if stream.segment == WHOLE:
            self.join.after_window()
            judged.report["label_problem"] = self.problem
        return revisions

    def add(self, labels: Batch, chances: Floats | None, open_ids: Iterable[Ints]) -> list[Revision]:
        """`open_ids` are those of the records whose window has not closed."""
        assert labels.ids is not None and labels.labels is not None
        return list(self._deliver(self.join.add_labels(labels.ids, labels.labels, chances, open_ids)))

    def _await_by_id(self, stream: Stream, scored: ScoredWindow, records: Batch) -> list[Revision]:
        of_segment, memory = stream.segment != WHOLE, stream.state.memory.labels
        memory.lacks_ids = False
        picks = _pick_by_id(self._audit, scored, records, memory) if self._audit and not of_segment else None
        if records.ids is None or (so_far := self.join.records_so_far(of_segment)) is None:
            return []
        window, doubts = LabelledWindow.of(scored), doubt_levels(scored.confidence)
        window.picks, window.sketch = picks, sketch_totals(scored.top, doubts, len(scored.baseline))
        window.expires = so_far + len(records) + self.join.retention
        memory.await_labels(window, so_far)
        number, picked = stream.state.number, picks.rows if picks else None
        early = self.join.add_records(
            of_segment, number, scored.window, records.ids, scored.top, doubts, picked
        )
        return list(self._deliver(early)) if early else []

    def _play_back(
        self, delayed: DelayedLabels, stream: Stream, judged: Judged, labels: Ints | None
    ) -> list[Revision]:
        window = None
        if judged.scored and labels is not None and not (self._audit and stream.segment != WHOLE):
            window = LabelledWindow.of(judged.scored)
            window.picks = pick(self._audit, judged.scored) if self._audit else None
            window = reveal(window, labels, judged.scored.top)
        if (due := delayed.after_window(stream.segment, window)) is None:
            return []
        stream.state.memory.labels.await_labels(due, due.reading.window)
        return _review(stream, [due.reading.window], are_new=False)

    def _deliver(self, arrivals: Arrivals) -> Iterator[Revision]:
        by_segment: defaultdict[str, dict[int, Labels]] = defaultdict(dict)
        for matched in arrivals.matched:
            if (segment := self._streams.segment_of(matched.stream)) is not None:
                closed = self._streams.to_change(segment).state.windows
                by_segment[segment][matched.window(closed)] = matched.labels
        for segment in sorted(by_segment.keys() | ({WHOLE} if arrivals.answers else set())):
            answers = arrivals.answers if segment == WHOLE else {}
            yield from _count(self._streams.to_change(segment), by_segment[segment], answers)


def _pick_by_id(count: int, scored: ScoredWindow, records: Batch, memory: LabelMemory) -> Picks | None:
    texts = records.id_texts
    named = np.arange(0) if texts is None else np.flatnonzero(texts != NO_TEXT)
    # Records that came before the audit was turned on have their ids as hashes alone.
    came_before = texts is None and records.ids is not None and bool((records.ids != NO_ID).any())
    memory.lacks_ids = not (len(named) or came_before)
    if texts is None or not len(named):
        return None
    picks = pick(count, scored, None if len(named) == len(texts) else named)
    picks.id_texts = texts[picks.rows]
    picks.times = None if records.times is None else records.times[picks.rows]
    return picks


def _count(stream: Stream, labels: dict[int, Labels], answers: dict[int, Answers]) -> list[Revision]:
    """Both are by window."""
    changed = []
    for number, new in stream.state.memory.labels.count(labels, answers):
        stream.note_errors(new.labels, new.top)
        changed.append(number)
    return _review(stream, changed, are_new=True)


def _review(stream: Stream, changed: list[int], are_new: bool) -> list[Revision]:
    """Labels that are not new are the records' own, from which their report already has `actual`."""
    revisions, state = [], stream.state
    reviewed = state.memory.labels.review(
        changed, state.windows, stream.model.classes, stream.fitted.baseline
    )
    for window, fields in reviewed:
        number = window.reading.window
        if are_new and number in changed and is_complete(window):
            fields["actual"] = stream.score(number, window.methods, window.counts[SHARES])
        if fields:
            revisions.append(stream.revise(number, fields))
    return revisions
