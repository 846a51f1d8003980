"""A replay's verdicts and charts as one HTML file, drawn by the live page's own code."""

import base64
import html
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

_STATIC = Path(__file__).with_name("static")
_LIVE_ENTRY = '<script type="module" src="static/live.js"></script>'
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src data:; img-src data:"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def write_report(out: BinaryIO, content: Mapping[str, Any]) -> None:
    """Write the page around `content`, which static/report.js draws."""
    before, after = (_STATIC / "index.html").read_text(encoding="utf-8").split(_LIVE_ENTRY)
    before = re.sub(r'"static/([^"]+)"', lambda match: f'"{_asset_url(match[1])}"', before)
    before = before.replace(
        "<title>", f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><title>'
    )
    licence = html.escape((_STATIC / "vendor/uplot/LICENSE").read_text(encoding="utf-8"))
    out.write(f"{before}<!-- Charts by uPlot.\n{licence}-->\n".encode())

    out.write(
        b'<script type="application/json" id="replay">%b</script>\n' % _inert(msgspec.json.encode(content))
    )

    modules = {f"static/{path.name}": _asset_url(path.name) for path in sorted(_STATIC.glob("*.js"))}
    out.write(f'<script type="importmap">{json.dumps({"imports": modules})}</script>\n'.encode())
    out.write(f'<script type="module">import "static/report.js";</script>{after}'.encode())


def _inert(json_text: bytes) -> bytes:
    """The same JSON without `<`, so that no name in it can end its script element."""
    return json_text.replace(b"<", rb"\u003c")


def _asset_url(name: str) -> str:
    path = _STATIC / name
    # A data URL has no folder to import from, so modules find each other through the import map.
    content = path.read_bytes().replace(b' from "./', b' from "static/')
    return f"data:{_MEDIA_TYPES[path.suffix]};charset=utf-8;base64,{base64.b64encode(content).decode()}"
