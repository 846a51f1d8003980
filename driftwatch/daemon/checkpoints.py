"""Saving positions, engine state and reports in one transaction, as often as is cheap."""

import logging
import time
from collections.abc import Iterable
from functools import cache

from msgspec import msgpack

from driftwatch.config.sources import SourceConfig
from driftwatch.daemon.feed import Feed
from driftwatch.daemon.fleet import Fleet
from driftwatch.engine.checkpoint.codec import Part, pack, unpack
from driftwatch.engine.step import Step
from driftwatch.formats.decoder import Proved
from driftwatch.model import Model
from driftwatch.sources.source import Position
from driftwatch.store.state_file import Changes, Store, StoreError, position_owner
from driftwatch.web.snapshot import LastAttempt

log = logging.getLogger(__name__)
_RETRY = 1.0
_DAEMON, _PROVED = "daemon", "proved"  # an owner, and its part


def _owner(model: str) -> str:
    return f"model {model}"


class Checkpoints:
    def __init__(self, store: Store, fleet: Fleet) -> None:
        self.store, self.fleet = store, fleet
        self.outcome = LastAttempt(None, time.time())
        self.changed = False
        self._written: dict[tuple[str, str], Part] = {}
        self._finished, self._took = 0.0, 0.0
        if saved := store.parts(_DAEMON).get(_PROVED):
            fleet.proved = unpack(saved, dict[str, dict[str, Proved]])

    def position(self, identity: str) -> Position:
        return {key: msgpack.decode(each) for key, each in self.store.parts(position_owner(identity)).items()}

    def former_positions(self, sources: Iterable[SourceConfig]) -> dict[str, Position]:
        """By identity, those of sources that have left the config."""
        current = {source.identity for source in sources}
        return {each: self.position(each) for each in self.store.sources() if each not in current}

    def restore(self, model: Model) -> Step:
        saved = self.store.parts(_owner(model.name))
        self._written |= {(_owner(model.name), name): Part(None, 0) for name in saved}
        return model.restore(saved, time.time()) if saved else Step()

    def seconds_until_due(self) -> float:
        """Reports are shown only once saved, so they hurry a checkpoint. Records can be read again."""
        usual = max(1.0, 3 * self._took)  # so saving takes a quarter of the time at most
        if self.outcome.error:
            interval = _RETRY
        elif self.fleet.unsaved:
            interval = max(0.1, min(50 * self._took, usual))
        elif self.changed:
            interval = usual
        else:
            return float("inf")
        return self._finished + interval - time.monotonic()

    def save(self, feeds: Iterable[Feed]) -> bool:
        started, feeds, models = time.thread_time(), list(feeds), self.fleet.models
        parts = {
            (_owner(name), key): part
            for name, model in models.items()
            for key, part in model.engine.parts().items()
        }
        parts[_DAEMON, _PROVED] = Part(self.fleet.proved, hash(pack(self.fleet.proved)))
        changed: dict[tuple[str, str], object] = dict.fromkeys(self._written.keys() - parts.keys())
        for feed in feeds:
            owner = position_owner(feed.config.identity)
            changed |= {(owner, key): each for key, each in feed.unsaved.items()}
        for key, part in parts.items():
            before = self._written.get(key)
            if before is None or before.state is not part.state or before.revision != part.revision:
                changed[key] = part.state
        # Each is packed as it is written: the state is never in memory twice, and scrapes get their turn.
        packed = ((key, None if each is None else pack(each)) for key, each in changed.items())
        try:
            self.store.checkpoint(Changes(packed, self.fleet.unsaved, self.fleet.revisions))
        except StoreError as error:
            self.fail(error)
            return False
        if self.outcome.error:
            log.info("state is saved again, and records are taken again")
        self.outcome, self.changed, self._written = LastAttempt(None, time.time()), False, parts
        self.fleet.unsaved.clear()
        self.fleet.revisions.clear()
        oldest_open = cache(self._oldest_open)
        for feed in feeds:
            feed.unsaved.clear()
            feed.source.checkpointed(feed.position, oldest_open)
        self._finished, self._took = time.monotonic(), time.thread_time() - started
        return True

    def fail(self, error: Exception) -> None:
        if not self.outcome.error:
            details = {"file": str(self.store.path), "cause": str(error)}
            log.error("cannot save state, so no more records are taken", extra=details)
        self.outcome, self._finished = LastAttempt(str(error), self.outcome.succeeded_at), time.monotonic()

    def _oldest_open(self) -> dict[int, int]:
        oldest: dict[int, int] = {}
        for model in self.fleet.models.values():
            for partition, offset in model.engine.oldest_open_offsets().items():
                oldest[partition] = min(offset, oldest.get(partition, offset))
        return oldest
