"""The manual of the running version, so that an alert's link to the runbook opens."""

import asyncio
import re
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path

from aiohttp import web
lazy from markdown_it import MarkdownIt

routes = web.RouteTableDef()
_PACKAGE = Path(__file__).parents[1]
# A wheel has its own copy of the checkout's folder.
_FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><link rel="icon" href="../static/icon.svg">
<link rel="stylesheet" href="../static/manual.css">
<nav><a href="../">driftwatch</a></nav><main>{body}</main></html>"""


@routes.get(r"/docs/{name:[a-z-]+\.md}")
async def get_page(request: web.Request) -> web.Response:
    if not (path := _FOLDER / request.match_info["name"]).is_file():
        raise web.HTTPNotFound
    return web.Response(text=await asyncio.to_thread(_as_html, path), content_type="text/html")


@routes.get(r"/docs/images/{name:[a-z-]+\.png}")
async def get_image(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_FOLDER / "images" / request.match_info["name"])


@cache
def _as_html(path: Path) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(path.read_text(encoding="utf-8"))
    for opening, text in pairwise(tokens):
        if opening.type == "heading_open":  # as GitHub names them, which the manual's own links follow
            opening.attrSet("id", re.sub(r"[^\w -]", "", text.content.lower()).replace(" ", "-"))
    body = markdown.renderer.render(tokens, markdown.options, {})
    return _PAGE.format(title=escape(tokens[1].content), body=body)
