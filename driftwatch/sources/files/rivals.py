"""Sources of one model may reach the same file, as by a link. It is read by the first to find it."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import NamedTuple

from driftwatch.sources.files.contents import Contents
from driftwatch.sources.files.cursor import Cursor
from driftwatch.sources.files.storage import Listing
from driftwatch.sources.files.tail import Tail

CLAIMING = Lock()  # from asking whether a rival has a file to following it, since each source is a thread


class Rival(NamedTuple):
    name: str
    tails: Mapping[str, Tail]
    contents: Contents
    lacks: Sequence[str]  # the models of our own source that it does not feed


class Rivals:
    """Those of one source."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.all: Sequence[Rival] = ()  # set from the daemon's thread
        self._left: dict[str, tuple[Rival, Tail]] = {}  # by identity

    def has(self, identity: str) -> bool:
        for rival in self.all:
            if tail := rival.tails.get(identity):
                self._left[identity] = rival, tail
                return True
        return False

    def hand_over(self, new: Cursor) -> None:
        """Learn how far a rival had read what may be this file's content, so that it is recognised."""
        seen = [(rival.contents, rival.contents.last_seen_as(new)) for rival in self.all]
        if left := self._left.pop(new.identity, None):
            seen.append((left[0].contents, left[1].partition))
        for contents, partition in seen:
            if partition is None or not (cursor := contents.cursors.get(partition)):
                continue
            if partition not in self.contents.cursors or partition in self.contents.gone:
                self.contents.inherit(partition, cursor)

    def keep_only(self, named: Listing) -> None:
        self._left = {identity: left for identity, left in self._left.items() if identity in named}

    def errors(self, named: Listing) -> list[str]:
        return [
            f"{named[identity].path} is read by the source {rival.name}, which does not feed "
            f"{', '.join(rival.lacks)}. Narrow the url of one of them"
            for identity, (rival, _) in self._left.items()
            if rival.lacks
        ]
