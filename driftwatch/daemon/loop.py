"""The daemon: one thread takes what sources and posts deliver, feeds the engines, saves and publishes."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.config.daemon import Config
from driftwatch.daemon import accepts, views
from driftwatch.daemon.checkpoints import Checkpoints
from driftwatch.daemon.events import Event, Events
from driftwatch.daemon.feed import Delivery, Feed
from driftwatch.daemon.fleet import Durations, Fleet
from driftwatch.daemon.pacing import Pacer
from driftwatch.daemon.plan import MakeSource, Plan, prepare_reload
from driftwatch.daemon.wiring import Wiring
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk
from driftwatch.sources.opening import make_source
from driftwatch.sources.source import Handover, Item, Preview, Status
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
        self.reread = reread
        self.events = Events()
        self.wants_stop = self.wants_reload = False
        self.fleet = Fleet()
        self.reloaded = LastAttempt(None, time.time())
        self._held: list[Delivery] = []  # while state cannot be saved
        self._pacer = Pacer()
        self._is_news = True
        self._next_publish = 0.0
        self._ticked = time.monotonic()
        with ExitStack() as undo:
            self.store = Store(state_dir, _history_limits(plan.config))
            undo.callback(self.store.close)
            self.server = Server(plan.config, self.events.put, partial(read_reports, self.store.path))
            self.checkpoints = Checkpoints(self.store, self.fleet)
            self.wiring = Wiring(self.fleet, self.checkpoints, sources)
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
        self._stop_feeds(list(self.wiring.feeds.values()))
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
        due_in = min(_TICK, publish_in, self.checkpoints.seconds_until_due(), self._pacer.seconds_until_due())
        self._handle(self.events.take(due_in))
        now = self.server.heartbeat = time.monotonic()
        if now - self._ticked >= _TICK:
            self._tick(now)
        self._pace()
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
                    self.wiring.intake.take(posts)
            except StoreError as error:
                self.checkpoints.fail(error)
        answer(posts, [self._unavailable()] * len(posts))
        for request in (event for event in events if isinstance(event, Accept)):
            answer([request], [self._accept(request)])
        while self._held and not self.checkpoints.outcome.error:
            delivery = self._held.pop(0)
            delivery.feed.room.release()
            if self.wiring.feeds.get(delivery.feed.name) is delivery.feed:
                self._take(delivery.feed, delivery.item)
                if any(feed.config.labels for feed in self.wiring.feeds.values()):
                    self.fleet.settle()  # labels are paced by the records that the engine has seen
                self._pacer.note_change()
                self._pace()

    def _pace(self) -> None:
        self._pacer.pace_if_due(self.fleet.models, list(self.wiring.feeds.values()))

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
            item.tell(self.fleet.foresee(self.wiring.routers[feed.name], item.chunk, item.partition))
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
        for decoded in self.fleet.decode(self.wiring.routers[feed.name], chunk):
            origins |= {
                name: np.append(origins[name], decoded[name].origins) for name in timed if name in decoded
            }
            feed.note_carried(partitions, origins)
            self.fleet.feed(chunk, decoded, feed.config.labels, partitions, self.wiring.unread)

    def _release_windows(self) -> None:
        for name, model in self.fleet.models.items():
            if model.config.span:
                self.fleet.run(model, partial(model.engine.release, self.wiring.unread(name)))

    def _has_backlog(self, model: str) -> bool:
        return any(feed.status.behind for feed in self.wiring.feeds_of(model))

    def _tick(self, now: float) -> None:
        # A pause of the whole process is not time in which records failed to come.
        elapsed, self._ticked = min(now - self._ticked, 4 * _TICK), now
        if self.checkpoints.outcome.error:
            return
        for name, model in self.fleet.models.items():
            if not any(feed.is_catching_up for feed in self.wiring.feeds_of(name)):
                engine = model.engine
                shown = len(engine.streams), engine.late_records
                self.fleet.run(model, partial(engine.advance, elapsed))
                self._is_news |= shown != (len(engine.streams), engine.late_records)
        self._release_windows()
        self._pacer.note_change()

    def _save(self) -> bool:
        self._is_news = True
        self.fleet.settle()
        return self.checkpoints.save(self.wiring.feeds.values())

    def _publish(self) -> None:
        started, models = time.thread_time(), self.fleet.models
        posted = [
            SourceView(name, None, 0, False, 0)
            for name in self.wiring.config.sources
            if name not in self.wiring.feeds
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
            sources=[*map(views.source_view, self.wiring.feeds.values()), *posted],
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
            plan = prepare_reload(self.reread(), self.wiring.config)
            self.store.limit_history(_history_limits(plan.config))  # which may be the way off a full disk
            if not self._save():
                raise InputError(f"state cannot be saved: {self.checkpoints.outcome.error}")
        except (InputError, StoreError) as error:
            log.error("the config was not reloaded, and the old one goes on", extra={"cause": str(error)})
            self.reloaded = LastAttempt(str(error), self.reloaded.succeeded_at)
            return
        self._stop_feeds(self.wiring.obsolete_under(plan.config))
        for name in self.fleet.models.keys() - plan.models.keys():
            self.fleet.run(self.fleet.models[name], self.fleet.models[name].engine.flush)
        while not self._save() and not self.wants_stop:
            self._step()
        self.reloaded = LastAttempt(None, time.time())
        self._adopt(plan)
        log.info("the config was reloaded")

    def _adopt(self, plan: Plan) -> None:
        self.wiring.adopt(plan)
        self._save()
        self.server.configure(plan.config)
        self._publish()
        self.wiring.start_new_feeds(self.events.put)

    def _stop_feeds(self, feeds: list[Feed]) -> None:
        for feed in feeds:
            feed.stopping.set()
        deadline = time.monotonic() + _STOPPING_TIME
        while time.monotonic() < deadline and not self.checkpoints.outcome.error:
            is_running = any(feed.is_running for feed in feeds)
            self._handle(self.events.take(0.02 if is_running else 0))
            if not is_running:
                return
