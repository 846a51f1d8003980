"""GET /api/audit: the picks that still want a label."""

from collections.abc import Iterator
from itertools import chain
from math import isnan, nan
from typing import Any

import msgspec
from aiohttp import web

from driftwatch.engine.ids import ids_from
from driftwatch.engine.report import iso_time
from driftwatch.errors import quoted, suggestion
from driftwatch.formats.audit.label_sheet import as_text, csv_lines
from driftwatch.web.access import needs_token
from driftwatch.web.backend import BACKEND
from driftwatch.web.posts import refusal
from driftwatch.web.snapshot import ModelView
from driftwatch.web.streaming import json_array, streamed

routes = web.RouteTableDef()
_AT_ONCE = 500  # picks


class Pick(msgspec.Struct, gc=False):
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
    windows = chain.from_iterable(_picks(model) for model in models if model.name == (name or model.name))
    match request.query.get("format") or "json":
        case "json":
            elements = (msgspec.json.encode(picks)[1:-1] for picks in windows)
            return await streamed(request, json_array(elements), "application/json")
        case "csv":
            lines = chain([csv_lines([Pick.__struct_fields__])], map(_as_csv, windows))
            return await streamed(request, lines, "text/csv; charset=utf-8")
    return refusal(400, "format must be json or csv").response()


def _picks(model: ModelView) -> Iterator[list[Pick]]:
    """Some of one window's at a time."""
    for window, texts, times in model.wanted_labels:
        for start in range(0, len(texts), _AT_ONCE):
            ids = ids_from(texts[start : start + _AT_ONCE])
            seconds = [nan] * len(ids) if times is None else times[start : start + _AT_ONCE].tolist()
            yield [
                Pick(model.name, window, record, None if isnan(at) else iso_time(at))
                for record, at in zip(ids, seconds, strict=True)
            ]


def _as_csv(picks: list[Pick]) -> bytes:
    return csv_lines((as_text(pick.model), pick.window, as_text(pick.id), pick.timestamp) for pick in picks)
