"""POST /v1/predictions and /v1/labels."""

import asyncio

from aiohttp import web

from driftwatch.errors import InputError
from driftwatch.formats.audit.label_sheet import labels_as_json, may_be_table
from driftwatch.formats.fields import FieldMap, with_label_as_truth
from driftwatch.formats.routing import QUERY_MODEL
from driftwatch.web.access import needs_token
from driftwatch.web.backend import BACKEND
from driftwatch.web.connections import our_turn
from driftwatch.web.posts import Answer, Post, refusal
from driftwatch.web.uploads import Uploads

routes = web.RouteTableDef()
UPLOADS = web.AppKey("uploads", Uploads)


@routes.post("/v1/predictions")
@needs_token
async def post_predictions(request: web.Request) -> web.StreamResponse:
    if not any(source.kind == "http" for source in request.app[BACKEND].config.sources.values()):
        return refusal(404, "this daemon has no http source").response()
    return (await _take(request, labels=False)).response()


@routes.post("/v1/labels")
@needs_token
async def post_labels(request: web.Request) -> web.StreamResponse:
    return (await _take(request, labels=True)).response()


async def _take(request: web.Request, labels: bool) -> Answer:
    uploads, sender = request.app[UPLOADS], request.remote or ""
    with uploads.room() as upload:
        body = await uploads.read(request, upload)
        if isinstance(body, Answer):
            return body
        if labels and may_be_table(body):
            fields = [
                FieldMap(with_label_as_truth(model)) for model in request.app[BACKEND].config.models.values()
            ]
            try:
                body = await asyncio.to_thread(labels_as_json, body, fields)
            except InputError as error:
                return refusal(400, str(error))
        answered = asyncio.get_running_loop().create_future()
        key = request.headers.get("Idempotency-Key")
        request.app[BACKEND].submit(Post(labels, body, _event_headers(request), key, sender, answered))
        with our_turn(request):
            return await answered


def _event_headers(request: web.Request) -> dict[str, str]:
    headers = {
        name.lower(): _text(value) for name, value in request.headers.items() if name[:3].lower() == "ce-"
    }
    if request.query_string and "model" in request.query:
        headers[QUERY_MODEL] = _text(request.query["model"])
    return headers


def _text(header: str) -> str:
    return header if header.isascii() else header.encode(errors="replace").decode()
