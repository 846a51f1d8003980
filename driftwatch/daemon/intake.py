"""Posts: each is written to the journal before it is answered, and counts once however often it is sent."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from itertools import chain, groupby, islice
from typing import Self

import numpy as np
from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from driftwatch.arrays import Ints
from driftwatch.config.daemon import Config
from driftwatch.daemon.fleet import Fleet
from driftwatch.formats.chunks import Fault, Messages
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.routing import Router
from driftwatch.sources.source import partition_number
from driftwatch.store.state_file import Store
from driftwatch.web.posts import Answer, Post, answer, refusal

_ERRORS_SHOWN = 3
_PARTS_HELD = 4  # until they are journalled. Posts that decode to so many are decoded again instead.
_KEY_REUSED = refusal(422, "this Idempotency-Key was already used for a different body")


class Entry(Struct, array_like=True):
    """Posts to one endpoint, as the journal holds them."""

    labels: bool
    bodies: list[bytes]
    headers: list[dict[str, str]]
    senders: list[str] = []

    @classmethod
    def of(cls, posts: list[Post], labels: bool) -> Self:
        bodies, headers = [post.body for post in posts], [post.headers for post in posts]
        return cls(labels, bodies, headers, [post.sender for post in posts])

    def chunk(self) -> Messages:
        place = f"POST /v1/{'labels' if self.labels else 'predictions'}"
        return Messages(self.bodies, lambda _: place, self.headers.__getitem__ if any(self.headers) else None)

    def partitions(self) -> Ints | int:
        """For the event clock, each sender is a partition."""
        numbers = {sender: partition_number(f"post {sender}") for sender in set(self.senders)}
        if len(numbers) > 1:
            return np.array([numbers[sender] for sender in self.senders])
        return next(iter(numbers.values()), 0)


class Intake:
    def __init__(self, config: Config, fleet: Fleet, store: Store, unread: Callable[[str], Set[int]]) -> None:
        self.fleet, self.store, self.unread = fleet, store, unread
        pinned = {source.model for source in config.sources.values() if not source.labels}
        only = pinned.pop() if len(pinned) == 1 else None
        model = next((source.model for source in config.sources.values() if source.kind == "http"), only)
        # Models that share records have labels of their own, so a posted label must name its model.
        of_labels = only if only and len(only) == 1 else None
        self.routers = {
            False: fleet.router("posts", model, False),
            True: fleet.router("posts", of_labels, True),
        }

    def recover(self) -> None:
        """Feed again the posts that were answered after the last checkpoint."""
        for saved in self.store.inbox():
            entry = msgpack.decode(saved, type=Entry)
            chunk = entry.chunk()
            self._feed(entry, chunk, self.fleet.decode(self.routers[entry.labels], chunk))

    def _feed(self, entry: Entry, chunk: Messages, parts: Iterable[dict[str, Decoded]]) -> None:
        for decoded in parts:
            self.fleet.feed(chunk, decoded, entry.labels, entry.partitions(), self.unread)

    def take(self, posts: list[Post]) -> None:
        """All that waited share one write to disk. Posts are removed from the list as they are answered."""
        for labels, run in groupby(list(posts), lambda post: post.labels):
            group = list(run)
            answer(group, self._take(group, labels))
            del posts[: len(group)]

    def _take(self, posts: list[Post], labels: bool) -> list[Answer]:
        keys = [
            post.key and xxh3_128_digest(f"{labels} {post.key}".encode(errors="surrogateescape"))
            for post in posts
        ]
        receipts = {key: self.store.receipt(key) for key in keys if key}
        firsts = {key: at for at, key in reversed(list(enumerate(keys))) if key and not receipts[key]}
        new = [at for at, key in enumerate(keys) if not key or firsts.get(key) == at]
        answers: dict[int, Answer] = {}
        if new:
            entry = Entry.of([posts[at] for at in new], labels)
            chunk = entry.chunk()
            parts = self.fleet.decode(router := self.routers[labels], chunk)
            held = list(islice(parts, _PARTS_HELD))
            answers = dict(zip(new, _answers(len(new), chain(held, parts), router), strict=True))
            issued = {
                key: msgpack.encode((xxh3_64_intdigest(posts[at].body), *answers[at]))
                for key, at in firsts.items()
            }
            # A refused body did not count, so its key is free for the corrected one.
            kept = {key: receipt for key, receipt in issued.items() if answers[firsts[key]].status == 200}
            self.store.journal(entry, kept)
            self._feed(entry, chunk, held if len(held) < _PARTS_HELD else self.fleet.decode(router, chunk))
            receipts |= issued
        return [answers.get(at) or _again(posts[at], receipts[keys[at] or b""]) for at in range(len(posts))]


def _again(post: Post, receipt: bytes | None) -> Answer:
    digest, status, body = msgpack.decode(receipt or b"")
    return Answer(status, body) if digest == xxh3_64_intdigest(post.body) else _KEY_REUSED


class _Outcomes:
    """How many records of each post were accepted, and why others were dropped."""

    def __init__(self, posts: int) -> None:
        self.accepted, self.dropped = np.zeros(posts, int), np.zeros(posts, int)
        self.faults: defaultdict[int, dict[Fault, None]] = defaultdict(dict)  # the first few that differ

    def add(self, decoded: Decoded) -> None:
        self.accepted += np.bincount(decoded.origins, minlength=len(self.accepted))
        for origin, fault in decoded.rejects:
            self.dropped[origin] += 1
            if len(self.faults[origin]) < _ERRORS_SHOWN:
                self.faults[origin][fault] = None

    def answers(self) -> list[Answer]:
        counts = enumerate(zip(self.accepted.tolist(), self.dropped.tolist(), strict=True))
        return [_answer(good, bad, list(self.faults.get(at, ()))) for at, (good, bad) in counts]


def _answers(count: int, parts: Iterable[dict[str, Decoded]], router: Router) -> list[Answer]:
    """Where several models read each record, a post gets the answer of the one that it suited least."""
    outcomes = {model: _Outcomes(count) for model in router.pinned or [""]}
    for part in parts:
        for model, decoded in part.items():
            outcomes[model if router.pinned else ""].add(decoded)
    by_post = zip(*(each.answers() for each in outcomes.values()), strict=True)
    return [max(each, key=lambda one: (one.status, one.body.get("dropped", 0))) for each in by_post]


def _answer(accepted: int, dropped: int, faults: list[Fault]) -> Answer:
    counts = {"accepted": accepted, "dropped": dropped}
    if not faults:
        return Answer(200, counts)
    if not accepted and (malformed := [fault for fault in faults if fault.reason == "invalid_json"]):
        return refusal(400, f"the body is not JSON: {malformed[0].cause}")
    if not accepted and dropped == 1 and faults[0].reason == "too_large":
        return refusal(413, faults[0].cause)
    return Answer(200, counts | {"errors": [fault.cause for fault in faults]})
