"""What an endpoint knows of the daemon."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Set
from typing import Protocol

from aiohttp import web

from driftwatch.config.daemon import Config
from driftwatch.verdicts.drops import Tally
from driftwatch.web.drop_watch import Key
from driftwatch.web.posts import Accept, Post
from driftwatch.web.snapshot import Snapshot

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
ReadReports = Callable[[list[str], str | None, int], Iterable[bytes]]


class Backend(Protocol):
    """The daemon's thread replaces these; endpoints only read them."""

    config: Config
    snapshot: Snapshot
    recent_drops: Mapping[Key, Tally]
    recent_losses: Mapping[str, Tally]  # by source
    quiet_segments: Set[Key]
    heartbeat: float  # when the main loop last came round, by the monotonic clock
    submit: Callable[[Post | Accept], None]
    read_reports: ReadReports


BACKEND = web.AppKey[Backend]("backend")
