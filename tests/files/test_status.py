"""What the source says of itself, and the order in which it reads."""

import gzip
import io
import os
import shutil
import time
from itertools import groupby, takewhile

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftwatch.formats.chunks import Unreadable
from driftwatch.sources.files import tail
from driftwatch.sources.source import Status
from tests.support.following import ids_in, numbered
from tests.support.model import append, jsonl, write
from tests.support.servers import wait_for


def chunks(source):
    return [each for each in source.events if getattr(each, "chunk", None)]


def backlog(folder):
    """Three files of three chunks, the first of them the oldest."""
    for number, name in enumerate(["c.jsonl", "b.jsonl.gz", "a.jsonl"]):
        data = jsonl([row | {"padding": " " * 1000} for row in numbered(2500 * number, 2500 * (number + 1))])
        (folder / name).write_bytes(gzip.compress(data, 1) if name.endswith("gz") else data)
        os.utime(folder / name, (1000 + number,) * 2)


def test_for_windows_by_count_files_are_read_one_after_another(follow, tmp_path):
    backlog(tmp_path)
    source = follow(tmp_path / "*")
    source.expect(7500)
    assert source.ids == list(range(7500))


def test_for_time_windows_all_are_named_and_then_read_in_turns(follow, tmp_path):
    backlog(tmp_path)
    source = follow(tmp_path / "*", paused=frozenset())
    source.expect(7500)
    assert (len(source.events[0].unread), source.events[0].behind) == (3, True)
    assert [file for file, _ in groupby(ids_in(each.chunk)[0] // 2500 for each in chunks(source))] == [
        0,
        1,
        2,
    ] * 3


def test_a_partition_outlasts_renaming_copying_and_restarts_and_can_be_paused(follow, tmp_path):
    log = write(tmp_path / "a", numbered(0, 100))
    source = follow(tmp_path / "*")
    source.expect(100)
    source.stop()
    source.paused = frozenset({chunks(source)[0].partition})
    write(tmp_path / "renamed", numbered(0, 200))
    log.unlink()
    write(tmp_path / "b", numbered(200, 300))
    source.start()
    wait_for(lambda: len(source.ids) == 200 and source.status.unread == source.paused)
    source.look_again()
    assert (len(source.ids), source.status.lag) == (200, pytest.approx(100, rel=0.1))
    source.source.pause(frozenset())
    source.expect(300)
    assert {chunks(source)[-1].partition} == source.paused
    for event in source.events:
        if isinstance(event, Status):
            unread = event.unread
        else:
            assert not event.chunk or event.partition in unread


def test_lag_is_not_0_while_a_line_waits_for_its_end(follow, tmp_path):
    append(tmp_path / "log", b'{"id": 0}\n{"id":')
    source = follow(tmp_path / "log")
    source.expect(1)
    assert (source.status.lag, source.status.unread, source.status.error) == (1, frozenset(), None)
    append(tmp_path / "log", b" 1}\n")
    source.expect(2)
    assert source.status.lag == 0


@pytest.mark.parametrize("fault", ["file", "folder", "link", "damage"])
def test_it_is_down_while_any_one_cannot_be_read_and_reads_the_others(follow, tmp_path, monkeypatch, fault):
    def closed(call, name):  # by hand, since root may read anything
        def guarded(path, *arguments, **keywords):
            if str(path).rstrip("/").endswith(name):
                raise PermissionError(13, "Permission denied")
            return call(path, *arguments, **keywords)

        return guarded

    for name in ("good", "bad", "lost+found"):
        (tmp_path / name).mkdir()
    write(tmp_path / "good" / "a.jsonl", numbered(0, 10))
    bad, whole = tmp_path / "bad" / "b.parquet", write(tmp_path / ".b.parquet", numbered(10, 20))
    if fault == "link":
        bad.symlink_to(tmp_path / "unmounted")
    else:
        bad.write_bytes(whole.read_bytes()[: -9 if fault == "damage" else None])
        os.utime(bad, (0, 0))  # its writer is long gone
    monkeypatch.setattr(os, "scandir", closed(os.scandir, "lost+found"))
    with monkeypatch.context() as permissions:
        if fault == "file":
            permissions.setattr(type(bad), "open", closed(type(bad).open, "b.parquet"))
        elif fault == "folder":
            permissions.setattr(os, "scandir", closed(os.scandir, "bad"))
        source = follow(tmp_path / "**" / "*")
        source.expect(10)
        source.stop()
        source.start().expect(10)
        assert str(bad.parent) in source.status.error
        assert bool(source.status.lag) == (fault in ("file", "damage"))
        assert sum(isinstance(each.chunk, Unreadable) for each in chunks(source)) == (fault == "damage")
    if fault in ("link", "damage"):
        whole.rename(bad)
    wait_for(lambda: len(source.ids) == 20)
    source.expect(20)
    assert (source.status.error, source.status.lag) == (None, 0)


def test_a_parquet_file_is_waited_for_until_it_has_its_footer(follow, tmp_path):
    table = pa.Table.from_pylist(numbered(0, 100))
    source = follow(tmp_path / "*")
    with pq.ParquetWriter(tmp_path / "open.parquet", table.schema) as writer:
        for first in (0, 50):
            wait_for(lambda: source.status and source.status.lag)
            source.expect(0)
            assert (source.status.error, bool(source.status.lag)) == (None, True)
            writer.write_table(table.slice(first, 50))
    source.expect(100)
    assert (source.status.lag, len(chunks(source))) == (0, 1)


@pytest.mark.parametrize("kind", ["gzip", "avro"])
def test_other_files_that_lack_their_end_are_waited_for_too(follow, tmp_path, kind):
    rows, whole = numbered(0, 3000), io.BytesIO()
    if kind == "avro":
        fields = [{"name": "id", "type": "long"}, {"name": "score", "type": "double"}]
        fastavro.writer(whole, {"type": "record", "name": "r", "fields": fields}, rows)
    data = whole.getvalue() or gzip.compress(jsonl(rows))
    source = follow(tmp_path / "log")
    for part in (data[:30], data[30:-100]):
        append(tmp_path / "log", part)
        source.read_ids()
        assert (source.status.error, bool(source.status.lag)) == (None, True)
    append(tmp_path / "log", data[-100:])
    source.expect(3000)
    assert not any(isinstance(each.chunk, Unreadable) for each in chunks(source))


def test_a_file_that_never_gets_its_end_is_named_at_last(follow, tmp_path, monkeypatch):
    (tmp_path / "left.parquet").write_bytes(b"PAR1")
    source = follow(tmp_path / "*")
    source.expect(0)
    source.stop()
    source.start().expect(0)
    assert source.status.error is None
    monkeypatch.setattr(tail, "_ABANDONED_SECONDS", 0)
    wait_for(lambda: "left.parquet: the Parquet data is cut short" in (source.status.error or ""))
    assert len(chunks(source)) == 1


def test_work_grows_no_faster_than_the_number_of_files(follow, tmp_path):
    def cpu_seconds(files):
        (folder := tmp_path / str(files)).mkdir()

        def add(first):
            for number in range(first, first + files):
                write(folder / f"preds.log.{number}", numbered(6 * number, 6 * number + 6))

        add(0)
        source = follow(folder / "*")
        source.expect(6 * files)
        source.stop()
        add(files)
        for number in range(0, files, 2):
            (folder / f"preds.log.{number}").unlink()
        started = time.process_time()
        source.start().expect(12 * files)
        source.stop()
        return time.process_time() - started

    assert cpu_seconds(600) < 30 * cpu_seconds(60)  # ten times if linear, a hundred if not


@pytest.mark.parametrize("fate", ["returns", "stays away", "is deleted"])
def test_one_folder_of_several_holds_windows_open_while_it_may_be_a_lost_mount(
    follow, tmp_path, monkeypatch, fate
):
    for first, name in (0, "eu"), (100, "us"):
        (tmp_path / name).mkdir()
        write(tmp_path / name / "app.log", numbered(first, first + 100))
    source = follow(tmp_path / "*" / "app.log")
    source.expect(200)
    if fate == "is deleted":
        shutil.rmtree(tmp_path / "us")
    else:
        (tmp_path / "us").rename(tmp_path / ".away")
    wait_for(lambda: len(source.source.files.tails) == 1)
    source.look_again()
    assert len(source.status.unread) == (fate != "is deleted")
    if fate == "returns":
        append(tmp_path / ".away" / "app.log", numbered(200, 300))
        since = len(source.events)
        (tmp_path / ".away").rename(tmp_path / "us")
        source.expect(300)
        until_read = takewhile(lambda each: not getattr(each, "chunk", None), source.events[since:])
        assert all(each.unread for each in until_read if isinstance(each, Status))
    elif fate == "stays away":
        monkeypatch.setattr("driftwatch.sources.files.absence.AWAITED_SECONDS", 0)
        source.expect(200)
