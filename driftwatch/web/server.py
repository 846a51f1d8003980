"""The HTTP server. It has a thread of its own, so that no source or model can stall a scrape."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from aiohttp import web

from driftwatch.config.daemon import Config, HttpConfig
from driftwatch.errors import InputError
from driftwatch.web import accept_api, audit_api, manual, page_api, post_api, read_api
from driftwatch.web.access import refuse_foreign_host
from driftwatch.web.backend import BACKEND, Handler, ReadReports
from driftwatch.web.connections import Connections, note_progress
from driftwatch.web.drop_watch import DropWatch, LossWatch
from driftwatch.web.histories import Histories
from driftwatch.web.posts import Accept, Post
from driftwatch.web.quiet_watch import QuietWatch
from driftwatch.web.snapshot import Snapshot
from driftwatch.web.uploads import Uploads

_ROUTES = [
    audit_api.routes,
    manual.routes,
    page_api.routes,
    accept_api.routes,
    post_api.routes,
    read_api.routes,
]
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def tls_context(http: HttpConfig) -> ssl.SSLContext | None:
    if http.tls_cert is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(http.tls_cert, http.tls_key, password=lambda: b"")
    except OSError as error:
        files = " and ".join(str(path) for path in (http.tls_cert, http.tls_key) if path)
        cause = (
            "not a PEM certificate with its unencrypted key"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise InputError(f"{files}: {cause}") from None
    return context


class Server:
    """It is also the endpoints' `Backend`."""

    snapshot: Snapshot

    def __init__(
        self, config: Config, submit: Callable[[Post | Accept], None], read_reports: ReadReports
    ) -> None:
        self.config, self.submit, self.read_reports = config, submit, read_reports
        self.heartbeat = time.monotonic()
        self.connections = Connections()
        self._drop_watch, self._loss_watch, self._quiet_watch = DropWatch(), LossWatch(), QuietWatch()
        self.tls = tls_context(config.http)
        host, port = config.address
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, port), family=family, backlog=1024)
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise InputError(
                f"cannot listen on {config.listen}: {cause}; choose another with --listen"
            ) from None
        shown = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if self.tls else 'http'}://{shown}:{self.socket.getsockname()[1]}"
        self._stopping: Future[None] = Future()
        self._thread = Thread(target=lambda: asyncio.run(self._serve()), name="web", daemon=True)

    def configure(self, config: Config) -> None:
        """Take a new token, and renewed certificates."""
        self.config = config
        if self.tls and config.http.tls_cert:
            self.tls.load_cert_chain(config.http.tls_cert, config.http.tls_key)

    def publish(self, snapshot: Snapshot) -> None:
        self.recent_drops = self._drop_watch.update(snapshot)
        self.recent_losses = self._loss_watch.update(snapshot, self.config)
        self.quiet_segments = self._quiet_watch.update(snapshot)
        self.snapshot = snapshot

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set_result(None)
        self._thread.join(5)

    async def _serve(self) -> None:
        app = web.Application(middlewares=[self._around_every_request])
        app[BACKEND], app[post_api.UPLOADS] = self, Uploads()
        app[page_api.HISTORIES] = Histories()
        app.on_response_prepare.append(_add_headers)
        for routes in _ROUTES:
            app.add_routes(routes)
        # aiohttp would log a malformed request's own bytes, which may hold a token.
        logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
        # aiohttp's own decompression takes a gzip body that was cut short for a whole one.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, auto_decompress=False)
        await runner.setup()
        assert runner.server
        async with asyncio.TaskGroup() as tasks:
            accepting = tasks.create_task(self.connections.accept(self.socket, runner.server, self.tls))
            closing = tasks.create_task(self.connections.close_overdue())
            await asyncio.wrap_future(self._stopping)
            accepting.cancel()
            closing.cancel()
        self.socket.close()
        await runner.cleanup()

    @web.middleware
    async def _around_every_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        note_progress(request)
        refused = refuse_foreign_host(request, self.config)
        response = refused.response() if refused else await handler(request)
        if self.connections.is_full:  # the client is told, which is kinder than to be closed when idle
            response.force_close()
        return response


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if request.method != "POST":
        response.headers.update(_HEADERS)


def _is_our_fault(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return not type(error).__module__.startswith("aiohttp")
