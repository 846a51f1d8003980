"""The live page, and the two replies that it draws. Their shape may change with it."""

import asyncio
from pathlib import Path

import msgspec
from aiohttp import web

from driftwatch.web.backend import BACKEND
from driftwatch.web.histories import Histories
from driftwatch.web.status import Status
from driftwatch.web.streaming import streamed

routes = web.RouteTableDef()
HISTORIES = web.AppKey("histories", Histories)
_STATIC = Path(__file__).parent / "static"


@routes.get("/api/status")
async def get_status(request: web.Request) -> web.StreamResponse:
    body = await asyncio.to_thread(lambda: msgspec.json.encode(Status(request.app[BACKEND]).as_json()))
    return await streamed(request, [body], "application/json")


@routes.get("/api/stream")
async def get_stream(request: web.Request) -> web.StreamResponse:
    """One stream's verdict; and its history, unless that is the one which the page says it has `held`."""
    backend, query = request.app[BACKEND], request.query
    model, segment = query.get("model", ""), query.get("segment", "")

    def reply() -> bytes:
        status = Status(backend)
        if model not in status.models:
            return msgspec.json.encode({"verdict": status.verdict(model, segment, None), "digest": ""})
        stored = request.app[HISTORIES].get(backend, model, segment, len(status.models[model].classes))
        history = None if stored.digest == query.get("held") else msgspec.Raw(stored.json)
        now = {"verdict": status.verdict(model, segment, stored.history), "labels": status.labels(model)}
        return msgspec.json.encode(now | {"digest": stored.digest, "history": history})

    return await streamed(request, [await asyncio.to_thread(reply)], "application/json")


@routes.get("/")
async def get_page(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "index.html")


routes.static("/static", _STATIC)
