"""What driftwatch asks of Redis: XINFO STREAM and XREAD, which need no right to write and no free memory."""

import socket
from math import inf
from typing import Any, NamedTuple

from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import Connection, SSLConnection, parse_url
from redis.retry import Retry

from driftwatch import limits
from driftwatch.config.sources import NO_REDIS_CLUSTER, NO_SENTINEL, RedisConfig
from driftwatch.errors import InputError, quoted

EntryId = tuple[int, int]
Entry = tuple[bytes, list[bytes]]  # its id, and its fields' names and values in turn
START: EntryId = (0, 0)
_LAST_SEQUENCE = 2**64 - 1
# XREAD is limited in entries, not in bytes. A reply that outgrows this is given up, and fewer are asked for.
_REPLY_BYTES = 16 * limits.CHUNK_BYTES


def parse_id(text: bytes) -> EntryId:
    first, _, sequence = text.partition(b"-")
    return int(first), int(sequence)


def _just_before(entry_id: EntryId) -> bytes:
    first, sequence = entry_id
    return b"%d-%d" % ((first, sequence - 1) if sequence else (first - 1, _LAST_SEQUENCE) if first else START)


class StreamInfo(NamedTuple):
    first: Entry | None
    newest: EntryId  # of all that were ever added
    length: int
    # Redis 7 and later:
    added: int | None
    newest_deleted: EntryId | None  # by XDEL


class ReplyTooLargeError(Exception):
    pass


class _MeteredSocket:
    """Stops receiving once `allowance` bytes have come."""

    def __init__(self, inner: socket.socket) -> None:
        self._inner, self.allowance = inner, inf

    def recv_into(self, *arguments: Any) -> int:
        if self.allowance < 0:
            raise ReplyTooLargeError
        self.allowance -= (received := self._inner.recv_into(*arguments))
        return received

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class _Metered(Connection):
    def _connect(self) -> _MeteredSocket:
        self.meter = _MeteredSocket(super()._connect())  # type: ignore[no-untyped-call]
        return self.meter


class _MeteredTls(_Metered, SSLConnection):
    pass


class StreamServer:
    def __init__(self, config: RedisConfig) -> None:
        self.stream, self.database = config.stream, config.database
        options: dict[str, Any] = {
            "password": config.password.get_secret_value() if config.password else None,
            "socket_timeout": 5,
            "socket_connect_timeout": 3,
        }
        if is_tls := config.url.startswith("rediss:"):
            options |= {"ssl_check_hostname": True, "ssl_ca_certs": config.ca_file and str(config.ca_file)}
        options |= parse_url(config.server_url)  # type: ignore[no-untyped-call]
        options.pop("connection_class", None)
        # The daemon retries, and meanwhile says that the source is down.
        options |= {"db": self.database, "protocol": 2, "retry": Retry(NoBackoff(), 0)}
        try:
            self._connection: Any = (_MeteredTls if is_tls else _Metered)(**options)
        except TypeError as error:
            raise InputError(f"the URL has an unknown option, {str(error).split()[-1]}") from None

    def close(self) -> None:
        self._connection.disconnect()

    def look(self, start: EntryId, count: int, *, may_give_up: bool) -> tuple[StreamInfo, list[Entry]]:
        """The stream's state, and its entries from `start` on.

        Sent as one write, the two commands run with next to nothing between them.
        """
        commands = [("XINFO", "STREAM", self.stream), self._xread(_just_before(start), count)]
        self._connection.send_packed_command(self._connection.pack_commands(commands))
        reply = self._reply()
        facts = dict(zip(reply[::2], reply[1::2], strict=True))
        deleted = facts.get(b"max-deleted-entry-id")
        info = StreamInfo(
            facts[b"first-entry"],
            parse_id(facts[b"last-generated-id"]),
            facts[b"length"],
            facts.get(b"entries-added"),
            deleted and parse_id(deleted),
        )
        streams = self._reply(_REPLY_BYTES if may_give_up else inf)
        return info, streams[0][1] if streams else []

    def wait_for_entry(self, after: EntryId) -> None:
        self._connection.send_command(*self._xread(b"%d-%d" % after, 1, "BLOCK", 500))
        self._reply()

    def _xread(self, after: bytes, count: int, *options: str | int) -> tuple[str | int | bytes, ...]:
        return "XREAD", "COUNT", count, *options, "STREAMS", self.stream, after

    def _reply(self, allowance: float = inf) -> Any:
        self._connection.meter.allowance = allowance
        return self._connection.read_response()

    def cause(self, error: exceptions.RedisError) -> str:
        """Redis's own words for these do not say what to do."""
        text, stream = str(error), quoted(self.stream)
        if "no such key" in text:
            return f"there is no stream {stream} in database {self.database} yet"
        if text.startswith("WRONGTYPE"):
            return f"the key {stream} is not a stream"
        if isinstance(error, exceptions.NoPermissionError):
            needed = f"~{self.stream} +xinfo|stream +xread{' +select' if self.database else ''}"
            return f"{text}; the Redis user needs {needed}"
        if "unknown command" in text:
            return f"this server has no streams, which came with Redis 5. {NO_SENTINEL}"
        if isinstance(error, exceptions.AskError) or text.startswith(("MOVED", "ASK")):
            return f"the stream {stream} is on another node, {text.split()[-1]}. {NO_REDIS_CLUSTER}"
        if isinstance(error, exceptions.ClusterDownError) or "cluster" in text.lower():
            return f"{text}. {NO_REDIS_CLUSTER}"
        return text
