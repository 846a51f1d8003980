"""The bodies of posts, within one budget of memory. A stalled upload cannot keep that from the others."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.http import HttpProcessingError

from driftwatch import limits
from driftwatch.formats.encodings import compression
from driftwatch.web.connections import note_progress
from driftwatch.web.posts import Answer, refusal

WAITING_BYTES = 48 * limits.MIB  # of bodies that are not yet on disk
BODY_SECONDS = 60.0
_OVERHEAD = 4096  # of a post, beyond its body
_SLOW_SECONDS = 2.0  # in which the largest body arrives over any network that a cluster has
_TOO_MUCH = refusal(429, "records are coming faster than they can be saved; retry shortly")
_TOO_SLOW = refusal(408, "the body came too slowly, and other posts needed its room; send it again")
_TOO_LARGE = refusal(
    413, f"the body is larger than the limit of {limits.BODY_BYTES // limits.MIB} MiB; send less at once"
)


@dataclass(eq=False)
class Upload:
    started: float = field(default_factory=time.monotonic)
    pieces: list[bytes] = field(default_factory=list)
    held: int = 0  # bytes of the budget
    deadline: asyncio.Timeout | None = None  # until all of it has come
    refused: Answer | None = None


class Uploads:
    def __init__(self) -> None:
        self.held = 0
        self.arriving: set[Upload] = set()

    @contextmanager
    def room(self) -> Iterator[Upload]:
        """For one post, until it is answered."""
        upload = Upload()
        try:
            yield upload
        finally:
            self.held -= upload.held

    async def read(self, request: web.Request, upload: Upload) -> bytes | Answer:
        """The body, decompressed, or why it is refused."""
        encoding = request.headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("gzip", "x-gzip", "zstd", "identity"):
            return refusal(415, "Content-Encoding must be gzip or zstd")
        if (request.content_length or 0) > limits.BODY_BYTES:
            return _TOO_LARGE
        try:
            await self._receive(request, upload)
            if upload.refused:
                return upload.refused
            body = b"".join(upload.pieces)
            upload.pieces.clear()
            if compression.is_compressed(body):  # KServe's logger sends gzip on without saying so
                body = compression.inflated(body, limits.BODY_BYTES + 1)
        except compression.DAMAGE as error:
            return refusal(400, compression.cause_of(error))
        except web.RequestPayloadError, HttpProcessingError:
            return refusal(400, "the body is cut short")
        except TimeoutError, ConnectionError:
            return upload.refused or refusal(408, f"the body did not arrive within {BODY_SECONDS:g} seconds")
        if not body:
            return refusal(400, "the body is empty")
        self._grow(upload, len(body), _OVERHEAD)
        return upload.refused or body

    async def _receive(self, request: web.Request, upload: Upload) -> None:
        if request.content.is_eof():  # it came with its headers, as a small post does
            self._add(upload, request.content.read_nowait())
            return
        self.arriving.add(upload)
        try:
            async with asyncio.timeout(BODY_SECONDS) as upload.deadline:
                while not upload.refused and (piece := await request.content.readany()):
                    note_progress(request)
                    self._add(upload, piece)
        finally:
            self.arriving.discard(upload)
            upload.deadline = None

    def _add(self, upload: Upload, piece: bytes) -> None:
        upload.pieces.append(piece)
        self._grow(upload, upload.held + len(piece))

    def _grow(self, upload: Upload, size: int, overhead: int = 0) -> None:
        self.held += size + overhead - upload.held
        upload.held = size + overhead
        if size > limits.BODY_BYTES:
            self._refuse(upload, _TOO_LARGE)
        elif self.held > WAITING_BYTES:
            self._make_room(upload)

    def _make_room(self, upload: Upload) -> None:
        """Slow uploads give way first, from the oldest, and then large ones."""
        others = self.arriving - {upload}
        if self.held - sum(each.held for each in others) > WAITING_BYTES:
            self._refuse(upload, _TOO_MUCH)  # whole posts fill the budget, and those stay
            return
        slow_before = time.monotonic() - _SLOW_SECONDS
        holders = [each for each in (*others, upload) if each.held]
        for each in sorted(holders, key=lambda each: (min(each.started, slow_before), -each.held)):
            if self.held > WAITING_BYTES:
                self._refuse(each, _TOO_SLOW if each.started < slow_before else _TOO_MUCH)

    def _refuse(self, upload: Upload, refused: Answer) -> None:
        self.held -= upload.held
        upload.held, upload.refused = 0, refused
        upload.pieces.clear()
        if upload.deadline and not upload.deadline.expired():
            upload.deadline.reschedule(0)  # wakes its handler
