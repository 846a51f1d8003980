"""Accepting connections, and closing idle and slow ones, so that there is always room for a scrape.

asyncio's own server accepts until the process has no descriptors left, for clients, files or state.
"""

import asyncio
import resource
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from aiohttp import web

MOST_CONNECTIONS = 1024
FIRST_REQUEST_SECONDS = 20.0  # for the TLS handshake and the headers
IDLE_SECONDS = 75.0  # longer than the minute for which load balancers keep a connection
_LEAST_IDLE_SECONDS = 0.25  # a client that was heard this lately is not closed to make room
_LOOK_AGAIN_SECONDS = 0.02


class Connection(asyncio.Protocol):
    """Stands between a socket and aiohttp, and knows how long its client has kept us waiting."""

    def __init__(self, http: asyncio.Protocol, forget: Callable[[Connection], None]) -> None:
        self.http, self.forget = http, forget
        self.transport: asyncio.Transport | None = None
        self.waiting_since = time.monotonic()
        self.patience = FIRST_REQUEST_SECONDS
        self.is_our_turn = False

    def start(self, client: socket.socket, tls: ssl.SSLContext | None) -> None:
        opening = asyncio.get_running_loop().connect_accepted_socket(lambda: self, client, ssl=tls)
        self._opening = asyncio.create_task(opening)
        self._opening.add_done_callback(lambda task: self._opened(task.cancelled() or bool(task.exception())))

    def _opened(self, has_failed: bool) -> None:
        if has_failed:  # as a TLS handshake may, and then nothing calls `connection_lost`
            self.forget(self)

    def note_progress(self) -> None:
        self.waiting_since, self.patience = time.monotonic(), IDLE_SECONDS

    def abort(self) -> None:
        self.forget(self)
        if self.transport:
            self.transport.abort()
        else:
            self._opening.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.http.connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.forget(self)
        self.http.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self.http.data_received(data)

    def pause_writing(self) -> None:
        self.http.pause_writing()

    def resume_writing(self) -> None:
        self.note_progress()
        self.http.resume_writing()


def _connection_of(request: web.Request) -> Connection | None:
    """None once the client has gone."""
    return cast(Connection | None, request.transport and request.transport.get_protocol())


def note_progress(request: web.Request) -> None:
    """The client has sent or taken something whole. Headers that come byte by byte do not count."""
    if connection := _connection_of(request):
        connection.note_progress()


@contextmanager
def our_turn(request: web.Request) -> Iterator[None]:
    """While the client waits for the daemon, its connection is not closed, or it would send again."""
    connection = _connection_of(request)
    if connection:
        connection.is_our_turn = True
    try:
        yield
    finally:
        if connection:
            connection.is_our_turn = False
            connection.note_progress()


class Connections:
    def __init__(self) -> None:
        self.open: set[Connection] = set()

    @property
    def is_full(self) -> bool:
        """Half of the process's descriptors are left for sources and state."""
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        has_limit = descriptors != resource.RLIM_INFINITY
        return len(self.open) >= MOST_CONNECTIONS or (has_limit and len(self.open) >= descriptors // 2)

    async def accept(
        self, listener: socket.socket, http: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        listener.setblocking(False)
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # something else has taken the descriptors, or the client has gone
                self._close_idlest()
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
                continue
            while self.is_full:
                await asyncio.sleep(0 if self._close_idlest() else _LOOK_AGAIN_SECONDS)
            connection = Connection(http(), self.open.discard)
            self.open.add(connection)
            connection.start(client, tls)

    async def close_overdue(self) -> None:
        while True:
            await asyncio.sleep(1)
            for connection in self._waited_for():
                if time.monotonic() - connection.waiting_since > connection.patience:
                    connection.abort()

    def _close_idlest(self) -> bool:
        idlest = min(self._waited_for(), key=lambda each: each.waiting_since, default=None)
        if idlest is None or time.monotonic() - idlest.waiting_since < _LEAST_IDLE_SECONDS:
            return False
        idlest.abort()
        return True

    def _waited_for(self) -> list[Connection]:
        return [connection for connection in self.open if not connection.is_our_turn]
