"""Which sources must not read the same file, since a model would count its records twice."""

from collections.abc import Collection, Iterable

from driftwatch.daemon.feed import Feed
from driftwatch.sources.files.follower import FileSource
from driftwatch.sources.files.rivals import Rival


def keep_apart(feeds: Iterable[Feed], models: Collection[str]) -> None:
    of_files = {feed: feed.source.files for feed in feeds if isinstance(feed.source, FileSource)}
    fed = {feed: set(filter(feed.carries, models)) for feed in of_files}
    for feed, files in of_files.items():
        files.rivals.all = [
            Rival(other.name, theirs.tails, theirs.contents, sorted(fed[feed] - fed[other]))
            for other, theirs in of_files.items()
            if other is not feed and other.config.role == feed.config.role and fed[feed] & fed[other]
        ]
