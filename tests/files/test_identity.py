"""A file is known by its content, whatever its name, inode or absence."""

import gzip
import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from tests.support.following import CountingDisk, compress, logrotate, numbered
from tests.support.model import append, jsonl, write
from tests.support.servers import wait_for

SIZES = [3, 100, 5000]  # too few records to tell by, fewer bytes than are fingerprinted, and more


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("returns_as", ["itself", "a copy"])
def test_a_folder_goes_away_and_comes_back(follow, tmp_path, size, returns_as):
    (folder := tmp_path / "logs").mkdir()
    whole = jsonl(numbered(0, size + 1))
    (folder / "app.log").write_bytes(whole[:-5])
    source = follow(folder / "app.log")
    source.expect(size)
    folder.rename(tmp_path / "away")
    wait_for(lambda: not source.source.files.tails)
    assert "no file matches" in source.status.error
    assert source.status.unread == {each.partition for each in source.events if getattr(each, "chunk", None)}
    source.stop()
    source.start().look_again()
    append(tmp_path / "away" / "app.log", whole[-5:])
    (os.rename if returns_as == "itself" else shutil.copytree)(tmp_path / "away", folder)
    source.expect(size + 1)
    assert (source.status.error, source.status.lag) == (None, 0)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_a_longer_copy_replaces_it_or_is_written_over_it(follow, tmp_path, size, suffix):
    log = write(tmp_path / f"log.{suffix}", numbered(0, size))
    source = follow(log)
    source.expect(size)
    write(tmp_path / f".new.{suffix}", numbered(0, 2 * size)).rename(log)
    source.expect(2 * size)
    longer = write(tmp_path / f".new.{suffix}", numbered(0, 3 * size)).read_bytes()
    with log.open("wb", buffering=0) as file:
        for start in range(0, len(longer), len(longer) // 5):
            source.read_ids()
            file.write(longer[start : start + len(longer) // 5])
    source.expect(3 * size)
    assert len({each.partition for each in source.events if getattr(each, "chunk", None)}) == 1


def test_copies_under_any_name_count_once(follow, tmp_path):
    log = write(tmp_path / "a.jsonl", numbered(0, 100))
    source = follow(tmp_path / "*")
    for size in (200, 300, 400):
        source.expect(size - 100)
        shutil.copy(log, tmp_path / "backup")
        append(log, numbered(size - 100, size))
    source.expect(400)
    (tmp_path / "mail.gz").write_bytes(gzip.compress(log.read_bytes()))
    (tmp_path / "link").symlink_to(log)
    source.expect(400)
    write(tmp_path / "export", numbered(0, 450))  # ahead of the log, which then catches up
    source.expect(450)
    append(log, numbered(400, 430))
    source.expect(450)
    append(log, numbered(430, 500))
    source.expect(500)


def test_a_log_named_after_another_is_read_while_it_is_written(follow, tmp_path):
    write(tmp_path / "preds.csv", numbered(0, 10))
    source = follow(tmp_path / "*")
    source.expect(10)
    append(tmp_path / "preds.csv.worker2", b"id,score\n")
    for number in range(10, 20):
        append(tmp_path / "preds.csv.worker2", f"{number},0.5\n".encode())
        source.look_again()
        assert source.ids[-1] == number


def test_files_that_begin_alike_or_are_equal_by_chance_all_count(follow, tmp_path):
    source = follow(tmp_path / "*")
    for name in "abc":
        write(tmp_path / name, [{"id": 7}])
        assert source.read_ids()[-1] == 7
        (tmp_path / name).unlink()
    preamble = [{"id": 0, "padding": " " * 70_000}]
    for name, first, last in ("d", 100, 200), ("e", 200, 250), ("f", 250, 500):
        write(tmp_path / name, preamble + numbered(first, last))
        source.read_ids()
    assert source.read_ids() == [0, 0, 0, 7, 7, 7, *range(100, 500)]


@pytest.mark.parametrize("how", ["rename", "copytruncate", "compress"])
@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
@pytest.mark.parametrize("size", [0, 3, 100])
def test_rotations_while_stopped(follow, tmp_path, how, pattern, size):
    if pattern == "app.log":
        write(tmp_path / "app.log.1", numbered(-9, 0))  # from before the source's time
    log = write(tmp_path / "app.log", numbered(0, size))
    source = follow(tmp_path / pattern)
    source.expect(size)
    source.stop()
    for first in range(size, size + 300, 100):
        append(log, numbered(first, first + 100))
        logrotate(log, how)
    if pattern == "app.log":
        write(tmp_path / "app.log.worker2", numbered(-20, -10))
        write(tmp_path / "app-2.log", numbered(-30, -20))
    append(log, numbered(size + 300, size + 400))
    source.start().expect(size + 400)


@pytest.mark.parametrize("names", [["0.log.20270101-1200", "0.log.20270101-1300"], ["1.log", "2.log"]])
def test_a_links_target_rotates_while_stopped(follow, tmp_path, names):
    (pods := tmp_path / "pods").mkdir()
    (link := tmp_path / "app.log").symlink_to(target := write(pods / "0.log", numbered(0, 100)))
    source = follow(tmp_path / "*.log")
    source.expect(100)
    source.stop()
    for first, name in zip((100, 200), names, strict=True):
        append(target, numbered(first, first + 100))
        if name.startswith("0.log"):
            target.rename(pods / name)
        else:  # the container is restarted
            link.unlink()
            link.symlink_to(target := pods / name)
    if names[0].startswith("0.log"):
        compress(pods / names[0])
    append(target, numbered(300, 400))
    source.start().expect(400)


def test_rotations_into_a_folder_of_old_logs_while_stopped(follow, tmp_path):
    log = write(tmp_path / "app.log", numbered(0, 100))
    for folder in ("old", "another-service"):
        (tmp_path / folder).mkdir()
    source = follow(log)
    source.expect(100)
    source.stop()
    append(log, numbered(100, 150))
    log.rename(tmp_path / "old" / "app.log.2")
    write(tmp_path / "old" / "app.log.1", numbered(150, 200))
    write(tmp_path / "another-service" / "app.log.1", numbered(900, 950))
    write(log, numbered(200, 250))
    source.start().expect(250)


def test_records_that_are_deleted_unread_are_counted_as_lost(follow, tmp_path):
    log = write(tmp_path / "app.log", numbered(1000, 1100))
    source = follow(log, paused=frozenset())
    source.read_ids()
    source.source.pause(frozenset(each.partition for each in source.events if hasattr(each, "partition")))
    append(log, numbered(1100, 1600))
    wait_for(lambda: source.status.lag > 400)
    write(log, numbered(0, 10))
    assert wait_for(lambda: source.lost) == pytest.approx(500, rel=0.05)


def test_rotations_that_a_search_missed_are_sought_again_after_a_restart(follow, tmp_path, monkeypatch):
    log = write(tmp_path / "app.log", numbered(0, 100))
    source = follow(log)
    source.expect(100)
    source.stop()
    append(log, numbered(100, 200))
    logrotate(log, "copytruncate")
    with monkeypatch.context() as missing:  # as when the files are renamed during the search
        missing.setattr(CountingDisk, "rotations", lambda *_: source.stopping.set() or [])
        source.start().thread.join()
    source.start().expect(200)


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_rotation_replacement_and_restarts(follow, tmp_path, seed):
    rng, written = random.Random(seed), 0
    logs = [write(tmp_path / name, []) for name in ("a.log", "b.log")]
    source = follow(tmp_path / ("*.log*" if seed % 2 else "*.log"), paused=frozenset() if seed % 3 else None)
    source.look_again()
    for _ in range(25):
        log, size = rng.choice(logs), rng.choice([6, 40, 3000])
        is_stopped = rng.random() < 0.3
        if is_stopped:
            source.stop()
        append(log, numbered(written, written := written + size))
        action = rng.choice(["rename", "copytruncate", "compress", "replace", "rewrite", "nothing"])
        if action == "replace":
            shutil.copy(log, tmp_path / ".new")
            (tmp_path / ".new").rename(log)
        elif action == "rewrite":
            log.write_bytes(log.read_bytes())
        elif action != "nothing":
            logrotate(log, action, keep=25)
        if is_stopped:
            source.start()
        time.sleep(rng.choice([0.01, 0.01, 0.15]))
    source.expect(written)


def files_of_format_1(folder):
    write(folder / "long.jsonl", numbered(0, 3000))
    write(folder / "short.csv", numbered(3000, 3010))
    (folder / "old.jsonl.gz").write_bytes(gzip.compress(jsonl(numbered(3010, 3100)), mtime=0))
    write(folder / "deleted.jsonl", numbered(3100, 3200))


@pytest.mark.parametrize("is_remounted", [False, True])
def test_a_position_of_format_1(follow, tmp_path, is_remounted):
    """Release 0.1 read these files under /logs/*, and then saw one deleted."""
    files_of_format_1(tmp_path)
    deleted, position = (tmp_path / "deleted.jsonl").read_bytes(), {}
    stored = Path(__file__).parents[1] / "daemon" / "stored" / "format-1" / "file-position.json"
    for key, (path, *rest) in json.loads(stored.read_text()).items():
        stat = (path := tmp_path / Path(path).name).stat()
        os.utime(path, ns=(rest[-1][1],) * 2)
        is_kept = is_remounted or key.startswith("gone")
        position[key if is_kept else f"{stat.st_dev}:{stat.st_ino}"] = [bytes(path), *rest]
    (tmp_path / "deleted.jsonl").unlink()
    append(tmp_path / "long.jsonl", numbered(3200, 3300))
    append(tmp_path / "short.csv", b"3300,0.5\n")
    source = follow(tmp_path / "*", position)
    assert source.read_ids() == list(range(3200, 3301))
    source.stop()
    (tmp_path / "deleted.jsonl.1.gz").write_bytes(gzip.compress(deleted))
    write(tmp_path / "long.jsonl.1", numbered(0, 2900))
    write(tmp_path / "long.jsonl", numbered(3301, 3310))
    assert source.start().read_ids() == list(range(3200, 3310))
    assert all(key.startswith("content ") for key in source.position)
