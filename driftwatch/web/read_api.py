"""What anyone who can reach the daemon may read: metrics, health and reports."""

import time

from aiohttp import web

from driftwatch.web import metrics
from driftwatch.web.backend import BACKEND
from driftwatch.web.posts import refusal
from driftwatch.web.streaming import json_array, streamed

routes = web.RouteTableDef()
_STUCK_AFTER = 300  # seconds. Loading a hundred references may take a good part of that.
_MOST_REPORTS = 50_000


@routes.get("/metrics")
async def get_metrics(request: web.Request) -> web.StreamResponse:
    backend = request.app[BACKEND]
    url = backend.config.public_url or f"{request.scheme}://{request.host}"
    text = metrics.exposition(backend.snapshot, backend.quiet_segments, url)
    return await streamed(request, [text], metrics.CONTENT_TYPE)


@routes.get("/healthz")
async def get_health(request: web.Request) -> web.Response:
    if time.monotonic() - request.app[BACKEND].heartbeat > _STUCK_AFTER:
        return web.Response(status=503, text="the main loop is stuck\n")
    return web.Response(text="ok\n")


@routes.get("/readyz")
async def get_readiness(request: web.Request) -> web.Response:
    if error := request.app[BACKEND].snapshot.checkpoint.error:
        return web.Response(status=503, text=f"state cannot be saved: {error}\n")
    return web.Response(text="ok\n")


@routes.get("/api/reports")
async def get_reports(request: web.Request) -> web.StreamResponse:
    backend, query = request.app[BACKEND], request.query
    limit = query.get("limit") or str(backend.config.history)
    if not (limit.isascii() and limit.isdigit() and len(limit) < 20):
        return refusal(400, "limit must be a whole number").response()
    models = [name for name in backend.config.models if name == (query.get("model") or name)]
    reports = backend.read_reports(models, query.get("segment"), min(int(limit), _MOST_REPORTS))
    return await streamed(request, json_array(reports), "application/json", from_disk=True)
