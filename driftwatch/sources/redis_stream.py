"""A Redis Stream, read with XREAD from a saved id. A consumer group would split it between readers."""

from threading import Event
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from driftwatch.config.sources import RedisConfig
from driftwatch.formats.chunks import Messages
from driftwatch.limits import CHUNK_BYTES
from driftwatch.sources.source import Emit, Position, Records, Source, Status

_MOST_ENTRIES = 5000
_CLOCK_IDS = 10**12  # ids from here up are milliseconds, given by the server


def _ordinal(entry_id: bytes) -> tuple[int, ...]:
    return tuple(map(int, entry_id.split(b"-")))


class RedisSource(Source):
    def __init__(self, config: RedisConfig, position: Position) -> None:
        url = urlsplit(config.url)
        self.stream = unquote(url.path[1:])
        self.last_id: bytes = position.get("id", b"0-0")
        # How many entries the stream had been given up to `last_id`. Trimming is silent; this shows it.
        self.passed: int | None = position.get("passed")
        options: dict[str, Any] = {"ssl_check_hostname": True} if url.scheme == "rediss" else {}
        if config.ca_file:
            options["ssl_ca_certs"] = str(config.ca_file)
        self.client = redis.Redis.from_url(
            url._replace(path="").geturl(),
            password=config.password.get_secret_value() if config.password else None,
            protocol=2,
            socket_timeout=5,
            socket_connect_timeout=3,
            retry=Retry(NoBackoff(), 0),  # the daemon retries, and meanwhile says that the source is down
            **options,
        )

    def read(self, emit: Emit, stop: Event) -> None:
        count, told = 16, None
        with self.client:
            while not stop.is_set():
                # One transaction, so that no trim comes between looking and reading.
                both: Any = self.client.pipeline()
                both.xinfo_stream(self.stream).xread({self.stream: self.last_id}, count)
                info, reply = both.execute(raise_on_error=False)
                if isinstance(info, Exception) and "no such key" in str(info):
                    status = Status(lag=0)  # Redis makes the stream with its first entry
                elif isinstance(info, Exception) or isinstance(reply, Exception):
                    raise info if isinstance(info, Exception) else reply
                elif self._rewound(info):
                    continue
                else:
                    entries = reply[0][1] if reply else []
                    size = self._deliver(emit, info, entries)
                    count = (
                        max(1, min(_MOST_ENTRIES, 4 * count, CHUNK_BYTES * len(entries) // size))
                        if size
                        else count
                    )
                    lag = max(0, info["entries-added"] - self.passed) if "entries-added" in info else None
                    status = Status(
                        lag=lag, behind=self.last_id != info["last-generated-id"] and bool(entries)
                    )
                if status != told:
                    emit(told := status)
                if not status.behind:
                    stop.wait(0.01)  # lets entries gather, which costs far less than taking each alone
                    self.client.xread({self.stream: self.last_id}, count=1, block=500)

    def _rewound(self, info: dict[str, Any]) -> bool:
        """Cope with a stream that ends before our position: restored from a snapshot, or made anew."""
        newest = info["last-generated-id"]
        if _ordinal(newest) >= _ordinal(self.last_id):
            return False
        self.last_id, self.passed = newest if _ordinal(newest)[0] >= _CLOCK_IDS else b"0-0", None
        return True

    def _deliver(
        self, emit: Emit, info: dict[str, Any], entries: list[tuple[bytes, dict[bytes, bytes]]]
    ) -> int:
        before, lost = (self.last_id, self.passed), 0
        added, first = info.get("entries-added", 0), info["first-entry"]
        if self.passed is None or first is None or _ordinal(first[0]) > _ordinal(self.last_id):
            removed = max(0, added - info["length"])
            lost = 0 if self.passed is None else max(0, removed - self.passed)
            self.passed = removed
        if entries:
            self.last_id, self.passed = entries[-1][0], self.passed + len(entries)
        if not entries or self.last_id == info["last-generated-id"]:
            self.passed = added
        payloads = [fields.get(b"data") for _, fields in entries]
        if (self.last_id, self.passed) != before:
            chunk = Messages(payloads, lambda at: f"{self.stream}, entry {entries[at][0].decode()}")
            emit(Records(chunk if entries else None, {"id": self.last_id, "passed": self.passed}, lost=lost))
        return sum(map(len, filter(None, payloads)))
