"""What a config sets up: its models, and the feeds, routers and intake that bring them records.

Whatever a new config leaves as it was goes on running.
"""

from collections.abc import Callable, Mapping

from driftwatch.config.daemon import Config
from driftwatch.config.sources import SourceConfig
from driftwatch.daemon.checkpoints import Checkpoints
from driftwatch.daemon.feed import Delivery, Feed
from driftwatch.daemon.fleet import Fleet
from driftwatch.daemon.intake import Intake
from driftwatch.daemon.overlaps import keep_apart
from driftwatch.daemon.pacing import unread_partitions
from driftwatch.daemon.plan import MakeSource, Plan
from driftwatch.formats.audit.chances import DRAWN_FIELDS
from driftwatch.model import Model
from driftwatch.posteriors.spelling import header_key
from driftwatch.sources.inheritance import inherited
from driftwatch.sources.source import Position


class Wiring:
    def __init__(self, fleet: Fleet, checkpoints: Checkpoints, make_source: MakeSource) -> None:
        self.fleet, self.checkpoints, self.make_source = fleet, checkpoints, make_source
        self.store = checkpoints.store
        self.feeds: dict[str, Feed] = {}

    def feeds_of(self, model: str) -> list[Feed]:
        return [self.feeds[name] for name in self._sources_of[model] if name in self.feeds]

    def unread(self, model: str) -> frozenset[int]:
        return unread_partitions(model, self.feeds_of(model))

    def obsolete_under(self, config: Config) -> list[Feed]:
        return [feed for name, feed in self.feeds.items() if feed.config != config.sources.get(name)]

    def adopt(self, plan: Plan) -> None:
        """Obsolete feeds must have stopped, and the state must be saved, since new engines start from it."""
        for feed in self.obsolete_under(plan.config):
            del self.feeds[feed.name]
        config = self.config = plan.config
        running = self.fleet.models
        self.fleet.models = {
            name: self._continued(model, running.get(name)) for name, model in plan.models.items()
        }
        self._sources_of = {name: config.sources_of(name) for name in plan.models}
        self.routers = {
            name: self.fleet.router(each.identity, each.model, each.labels)
            for name, each in config.sources.items()
        }
        new = [
            name
            for name, source in config.sources.items()
            if name not in self.feeds and source.kind != "http"
        ]
        former = self.checkpoints.former_positions(config.sources.values()) if new else {}
        for name in new:
            self.feeds[name] = self._new_feed(name, config.sources[name], former)
        keep_apart(self.feeds.values(), plan.models)
        self.intake = Intake(config, self.fleet, self.store, self.unread)
        self.intake.recover()  # after the feeds are there, whose unread records hold windows open

    def start_new_feeds(self, deliver: Callable[[Delivery], None]) -> None:
        timed = [name for name, model in self.fleet.models.items() if model.config.span]
        for feed in self.feeds.values():
            if feed.thread is None:
                feed.start(deliver, in_turns=any(map(feed.carries, timed)) and not feed.config.labels)

    def _new_feed(self, name: str, config: SourceConfig, former: Mapping[str, Position]) -> Feed:
        own = self.checkpoints.position(config.identity)
        moved = inherited(config, own, former)
        feed = Feed(
            name, config, self.make_source(config, own | moved, self.store.id, self._is_wanted_column), own
        )
        feed.move(moved)
        return feed

    def _continued(self, model: Model, running: Model | None) -> Model:
        """The running model if nothing about it has changed; otherwise the new one, with the saved state."""
        if running and (running.given, running.engine.reference.fingerprint) == (
            model.given,
            model.engine.reference.fingerprint,
        ):
            return running
        step = self.checkpoints.restore(model)  # not within `run`: state that does not open must stop us
        self.fleet.run(model, lambda _: step)
        if running:
            model.records, model.dropped = running.records, running.dropped + model.dropped
        return model

    def _is_wanted_column(self, name: str) -> bool:
        models = list(self.fleet.models.values())
        return header_key(name) in DRAWN_FIELDS or any(
            model.decoder.fields.is_known(name) for model in models
        )
