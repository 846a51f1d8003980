"""GET /api/audit: the picks that still want a label."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from driftwatch.engine.ids import ids_from
from driftwatch.engine.report import iso_time
from driftwatch.errors import quoted, suggestion
from driftwatch.formats.audit.label_sheet import as_text, csv_line
from driftwatch.web.access import needs_token
from driftwatch.web.backend import BACKEND
from driftwatch.web.posts import refusal
from driftwatch.web.snapshot import ModelView
from driftwatch.web.streaming import json_array, streamed

routes = web.RouteTableDef()


class Pick(NamedTuple):
    model: str
    window: int
    id: Any
    timestamp: str | None


@routes.get("/api/audit")
@needs_token
async def get_audit(request: web.Request) -> web.StreamResponse:
    models, name = request.app[BACKEND].snapshot.models, request.query.get("model")
    if name and name not in (names := [model.name for model in models]):
        return refusal(404, f"there is no model {quoted(name)}{suggestion(name, names)}").response()
    picks = chain.from_iterable(_picks(model) for model in models if model.name == (name or model.name))
    match request.query.get("format") or "json":
        case "json":
            elements = (msgspec.json.encode(pick._asdict()) for pick in picks)
            return await streamed(request, json_array(elements), "application/json")
        case "csv":
            rows = ((as_text(pick.model), pick.window, as_text(pick.id), pick.timestamp) for pick in picks)
            lines = map(csv_line, chain([Pick._fields], rows))
            return await streamed(request, lines, "text/csv; charset=utf-8")
    return refusal(400, "format must be json or csv").response()


def _picks(model: ModelView) -> Iterator[Pick]:
    for window, texts, times in model.wanted_labels:
        dates = (
            [None] * len(texts)
            if times is None
            else [iso_time(at) if at == at else None for at in times.tolist()]
        )
        for record, date in zip(ids_from(texts), dates, strict=True):
            yield Pick(model.name, window, record, date)
