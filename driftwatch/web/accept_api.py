"""POST /v1/accept."""

import asyncio

from aiohttp import web

from driftwatch.errors import quoted, suggestion
from driftwatch.web.access import needs_token
from driftwatch.web.backend import BACKEND
from driftwatch.web.connections import our_turn
from driftwatch.web.posts import Accept, refusal

routes = web.RouteTableDef()
_KEYS = ("model", "segment", "undo")
_UNDO = {"": True, "true": True, "1": True, "false": False, "0": False}


@routes.post("/v1/accept")
@needs_token
async def post_accept(request: web.Request) -> web.StreamResponse:
    # Strict, since a segment that was mistyped or sent in a body would accept the whole model.
    query = request.query
    for key in query.keys() - set(_KEYS):
        return refusal(400, f"unknown parameter {quoted(key)}{suggestion(key, _KEYS)}").response()
    if request.can_read_body and (await request.content.read(3)).strip() not in (b"", b"{}"):
        return refusal(400, "give model, segment and undo in the query, not in a body").response()
    if (undo := _UNDO.get(query.get("undo", "false").lower())) is None:
        return refusal(400, "undo is true or false").response()
    answered = asyncio.get_running_loop().create_future()
    model, segment = query.get("model", ""), query.get("segment", "")
    request.app[BACKEND].submit(Accept(model, segment, undo, request.remote or "", answered))
    with our_turn(request):
        return (await answered).response()
