import pytest

from driftwatch.sources.files import follower, losses, recognition, storage
from tests.support.following import Following


@pytest.fixture
def follow(monkeypatch):
    monkeypatch.setattr(storage, "SETTLED_SECONDS", 0.1)
    monkeypatch.setattr(follower, "SETTLED_SECONDS", 0.1)
    monkeypatch.setattr(follower, "LATE_WRITE_SECONDS", 0.5)
    monkeypatch.setattr(recognition, "PATIENCE_SECONDS", 3)
    monkeypatch.setattr(losses, "RETURN_SECONDS", 0.1)
    followers = []

    def start(pattern, position=None, paused=None):
        followers.append(Following(pattern, position))
        followers[-1].paused = paused
        return followers[-1].start()

    yield start
    for each in followers:
        each.stop()
