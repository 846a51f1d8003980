import pytest

from tests.support.following import Following, cut_patience


@pytest.fixture
def follow(monkeypatch):
    cut_patience(monkeypatch)
    followers = []

    def start(pattern, position=None, paused=None):
        followers.append(Following(pattern, position))
        followers[-1].paused = paused
        return followers[-1].start()

    yield start
    for each in followers:
        each.stop()
