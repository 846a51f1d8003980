"""JSON in a log: behind Docker's or Kubernetes' framing, a logger's prefix, or both.

Docker's json-file driver writes {"log": TEXT, "stream": ..., "time": ...}, and Kubernetes' runtimes write
TIME STREAM F TEXT. Both cut a long line into parts: Docker ends only the last with a newline, and
Kubernetes marks the others P.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from driftwatch.formats.chunks import Enclosed
from driftwatch.formats.encodings.documents import UNREADABLE, any_json, members

_TIME = rb"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?"
_KUBERNETES = re.compile(rb"(\d{4}-\S+) (stdout|stderr) ([PF])(?: |$)")
_LEVELS = rb"(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL|FATAL)\b"
_LEVEL = rb"\b" + _LEVELS + rb"[]: ]"
_NO_JSON_FIRST = rb"\n(?![ \t]*(?:\{|\[[\[{]))"
# Beside plain JSON Lines, text before a record may be only what is left of a torn line.
_LOGGER_LINE = re.compile(_NO_JSON_FIRST + rb'[^\n{"]{0,300}?(?:' + _LEVEL + b"|" + _TIME + rb'[^\n{"]*\{")')
_OBJECT = re.compile(rb'\{ ?"[^"\n]+" ?:')  # not as a CSV cell quotes one
_find_json = re.compile(rb"""(?:\[ ?)*\{ ?["']""").search  # Python's quotes too, to be refused by name
_find_time = re.compile(_TIME).search
_KEY = re.compile(rb"""["']([^"'\\]+)["'] ?:""")
_LEVEL_FIELD = re.compile(
    rb'(?i)[{,] ?"(?:log.?)?(?:level|levelname|severity)" ?: ?(?:[1-6]0\b|"' + _LEVELS + b")"
)
_DOCUMENTS_IN_A_LINE = 8
_first_document = json.JSONDecoder().raw_decode  # which msgspec cannot do


class _DockerLine(msgspec.Struct, gc=False):
    log: str
    stream: Literal["stdout", "stderr"]
    time: str | None = None


_docker_line = msgspec.json.Decoder(_DockerLine).decode


def is_container_log(head: bytes) -> bool:
    return any(_unframed(line)[1] for line in head.split(b"\n", 2)[:2])


def has_logger_lines(head: bytes) -> bool:
    return bool(_LOGGER_LINE.search(b"\n" + head))


def has_json(text: bytes) -> bool:
    return bool(_OBJECT.search(text))


def end_of_whole_lines(data: bytes, end: int) -> int:
    """Where to cut a log, at or before the end of a line, so that no long line is parted."""
    cut, ended = end, set[str]()
    # The other stream may write between the parts of a line, though not much.
    for _ in range(2000):
        if not end or len(ended) == 2 or cut - end > 65_536:
            break
        start = data.rfind(b"\n", 0, end - 1) + 1
        _, stream, _, is_whole = _unframed(data[start : end - 1])
        if not stream:
            break
        if not is_whole and (stream not in ended or cut <= end):
            cut, ended = start, set()
        elif is_whole:
            ended.add(stream)
        end = start
    return cut


def json_in_log(lines: Iterable[tuple[int, bytes]]) -> Iterator[Enclosed]:
    """Of numbered lines, the JSON that they hold. Lines with none are left out."""
    for origin, text, time in _joined(lines):
        if found := _find_json(text):
            start = found.start()
            end = text.rfind(b"]" if text[start : start + 1] == b"[" else b"}", start) + 1
            if time is None and start and (stamp := _find_time(text, 0, start)):
                time = stamp[0].decode().replace("/", "-").replace(",", ".")
            for document in _each_document(text[start : end or None]):
                yield Enclosed(origin, document, time)


def has_level(line: bytes) -> bool:
    """Whether it is JSON that a logger wrote, as structlog, zap and pino do."""
    return bool(_LEVEL_FIELD.search(line))


def keys_in(text: bytes) -> set[str]:
    """An object's own keys; or, of anything else, what look like keys."""
    try:
        return set(members(text))
    except UNREADABLE:
        return {key.decode(errors="replace") for key in _KEY.findall(text)}


def _each_document(text: bytes) -> Iterator[bytes]:
    """A line may hold several, as in request={...} response={...}. Bad JSON reaches to its end."""
    for _ in range(_DOCUMENTS_IN_A_LINE if text.count(b"}") > 1 else 0):
        try:
            any_json(text)
            break
        except UNREADABLE:
            pass
        try:
            end = _first_document(text.decode("latin-1"))[1]
        except UNREADABLE:
            break
        yield text[:end]
        if not (found := _find_json(text, end)):
            return
        text = text[found.start() :]
    yield text


def _joined(lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes, str | None]]:
    unfinished: dict[str, list[bytes]] = {}
    origin, time = 0, None
    for origin, line in lines:
        text, stream, time, is_whole = _unframed(line)
        if not is_whole:
            unfinished.setdefault(stream, []).append(text)
        else:
            yield origin, b"".join([*unfinished.pop(stream), text]) if stream in unfinished else text, time
    for parts in unfinished.values():
        yield origin, b"".join(parts), time


def _unframed(line: bytes) -> tuple[bytes, str, str | None, bool]:
    """The text, its stream and time if a container's runtime framed it, and whether it ends a line."""
    if line.startswith(b"{") and b'"log"' in line:
        try:
            docker = _docker_line(line)
        except UNREADABLE:
            return line, "", None, True
        # Log shippers pass these on without the newline. Docker itself cuts only at 16 KiB.
        text = docker.log.encode()
        return text, docker.stream, docker.time, len(text) < 16_000 or text.endswith(b"\n")
    if framed := _KUBERNETES.match(line):
        return line[framed.end() :], framed[2].decode(), framed[1].decode("latin-1"), framed[3] == b"F"
    return line, "", None, True
