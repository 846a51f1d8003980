"""The daemon: one thread takes what sources and posts deliver, feeds the engines, saves and publishes."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.config.daemon import Config
from driftwatch.config.sources import SourceConfig
from driftwatch.daemon import accepts, views
from driftwatch.daemon.checkpoints import Checkpoints
from driftwatch.daemon.events import Event, Events
from driftwatch.daemon.feed import Delivery, Feed
from driftwatch.daemon.fleet import Durations, Fleet
from driftwatch.daemon.intake import Intake
from driftwatch.daemon.overlaps import keep_apart
from driftwatch.daemon.pacing import pace, unread_partitions
from driftwatch.daemon.plan import MakeSource, Plan, prepare
from driftwatch.errors import InputError
from driftwatch.formats.audit.chances import DRAWN_FIELDS
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.routing import Router
from driftwatch.model import Model
from driftwatch.posteriors.spelling import header_key
from driftwatch.sources.inheritance import inherited
from driftwatch.sources.opening import make_source
from driftwatch.sources.source import Handover, Item, Position, Preview, Status
from driftwatch.store.history import HistoryLimits, read_reports
from driftwatch.store.state_file import Store, StoreError
from driftwatch.web.posts import Accept, Answer, Post, answer, refusal
from driftwatch.web.server import Server
from driftwatch.web.snapshot import LastAttempt, Snapshot, SourceView

log = logging.getLogger(__name__)
_TICK = 0.5
_PUBLISH_EVERY = 0.05
_STOPPING_TIME = 20.0  # for sources to hand over


def _history_limits(config: Config) -> HistoryLimits:
    return HistoryLimits(config.history, config.history_megabytes * 1_000_000)


class Daemon:
    def __init__(
        self, plan: Plan, state_dir: Path, reread: Callable[[], Config], sources: MakeSource = make_source
    ) -> None:
        self.config, self.reread, self.make_source = plan.config, reread, sources
        self.events = Events()
        self.wants_stop = self.wants_reload = False
        self.fleet = Fleet()
        self.feeds: dict[str, Feed] = {}
        self.routers: dict[str, Router] = {}
        self.reloaded = LastAttempt(None, time.time())
        self._held: list[Delivery] = []  # while state cannot be saved
        self._is_news = True
        self._next_publish = 0.0
        self._ticked = time.monotonic()
        with ExitStack() as undo:
            self.store = Store(state_dir, _history_limits(plan.config))
            undo.callback(self.store.close)
            self.server = Server(plan.config, self.events.put, partial(read_reports, self.store.path))
            self.checkpoints = Checkpoints(self.store, self.fleet)
            self._adopt(plan)
            undo.pop_all()

    def stop(self) -> None:
        """Safe in a signal handler, as is `reload`."""
        self.wants_stop = True
        self.events.put(None)

    def reload(self) -> None:
        self.wants_reload = True
        self.events.put(None)

    def run(self) -> bool:
        """Until `stop`. False if the state could not be saved at the end."""
        self.server.start()
        log.info("serving", extra={"url": self.server.url, "state": str(self.store.path)})
        while not self.wants_stop:
            self._step()
            if self.wants_reload:
                self._reload()
        self._stop_feeds(list(self.feeds.values()))
        saved = self._save()
        self._step()  # turns away the last posts
        self.server.stop()
        self.store.close()
        log.info("stopped")
        return saved

    def _step(self) -> None:
        publish_in = (
            self._next_publish - time.monotonic() if self._is_news and not self.fleet.unsaved else inf
        )
        self._handle(self.events.take(min(_TICK, publish_in, self.checkpoints.seconds_until_due())))
        now = self.server.heartbeat = time.monotonic()
        if now - self._ticked >= _TICK:
            self._tick(now)
        if now >= self._next_publish and not self.fleet.unsaved:
            self.fleet.settle()
        if self.checkpoints.seconds_until_due() <= 0:
            self._save()
        if (
            self._is_news
            and now >= self._next_publish
            and (self.checkpoints.outcome.error or not self.fleet.unsaved)
        ):
            self._publish()

    def _handle(self, events: list[Event]) -> None:
        posts = [event for event in events if isinstance(event, Post)]
        self._held += [event for event in events if isinstance(event, Delivery)]
        if posts and not self.checkpoints.outcome.error and not self.wants_stop:
            self._is_news = self.checkpoints.changed = True
            try:
                with self.events.answering(len(posts)):
                    self.intake.take(posts)
            except StoreError as error:
                self.checkpoints.fail(error)
        answer(posts, [self._unavailable()] * len(posts))
        for request in (event for event in events if isinstance(event, Accept)):
            answer([request], [self._accept(request)])
        while self._held and not self.checkpoints.outcome.error:
            delivery = self._held.pop(0)
            delivery.feed.room.release()
            if self.feeds.get(delivery.feed.name) is delivery.feed:
                self._take(delivery.feed, delivery.item)
                if any(feed.config.labels for feed in self.feeds.values()):
                    self.fleet.settle()  # labels are paced by the records that the engine has seen
                if not isinstance(delivery.item, Preview):  # of which thousands may come in a row
                    pace(self.fleet.models, list(self.feeds.values()))

    def _accept(self, request: Accept) -> Answer:
        """It is saved and shown before it is answered."""
        if self.checkpoints.outcome.error or self.wants_stop:
            return self._unavailable()
        self.fleet.settle()
        outcome = accepts.carry_out(request, self.fleet.models)
        if not self._save():
            return self._unavailable()
        self._publish()
        return outcome

    def _unavailable(self) -> Answer:
        cause = f"state cannot be saved: {self.checkpoints.outcome.error}"
        return refusal(503, "the daemon is stopping" if self.wants_stop else cause)

    def _take(self, feed: Feed, item: Item) -> None:
        if isinstance(item, Status):
            self._is_news |= item != feed.status
            feed.set_status(item)
            self._release_windows()
            return
        if isinstance(item, Preview):
            item.tell(self.fleet.foresee(self.routers[feed.name], item.chunk, item.partition))
            return
        feed.move(item.moved)
        self._is_news = self.checkpoints.changed = True
        if isinstance(item, Handover):
            self.fleet.settle()
            for model in self.fleet.models.values():
                if item.how == "report":
                    self.fleet.run(model, partial(model.engine.hand_over, item.partitions))
                elif item.how == "abandon":
                    model.engine.abandon(item.partitions)
            item.saved.set_result(self._save())
            return
        if item.lost:
            feed.lost += item.lost
            log.warning(
                "records were deleted before they were read", extra={"source": feed.name, "lost": item.lost}
            )
        if item.chunk is not None:
            self._feed(feed, item.chunk, feed.partitions_of(item))

    def _feed(self, feed: Feed, chunk: Chunk, partitions: Ints | int) -> None:
        timed = [
            name for name, model in self.fleet.models.items() if model.config.span and feed.carries(name)
        ]
        origins = dict.fromkeys(timed, np.arange(0))
        for decoded in self.fleet.decode(self.routers[feed.name], chunk):
            origins |= {
                name: np.append(origins[name], decoded[name].origins) for name in timed if name in decoded
            }
            feed.note_carried(partitions, origins)
            self.fleet.feed(chunk, decoded, feed.config.labels, partitions, self._unread)

    def _feeds_of(self, model: str) -> list[Feed]:
        return [self.feeds[name] for name in self._sources_of[model] if name in self.feeds]

    def _unread(self, model: str) -> frozenset[int]:
        return unread_partitions(model, self._feeds_of(model))

    def _release_windows(self) -> None:
        for name, model in self.fleet.models.items():
            if model.config.span:
                self.fleet.run(model, partial(model.engine.release, self._unread(name)))

    def _has_backlog(self, model: str) -> bool:
        return any(feed.status.behind for feed in self._feeds_of(model))

    def _tick(self, now: float) -> None:
        # A pause of the whole process is not time in which records failed to come.
        elapsed, self._ticked = min(now - self._ticked, 4 * _TICK), now
        if self.checkpoints.outcome.error:
            return
        for name, model in self.fleet.models.items():
            if not any(feed.is_catching_up for feed in self._feeds_of(name)):
                engine = model.engine
                shown = len(engine.streams), engine.late_records
                self.fleet.run(model, partial(engine.advance, elapsed))
                self._is_news |= shown != (len(engine.streams), engine.late_records)
        self._release_windows()
        pace(self.fleet.models, list(self.feeds.values()))

    def _save(self) -> bool:
        self._is_news = True
        self.fleet.settle()
        return self.checkpoints.save(self.feeds.values())

    def _publish(self) -> None:
        started, models = time.thread_time(), self.fleet.models
        posted = [
            SourceView(name, None, 0, False, 0) for name in self.config.sources if name not in self.feeds
        ]
        snapshot = Snapshot(
            models=[
                views.model_view(
                    model, self.fleet.durations.get(name) or Durations(), self._has_backlog(name)
                )
                for name, model in models.items()
            ],
            streams=[
                views.stream_view(stream) for model in models.values() for stream in model.engine.streams
            ],
            sources=[*map(views.source_view, self.feeds.values()), *posted],
            unrouted=views.NO_DROPS | self.fleet.unrouted,
            checkpoint=self.checkpoints.outcome,
            reload=self.reloaded,
        )
        self.server.publish(snapshot)
        self._is_news = False
        self._next_publish = time.monotonic() + min(
            2, max(_PUBLISH_EVERY, 20 * (time.thread_time() - started))
        )

    def _reload(self) -> None:
        self.wants_reload, self._is_news = False, True
        try:
            config = self.reread()
            for key in ("listen", "state_dir"):
                if getattr(config, key) != getattr(self.config, key):
                    raise InputError(f"{key} can change only with a restart")
            if bool(config.http.tls_cert) != bool(self.server.tls):
                raise InputError("TLS can be turned on or off only with a restart")
            plan = prepare(config)
            self.store.limit_history(_history_limits(config))  # which may be the way off a full disk
            if not self._save():
                raise InputError(f"state cannot be saved: {self.checkpoints.outcome.error}")
        except (InputError, StoreError) as error:
            log.error("the config was not reloaded, and the old one goes on", extra={"cause": str(error)})
            self.reloaded = LastAttempt(str(error), self.reloaded.succeeded_at)
            return
        obsolete = [feed for name, feed in self.feeds.items() if feed.config != config.sources.get(name)]
        self._stop_feeds(obsolete)
        for name in self.fleet.models.keys() - plan.models.keys():
            self.fleet.run(self.fleet.models[name], self.fleet.models[name].engine.flush)
        while not self._save() and not self.wants_stop:  # new engines start from what is on disk
            self._step()
        for feed in obsolete:
            del self.feeds[feed.name]
        self.reloaded = LastAttempt(None, time.time())
        self._adopt(plan)
        log.info("the config was reloaded")

    def _adopt(self, plan: Plan) -> None:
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
        self.intake = Intake(config, self.fleet, self.store, self._unread)
        self.intake.recover()  # after the feeds are there, whose unread records hold windows open
        self._save()
        self.server.configure(config)
        self._publish()
        for name in new:
            feed = self.feeds[name]
            in_turns = any(model.config.span and feed.carries(each) for each, model in plan.models.items())
            feed.start(self.events.put, in_turns=in_turns and not feed.config.labels)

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

    def _stop_feeds(self, feeds: list[Feed]) -> None:
        for feed in feeds:
            feed.stopping.set()
        deadline = time.monotonic() + _STOPPING_TIME
        while time.monotonic() < deadline and not self.checkpoints.outcome.error:
            is_running = any(feed.is_running for feed in feeds)
            self._handle(self.events.take(0.02 if is_running else 0))
            if not is_running:
                return
