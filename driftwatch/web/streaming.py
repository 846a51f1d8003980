"""Replies of any length in bounded memory: the next piece is made once the client has taken the last."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from aiohttp import web

from driftwatch.web.connections import note_progress

_PIECE_BYTES = 128 * 1024


async def streamed(
    request: web.Request, parts: Iterable[bytes], content_type: str, *, from_disk: bool = False
) -> web.StreamResponse:
    """Other requests are served between pieces. Parts that come `from_disk` are made in another thread."""
    remaining = iter(parts)

    async def next_piece() -> bytes:
        return await asyncio.to_thread(_gather, remaining) if from_disk else _gather(remaining)

    piece, headers = await next_piece(), {"Content-Type": content_type}
    if len(piece) < _PIECE_BYTES:
        return web.Response(body=piece, headers=headers)
    response = web.StreamResponse(headers=headers)
    with suppress(ConnectionError):
        await response.prepare(request)
        while piece and request.method != "HEAD":
            await response.write(piece)
            note_progress(request)
            await asyncio.sleep(0)
            piece = await next_piece()
    return response


def json_array(elements: Iterable[bytes]) -> Iterator[bytes]:
    yield b"["
    for index, element in enumerate(elements):
        yield b"," + element if index else element
    yield b"]"


def _gather(parts: Iterator[bytes]) -> bytes:
    gathered, size = [], 0
    for part in parts:
        gathered.append(part)
        size += len(part)
        if size >= _PIECE_BYTES:
            break
    return b"".join(gathered)
