"""Recent drops by model and segment, and losses by source, followed from one snapshot to the next."""

from collections.abc import Mapping
from itertools import starmap

from driftwatch.config.daemon import Config
from driftwatch.verdicts.drops import RecentDrops, Tally, faults
from driftwatch.web.snapshot import ModelView, Snapshot, StreamView

Key = tuple[str, str]  # model and segment
UNROUTED: Key = ("", "")  # records too broken to name their model
type _Totals = tuple[int, Mapping[str, int], int]  # used, dropped, and the span of recent


class _Watch[K]:
    """Recent means in the last window or in those still open. What has no drops has no tally."""

    def __init__(self) -> None:
        self._recent: dict[K, RecentDrops] = {}
        self._used: dict[K, int] = {}

    def _follow(self, totals: Mapping[K, _Totals]) -> Mapping[K, Tally]:
        self._recent = {
            key: self._recent.get(key) or RecentDrops(self._used.get(key, 0))
            for key, (_, dropped, _) in totals.items()
            if dropped
        }
        self._used = {key: used for key, (used, _, _) in totals.items()}
        return {key: recent.update(*totals[key]) for key, recent in self._recent.items()}


class DropWatch(_Watch[Key]):
    def update(self, snapshot: Snapshot) -> Mapping[Key, Tally]:
        models = {model.name: model for model in snapshot.models}
        totals: dict[Key, _Totals] = {}
        spans = 0
        for stream in snapshot.streams:
            model = models[stream.model]
            span = _span(stream, model)
            if stream.segment:
                used = stream.windowed_records + model.open_records.get(stream.segment, 0)
                totals[model.name, stream.segment] = (
                    used,
                    model.dropped_by_segment.get(stream.segment, {}),
                    span,
                )
            else:
                totals[model.name, ""] = model.records, model.dropped, span
                spans += span
        totals[UNROUTED] = sum(model.records for model in snapshot.models), faults(snapshot.unrouted), spans
        return self._follow(totals)


class LossWatch(_Watch[str]):
    def update(self, snapshot: Snapshot, config: Config) -> Mapping[str, Tally]:
        """Each source's losses, among the records of the models that it feeds."""
        models = {model.name: model for model in snapshot.models}
        wholes = [stream for stream in snapshot.streams if not stream.segment]
        totals: dict[str, _Totals] = {}
        for source in snapshot.sources:
            fed = [
                (each, models[each.model])
                for each in wholes
                if config.sources[source.name].carries(each.model)
            ]
            used, span = sum(model.records for _, model in fed), sum(starmap(_span, fed))
            totals[source.name] = used, {"lost": source.lost}, span
        return self._follow(totals)


def _span(stream: StreamView, model: ModelView) -> int:
    return model.open_records.get(stream.segment, 0) + (stream.report["records"] if stream.report else 0)
