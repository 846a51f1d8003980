"""The running models, and what they have produced that is not yet saved."""

import logging
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from math import inf

from driftwatch.arrays import Ints
from driftwatch.engine.gathering import Gathering
from driftwatch.engine.report import LabelProblem, Report
from driftwatch.engine.step import Revision, Step
from driftwatch.engine.windowing.windower import Arrival
from driftwatch.formats.chunks import Chunk, Fault, Messages
from driftwatch.formats.decoder import Proved
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.routing import Router
from driftwatch.model import Model
from driftwatch.rejects import RejectLog
from driftwatch.web.snapshot import DURATION_BUCKETS

log = logging.getLogger(__name__)


class Durations:
    def __init__(self) -> None:
        self.counts, self.total = [0] * (len(DURATION_BUCKETS) + 1), 0.0

    def add(self, seconds: float, windows: int) -> None:
        self.counts[bisect_left(DURATION_BUCKETS, seconds / windows)] += windows
        self.total += seconds


class Fleet:
    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        self.unsaved: list[Report] = []
        self.revisions: list[tuple[str, Revision]] = []  # unsaved too, each with its model
        self.unrouted: Counter[str] = Counter()
        self.durations: dict[str, Durations] = {}
        self.proved: dict[str, dict[str, Proved]] = {}  # by source and model
        self._gathered: defaultdict[str, Gathering] = defaultdict(Gathering)  # by model
        self._rejects = RejectLog()
        self._label_problems: dict[str, LabelProblem | None] = {}  # by model, as last logged
        self._alerts: dict[tuple[str, str], tuple[list[str], bool]] = {}

    def router(self, source: str, model: Sequence[str] | None, labels: bool) -> Router:
        proved = self.proved.setdefault(source, {})
        decoders = {
            name: each.decoder.for_source(proved.setdefault(name, Proved()))
            for name, each in self.models.items()
            if not model or name in model
        }
        return Router(decoders, model, labels)

    def decode(self, router: Router, chunk: Chunk) -> Iterator[dict[str, Decoded]]:
        try:
            for decoded in router.decode_in_parts(chunk):
                for name in () if router.labels else decoded.keys() & self.models.keys():
                    self.models[name].advise(chunk, decoded[name])
                yield decoded
        except Exception as error:  # a fault of ours must cost one chunk, not the daemon
            log.exception("could not decode", extra={"place": chunk.place(0)})
            count = len(chunk.payloads) if isinstance(chunk, Messages) else 1
            yield router.reject_all(count, Fault("internal_error", f"{type(error).__name__} in driftwatch"))

    def foresee(self, router: Router, chunk: Chunk, partition: int) -> float:
        """Returns the earliest time in the chunk."""
        starts = []
        with suppress(Exception):  # it is met again, and reported, when the records come
            for decoded in router.decode_in_parts(chunk):
                for name in decoded.keys() & self.models.keys():
                    if (times := decoded[name].batch.times) is not None and len(times):
                        starts.append(float(times.min()))
                        self.models[name].engine.foresee(partition, starts[-1])
        return min(starts, default=-inf)

    def feed(
        self,
        chunk: Chunk,
        decoded: Mapping[str, Decoded],
        labels: bool,
        partitions: Ints | int,
        unread: Callable[[str], Set[int]],
    ) -> None:
        """`partitions` is of each message or of all. `unread` gives those that a model waits for."""
        for name, part in decoded.items():
            self._rejects.note("dropped a label" if labels else "dropped a record", name, chunk, part.rejects)
            self._rejects.note("ignored a label", name, chunk, part.bad_labels)
            if (model := self.models.get(name)) is None:
                self.unrouted.update(fault.reason for _, fault in part.rejects)
            elif labels:
                self.run(model, lambda _: model.feed_labels(part))  # noqa: B023
            elif not model.config.span:  # an event clock must see each arrival as it comes
                model.count_faults(part)
                self._gathered[name].add(part.batch, part.segments)
                if self._gathered[name].is_enough:
                    self._settle(model)
            else:
                own = partitions if isinstance(partitions, int) else partitions[part.origins]
                self.run(model, partial(model.feed, part, arrival=Arrival(own, unread(name))), chunk)

    def settle(self) -> None:
        """Give the engines the records that were gathered. It must come before any look at their state."""
        for name in list(self._gathered):
            self._settle(self.models[name])

    def _settle(self, model: Model) -> None:
        if gathering := self._gathered.pop(model.name, None):
            self.run(model, partial(model.add, *gathering.take()))

    def run(self, model: Model, action: Callable[[float], Step], chunk: Chunk | None = None) -> None:
        """Give the wall clock to something that may close the model's windows, and collect what happened."""
        self._settle(model)
        started = time.perf_counter()
        try:
            step = action(time.time())
        except Exception:  # one model's failure must not stop the others
            log.exception("could not judge a window", extra={"model": model.name})
            model.dropped["internal_error"] += 1
            return
        if step.reports:
            durations = self.durations.setdefault(model.name, Durations())
            durations.add(time.perf_counter() - started, len(step.reports))
            self.unsaved += step.reports
            for report in step.reports:
                if report["versions"] and not report["segment"]:
                    model.version_records.add(report["versions"])
                if not report["late"]:
                    self._log_alerts(report)
        self.revisions += [(model.name, revision) for revision in step.revisions]
        self._log_label_problem(model)
        if step.drops:
            where = f"from {chunk.place(0)}" if chunk else "saved state"
            self._rejects.note_engine_drops(model.name, where, step.drops)

    def _log_label_problem(self, model: Model) -> None:
        if (problem := model.engine.labels.problem) != self._label_problems.get(model.name):
            self._label_problems[model.name] = problem
            if problem:
                details = {"model": model.name, "reason": problem["reason"], "cause": problem["detail"]}
                log.warning("labels are doing no good", extra=details)
            else:
                log.info("labels are in order again", extra={"model": model.name})

    def _log_alerts(self, report: Report) -> None:
        stream, alerts = (report["model"], report["segment"]), (report["shifted"], report["misfit"])
        if alerts != self._alerts.get(stream, ([], False)):
            details = {
                key: report[key] for key in ("model", "segment", "window", "end", "evidence", "misfit")
            }
            log.info("shift" if alerts[0] else "misfit" if alerts[1] else "back to baseline", extra=details)
            if any(alerts):
                self._alerts[stream] = alerts
            else:
                del self._alerts[stream]
