"""The journal as a power cut, a full disk or a restored backup leaves it. A kill is in test_crashes.py."""

import resource
import shutil

import pytest
from msgspec import msgpack

from driftwatch.daemon.intake import Entry
from driftwatch.store.history import HistoryLimits
from driftwatch.store.state_file import Changes, Store, StoreError

JOURNAL = "state.sqlite-posts"


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path / "state", HistoryLimits(10, 10**8))
    yield opened
    opened.close()


def checkpoint(store):
    store.checkpoint(Changes([], [], []))


def post(store, body):
    store.journal(Entry(False, [body], [{}]), {body[:8]: b"receipt"})


def image(store, name):
    """The state's folder as it is now."""
    return shutil.copytree(store.path.parent, store.path.parent.with_name(name))


def restarted(folder, keys=()):
    """The bodies that are fed again, and those of the keys that have a receipt."""
    store = Store(folder, HistoryLimits(10, 10**8))
    try:
        bodies = [body for saved in store.inbox() for body in msgpack.decode(saved, type=Entry).bodies]
        return bodies, [key for key in keys if store.receipt(key)]
    finally:
        store.close()


def test_posts_that_a_checkpoint_holds_are_not_fed_again_though_they_are_still_in_the_file(store):
    for body in b"one", b"two":
        post(store, body)
    checkpoint(store)
    assert restarted(image(store, "at once"), [b"one", b"two"]) == ([], [b"one", b"two"])
    post(store, b"new")  # as long as the first, so that the second follows it whole
    assert restarted(image(store, "later"), [b"two", b"new"]) == ([b"new"], [b"two", b"new"])


@pytest.mark.parametrize("kept", [1, 16, 20, -1])
@pytest.mark.parametrize("rest", [b"", b"\0" * 100, b"\xff" * 100])
def test_a_post_that_is_half_written_leaves_no_trace_and_costs_no_other(store, kept, rest):
    post(store, b"answered")
    before = store.path.with_name(JOURNAL).read_bytes()
    post(store, b"torn")
    journal = image(store, "cut") / JOURNAL
    journal.write_bytes(before + journal.read_bytes()[len(before) :][:kept] + rest)
    goes_on = Store(journal.parent, HistoryLimits(10, 10**8))
    post(goes_on, b"next")
    goes_on.close()
    assert restarted(journal.parent, [b"answered", b"torn"]) == ([b"answered", b"next"], [b"answered"])


def test_a_post_that_finds_no_room_is_refused_whole(store):
    post(store, b"answered")
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, unlimited[1]))
    try:
        with pytest.raises(StoreError, match="the disk is full"):
            post(store, b"too long" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert store.receipt(b"too long") is None
    post(store, b"next")
    assert restarted(image(store, "later")) == ([b"answered", b"next"], [])


def test_a_journal_counts_for_no_other_state(store):
    backup = image(store, "backup")
    checkpoint(store)
    post(store, b"later")
    shutil.copy(store.path.with_name(JOURNAL), backup)
    assert restarted(backup, [b"later"]) == ([], [])
    (afresh := backup.with_name("afresh")).mkdir()
    shutil.copy(store.path.with_name(JOURNAL), afresh)
    assert restarted(afresh, [b"later"]) == ([], [])
