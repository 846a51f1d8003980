"""The file source by itself, in a thread, with its seconds of patience cut to tenths."""

import gzip
import json
import os
import shutil
import time
from pathlib import Path
from threading import Event, Thread

from msgspec import msgpack

from driftwatch.formats.chunks import Columns, Lines
from driftwatch.sources.files import followed, follower, losses, recognition, storage
from driftwatch.sources.files.disk import Disk
from driftwatch.sources.files.follower import FileSource
from driftwatch.sources.source import Status


def cut_patience(monkeypatch):
    monkeypatch.setattr(storage, "SETTLED_SECONDS", 0.1)
    monkeypatch.setattr(followed, "SETTLED_SECONDS", 0.1)
    monkeypatch.setattr(follower, "SETTLED_SECONDS", 0.1)
    monkeypatch.setattr(follower, "LATE_WRITE_SECONDS", 0.5)
    monkeypatch.setattr(recognition, "PATIENCE_SECONDS", 3)
    monkeypatch.setattr(losses, "RETURN_SECONDS", 0.1)


def compress(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def logrotate(log, how="rename", keep=9):
    for number in range(keep, 0, -1):
        for suffix in ("", ".gz"):
            if (old := Path(f"{log}.{number}{suffix}")).exists():
                old.rename(f"{log}.{number + 1}{suffix}")
    (shutil.copy if how == "copytruncate" else os.rename)(log, f"{log}.1")
    log.write_bytes(b"")
    if how == "compress":
        compress(Path(f"{log}.1"))


def numbered(first, last):
    return [{"id": number, "score": number % 997 / 997} for number in range(first, last)]


def ids_in(chunk):
    if isinstance(chunk, Columns):
        return chunk.table["id"].to_pylist()
    lines = chunk.data.split() if isinstance(chunk, Lines) and chunk.head.startswith(b"id,") else None
    if lines is not None:
        return [int(line.split(b",")[0]) for line in lines if not line.startswith(b"id,")]
    found = [json.loads(line) for line in getattr(chunk, "data", b"").splitlines() if line]
    return [row["id"] for each in found for row in (each if isinstance(each, list) else [each])]


class CountingDisk(Disk):
    poll_seconds = 0.005
    listings = 0

    def listing(self):
        self.listings += 1
        return super().listing()


class Following:
    def __init__(self, pattern, position=None):
        self.pattern, self.position = str(pattern), position or {}
        self.ids, self.lost, self.events = [], 0, []
        self.paused = self.thread = None

    def start(self):
        self.disk, self.stopping, self.status = CountingDisk(self.pattern), Event(), None
        self.source = FileSource(self.disk, msgpack.decode(msgpack.encode(self.position)), lambda _: True)
        if self.paused is not None:
            self.source.in_turns = True
            self.source.pause(self.paused)
        self.thread = Thread(target=self.source.read, args=[self.take, self.stopping])
        self.thread.start()
        return self

    def stop(self):
        self.stopping.set()
        self.thread.join()

    def take(self, item):
        self.events.append(item)
        if isinstance(item, Status):
            self.status = item
            return
        self.position.update(item.moved)
        for key in [key for key, value in item.moved.items() if value is None]:
            del self.position[key]
        self.ids += ids_in(item.chunk)
        self.lost += item.lost

    def look_again(self):
        """Until a whole round has begun and ended."""
        listings = self.disk.listings
        while self.disk.listings < listings + 2:
            self.thread.join(0.002)
            assert self.thread.is_alive()

    def read_ids(self):
        """All that it has read, once it has nothing more to read."""
        deadline = time.monotonic() + 60
        while True:
            seen = len(self.events)
            self.look_again()
            if len(self.events) == seen and not self.status.unread:
                return sorted(self.ids)
            assert time.monotonic() < deadline, self.status

    def expect(self, records):
        """It has read records 0 to this number, each once, and says that none is lost."""
        ids = self.read_ids()
        assert (len(ids), len(set(ids)), self.lost) == (records, records, 0), (
            len(ids),
            len(set(ids)),
            self.lost,
        )
        assert ids == list(range(records))
