"""A post on its way to the daemon's thread, and the answer on its way back."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}


class Answer(NamedTuple):
    status: int
    body: dict[str, Any]

    def response(self) -> web.Response:
        body = msgspec.json.encode(self.body)
        return web.Response(
            body=body, status=self.status, content_type="application/json", headers=_HEADERS.get(self.status)
        )


def refusal(status: int, cause: str) -> Answer:
    return Answer(status, {"error": cause})


@dataclass
class Post:
    labels: bool
    body: bytes
    headers: dict[str, str]
    key: str | None
    sender: str  # the client's address, without the port, which changes with each connection
    answered: asyncio.Future[Answer]


@dataclass
class Accept:
    model: str
    segment: str
    undo: bool
    sender: str
    answered: asyncio.Future[Answer]


def answer(posts: Sequence[Post | Accept], answers: Sequence[Answer]) -> None:
    """From any thread."""

    def deliver() -> None:
        for post, each in zip(posts, answers, strict=True):
            if not post.answered.done():
                post.answered.set_result(each)

    if posts:
        posts[0].answered.get_loop().call_soon_threadsafe(deliver)
