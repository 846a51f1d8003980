"""Files that change at the worst moment of a round. Rounds are run by hand, so each moment is certain."""

import gzip
import os
import shutil
import time
from threading import Event

import pytest

from driftwatch.sources.files import cursor
from driftwatch.sources.files.follower import FileSource
from tests.support.following import CountingDisk, Following, compress, cut_patience, logrotate, numbered
from tests.support.model import append, jsonl, write

PATIENCE = 0.11  # just over what cut_patience leaves


class Stepped(Following):
    def start(self):
        self.disk = CountingDisk(self.pattern)
        self.source = FileSource(self.disk, dict(self.position), lambda _: True)
        return self

    def step(self, after_listing=lambda: None):
        def listing():
            listed = CountingDisk.listing(self.disk)
            after_listing()
            return listed

        self.disk.listing = listing
        self.source._round(self.take, Event())

    def outcome(self):
        """The ids read and the number lost, once every doubt has had its time."""
        for pause in (0, PATIENCE, PATIENCE, 0):
            time.sleep(pause)
            self.step()
        self.source.files.close_all()
        return sorted(self.ids), self.lost


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    cut_patience(monkeypatch)


def test_an_empty_file_that_is_touched_and_replaced_is_no_loss(tmp_path):
    log = write(tmp_path / "app.log", [])
    (source := Stepped(log).start()).step()
    os.utime(log, (1, 1))
    source.step(after_listing=lambda: write(tmp_path / "new", []).rename(log))
    assert source.outcome() == ([], 0)


def test_a_file_that_is_listed_beside_its_compressed_copy_is_no_loss(tmp_path):
    rotated = write(tmp_path / "app.log.1", numbered(0, 50))
    (tmp_path / "app.log.1.gz").write_bytes(gzip.compress(rotated.read_bytes()))
    (source := Stepped(tmp_path / "*").start()).step(after_listing=rotated.unlink)
    assert source.outcome() == (list(range(50)), 0)


@pytest.mark.parametrize(("deleted", "kept"), [("app.log", "app.log.1"), ("app.log.1", "app.log")])
def test_a_file_that_is_listed_beside_another_of_its_log_and_deleted_is_a_loss(tmp_path, deleted, kept):
    unread = write(tmp_path / deleted, numbered(100, 150))
    write(tmp_path / kept, numbered(0, 50))
    os.utime(tmp_path / "app.log.1", (time.time() - 60,) * 2)
    (source := Stepped(tmp_path / "*").start()).step(after_listing=unread.unlink)
    ids, lost = source.outcome()
    assert ids == list(range(50))
    assert lost > 0


def test_a_log_that_is_truncated_between_its_listing_and_its_check_is_no_loss(tmp_path):
    log = write(tmp_path / "app.log", numbered(0, 50))
    (source := Stepped(tmp_path / "*").start()).step()
    append(log, numbered(50, 60))
    shutil.copy(log, tmp_path / "app.log.1")
    source.step(after_listing=lambda: log.write_bytes(b""))
    assert source.outcome() == (list(range(60)), 0)


def test_a_file_is_not_given_up_while_the_one_that_holds_it_is_between_names(tmp_path):
    log = write(tmp_path / "app.log", numbered(0, 50))
    (source := Stepped(tmp_path / "*.log*").start()).step()
    source.source.pause(frozenset([1]))
    append(log, numbered(50, 60))
    source.step()
    logrotate(log, "copytruncate")
    source.step()
    time.sleep(PATIENCE)
    source.source.pause(frozenset())
    (tmp_path / "app.log.1").rename(tmp_path / ".between")
    source.step()
    (tmp_path / ".between").rename(tmp_path / "app.log.2")
    assert source.outcome() == (list(range(60)), 0)


def test_a_slow_round_does_not_use_up_the_time_that_a_file_has_to_return(tmp_path):
    write(tmp_path / "other.log", numbered(50, 60))
    log = write(tmp_path / "app.log", numbered(0, 50))
    source = Stepped(tmp_path / "*.log*").start()
    source.step(after_listing=lambda: log.rename(tmp_path / ".between"))
    take, source.take = source.take, lambda item: (time.sleep(PATIENCE), take(item))
    source.step()
    source.take = take
    compress((tmp_path / ".between").rename(tmp_path / "app.log.1"))
    assert source.outcome() == (list(range(60)), 0)


def test_a_log_that_is_truncated_as_its_first_chunk_is_read_is_read_anew(tmp_path, monkeypatch):
    log = write(tmp_path / "app.log", numbered(0, 100))
    source, after = Stepped(log).start(), cursor.Cursor.after
    with monkeypatch.context() as racing:
        racing.setattr(cursor.Cursor, "after", lambda *all_: logrotate(log, "copytruncate") or after(*all_))
        source.step()
    source.step()
    source.step(after_listing=lambda: log.write_bytes(jsonl(numbered(100, 110))))
    assert source.outcome() == (list(range(110)), 0)


def test_a_rotation_that_a_search_missed_is_still_sought_after_the_next(tmp_path):
    log = write(tmp_path / "app.log", [])
    (source := Stepped(log).start()).step()
    time.sleep(0.01)
    append(log, numbered(0, 50))
    logrotate(log, "copytruncate")
    source.step(after_listing=lambda: (tmp_path / "app.log.1").rename(tmp_path / ".between"))
    (tmp_path / ".between").rename(tmp_path / "app.log.1")
    append(log, numbered(50, 60))
    logrotate(log, "compress")
    assert source.outcome() == (list(range(60)), 0)


def test_a_stop_between_a_rotation_and_the_new_log_loses_none_of_the_later_rotations(tmp_path):
    log = write(tmp_path / "app.log", numbered(0, 50))
    (source := Stepped(log).start()).step()
    log.rename(tmp_path / "app.log.1")
    source.step()
    source.source.files.close_all()
    logrotate(write(log, numbered(50, 60)))
    assert source.start().outcome() == (list(range(60)), 0)
