"""The daemon as the page tells of it: what is wrong with it, and the verdict on each stream."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from driftwatch.errors import suggestion
from driftwatch.verdicts.drops import Tally, faults
from driftwatch.verdicts.history import History
from driftwatch.verdicts.live import Obstacle, Situation, gone_verdict, live_verdict, segment_notes
from driftwatch.verdicts.verdict import Verdict, worst_first
from driftwatch.verdicts.wording import named, percent
from driftwatch.version import __version__
from driftwatch.web.backend import Backend
from driftwatch.web.drop_watch import UNROUTED
from driftwatch.web.snapshot import StreamView

_NO_DROPS = Tally()


class Status:
    def __init__(self, backend: Backend) -> None:
        self.snapshot, self.config, self.drops = backend.snapshot, backend.config, backend.recent_drops
        self.losses, self.quiet, self.now = backend.recent_losses, backend.quiet_segments, time.time()
        self.models = {model.name: model for model in self.snapshot.models}
        self._blocked = {name: list(self._why_blocked(name)) for name in self.models}

    def as_json(self) -> dict[str, Any]:
        snapshot = self.snapshot
        verdicts = worst_first(live_verdict(self._situation(stream)) for stream in snapshot.streams)
        return {
            "version": __version__,
            "problems": list(self._problems()),
            "sources": [vars(each) | {"up": not each.error} for each in snapshot.sources],
            "models": [
                {
                    "name": each.name,
                    "records": each.records,
                    "late": each.late_records,
                    "dropped": faults(each.dropped),
                    "waiting": each.open_records[""],
                }
                for each in snapshot.models
            ],
            "unrouted": {reason: records for reason, records in snapshot.unrouted.items() if records},
            "streams": [
                {"model": each.model, "segment": each.segment, "states": each.states, "brief": each.brief}
                for each in verdicts
            ],
        }

    def verdict(self, model: str, segment: str, history: History | None) -> Verdict:
        if model not in self.models:
            why = f"No model of this name is monitored{suggestion(model, self.models)}."
            return gone_verdict(model, segment, why, None)
        streams = {each.segment: each for each in self.snapshot.streams if each.model == model}
        if segment not in streams:
            never = f"There is no such segment{suggestion(segment, streams)}, and no history of one."
            why = "This segment is no longer monitored: it was quiet for too long, or the config changed."
            return gone_verdict(model, segment, why if history else never, history)
        now = self._situation(streams.pop(segment))
        verdict = live_verdict(now, history)
        of_segments = (
            [] if segment else segment_notes(now, [self._situation(each) for each in streams.values()])
        )
        return replace(verdict, notes=[*of_segments, *verdict.notes])

    def labels(self, model: str) -> dict[str, Any]:
        view, config = self.models[model], self.config
        return {
            "picks": view.pending_picks,
            "needsToken": bool(config.http.token) or not config.may_post,
            "problem": view.label_problem and view.label_problem["detail"],
        }

    def _situation(self, stream: StreamView) -> Situation:
        model, blocked = self.models[stream.model], self._blocked[stream.model]
        if stream.segment and (own := self.drops.get((stream.model, stream.segment), _NO_DROPS)).is_worrying:
            blocked = [*blocked, _dropped(own, "recent records of this segment")]
        on_time, late = model.recent_records[stream.segment]
        if (tally := Tally(on_time, Counter(late=late))).is_worrying:
            sentence = f"{percent(tally.share)} of recent records came too late to be judged."
            blocked = [*blocked, Obstacle(sentence, "records-late")]
        return Situation(
            model=stream.model,
            segment=stream.segment,
            report=stream.report,
            age=self.now - stream.closed_at,
            windows=stream.windows,
            judged_records=stream.windowed_records,
            open_records=model.open_records.get(stream.segment, 0),
            window=model.window,
            stale_after=model.stale_after,
            catching_up=model.catching_up,
            is_quiet=(stream.model, stream.segment) in self.quiet,
            blocked=blocked,
            watched=model.alert_on,
        )

    def _why_blocked(self, model: str) -> Iterator[Obstacle]:
        sources = self.config.sources_of(model)
        if error := self.snapshot.checkpoint.error:
            sentence = f"No records are being read, as state cannot be saved: {error}."
            yield Obstacle(sentence, "checkpoint-failing")
        for source in self.snapshot.sources:
            if source.error and source.name in sources:
                records = "No records are" if len(sources) == 1 else "Some records are not"
                sentence = f"{records} being read, as the source {named(source.name)} is down."
                yield Obstacle(sentence, "source-down")
        for name in sources:
            if (lost := self.losses.get(name, _NO_DROPS)).is_worrying:
                sentence = f"{percent(lost.share)} of recent records were deleted from {named(name)} unread."
                yield Obstacle(sentence, "records-lost")
        if (own := self.drops.get((model, ""), _NO_DROPS)).is_worrying:
            yield _dropped(own, "recent records")
        is_routed = any(self.config.sources[name].model is None for name in sources)
        if is_routed and (unrouted := self.drops.get(UNROUTED, _NO_DROPS)).is_worrying:
            yield _dropped(unrouted, "recent records of all models")

    def _problems(self) -> Iterator[str]:
        for source in self.snapshot.sources:
            if source.error:
                yield f"Source {named(source.name)} is down: {source.error}"
        if error := self.snapshot.checkpoint.error:
            yield f"State cannot be saved ({error}), so no more records are taken."
        if self.snapshot.reload.error:
            yield "The new config was refused, and the old one is still running. The log says why."
        for (model, segment), tally in self.drops.items():
            if tally.is_worrying and not segment:
                yield f"{named(model) or 'Before routing to a model'}: {tally.describe('recent records')}."


def _dropped(tally: Tally, records: str) -> Obstacle:
    return Obstacle(f"{tally.describe(records)}.", "records-dropped")
