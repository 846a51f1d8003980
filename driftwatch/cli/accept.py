"""`driftwatch accept`: tell running daemons that the current level is the expected one."""

import json
import os
import sys
from argparse import Namespace
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from driftwatch.config.daemon import DEFAULT_LISTEN
from driftwatch.errors import InputError, quoted
from driftwatch.verdicts.wording import percent, printable

_PATIENCE = 60  # seconds
_CLASSES_SHOWN = 3


def main(options: Namespace) -> int:
    query = {"model": options.model, "segment": options.segment, "undo": "true" * options.undo}
    path = f"/v1/accept?{urlencode({key: value for key, value in query.items() if value}, errors='replace')}"
    urls = list(dict.fromkeys(options.url or [DEFAULT_LISTEN]))
    done = failed = 0
    for url in urls:
        prefix = f"{url}: " * (len(urls) > 1)
        try:
            status, reply = _post(url, path)
        except (OSError, HTTPException, ValueError) as error:
            status, reply = 0, {"error": f"no daemon answers at {url} ({error}); give its address with --url"}
        if status == HTTPStatus.OK:
            done += 1
            print("\n".join(prefix + line for line in _lines(reply)))
            continue
        # Of several workers, some may have no records of a segment.
        failed += reply.get("has_windows", True)
        hint = "; set DRIFTWATCH_TOKEN" * (status == HTTPStatus.UNAUTHORIZED)
        print(f"driftwatch: {prefix}{reply.get('error', f'HTTP {status}')}{hint}", file=sys.stderr)
    return 2 if failed or not done else 0


def _post(url: str, path: str) -> tuple[int, dict[str, Any]]:
    """Not by urllib, whose proxies and redirects would take the token elsewhere."""
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"--url: {quoted(url)} is not an address such as http://{DEFAULT_LISTEN}")
    token = os.environ.get("DRIFTWATCH_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("DRIFTWATCH_TOKEN has a character that no header can hold")
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(kind(parts.hostname, parts.port, timeout=_PATIENCE)) as connection:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("POST", parts.path.rstrip("/") + path, headers=headers)
        response = connection.getresponse()
        if response.headers.get_content_type() != "application/json":
            raise ValueError(f"HTTP {response.status}, and no JSON")
        return response.status, json.load(response)


def _lines(reply: dict[str, Any]) -> list[str]:
    lines = []
    for change in reply["changes"]:
        before, after = change["before"], change["expected"]
        names = sorted(after, key=lambda name: (-round(abs(after[name] - before[name]), 9), after[name]))
        moves = ", ".join(
            f"{name} at {percent(after[name])} (was {percent(before[name])})"
            for name in names[: 1 if len(names) == 2 else _CLASSES_SHOWN]
        )
        stream = f"{reply['model']} / {change['segment']}" if change["segment"] else reply["model"]
        basis = f", from its last {change['records']:,} records" * bool(change["records"])
        lines.append(printable(f"{stream} now expects {moves}{basis}."))
    return lines or ["Nothing was accepted, so nothing is undone."]
