"""Posts are taken in groups, which share a write to disk."""

import time
from threading import Timer

from driftwatch.daemon import events
from driftwatch.web.posts import Post


def test_senders_that_were_just_answered_are_waited_for_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(events, "_LONGEST_WAIT", 10)
    queue, post = events.Events(), Post(False, b"{}", {}, None, "", None)
    with queue.answering(3):
        time.sleep(1)
    queue.put(post)
    Timer(0.01, queue.put, [post]).start()
    assert queue.take(0) == [post, post]
    queue.put(post)
    assert queue.take(0) == [post]
