"""The recent drops of each model and segment, followed from one snapshot to the next."""

from collections.abc import Mapping

from driftwatch.verdicts.drops import RecentDrops, Tally, faults
from driftwatch.web.snapshot import Snapshot

Key = tuple[str, str]  # model and segment
UNROUTED: Key = ("", "")  # records too broken to name their model


class DropWatch:
    def __init__(self) -> None:
        self._recent: dict[Key, RecentDrops] = {}
        self._used: dict[Key, int] = {}

    def update(self, snapshot: Snapshot) -> Mapping[Key, Tally]:
        """Recent means in the last window or in those still open. A segment without drops has no tally."""
        models = {model.name: model for model in snapshot.models}
        totals: dict[Key, tuple[int, Mapping[str, int], int]] = {}  # used, dropped, and the span of recent
        spans = 0
        for stream in snapshot.streams:
            model = models[stream.model]
            waiting = model.open_records.get(stream.segment, 0)
            span = waiting + (stream.report["records"] if stream.report else 0)
            if stream.segment:
                dropped = model.dropped_by_segment.get(stream.segment, {})
                totals[model.name, stream.segment] = stream.windowed_records + waiting, dropped, span
            else:
                totals[model.name, ""] = model.records, model.dropped, span
                spans += span
        totals[UNROUTED] = sum(model.records for model in snapshot.models), faults(snapshot.unrouted), spans
        self._recent = {
            key: self._recent.get(key) or RecentDrops(self._used.get(key, 0))
            for key, (_, dropped, _) in totals.items()
            if dropped
        }
        self._used = {key: used for key, (used, _, _) in totals.items()}
        return {key: recent.update(*totals[key]) for key, recent in self._recent.items()}
