"""Telling whether a reference is the one that saved evidence rests on."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64, xxh3_64_hexdigest

from driftwatch.arrays import Floats
from driftwatch.engine.batch import Batch, Segments


class Identity(Struct, frozen=True):
    """Two digests of one version's reference."""

    rows: str  # the classes, scores, labels and baseline
    context: str | None = None  # the times and segments: "" if it has neither, None if any will do

    def matches(self, saved: Identity) -> bool:
        return self.rows == saved.rows and saved.context in (None, self.context)


def identify(classes: list[str], rows: Batch, segments: Segments | None, baseline: Floats) -> Identity:
    assert rows.labels is not None
    digest = xxh3_64(repr(classes).encode())
    for column in (rows.scores.astype(np.float32), rows.labels.astype(np.int16), baseline):
        digest.update(column.tobytes())
    if rows.times is None and segments is None:
        return Identity(digest.hexdigest(), "")
    context = xxh3_64(b"" if rows.times is None else np.nan_to_num(rows.times).tobytes())
    for name, members in sorted(segments.rows_by_name()) if segments else ():
        context.update(repr(name).encode() + members.astype(np.int64).tobytes())
    return Identity(digest.hexdigest(), context.hexdigest())


def fingerprint_of(identities: Mapping[str, Identity]) -> str:
    (version, first), *others = identities.items()
    if not (version or first.context or others):
        return first.rows
    return xxh3_64_hexdigest(repr([(name, *_digests(each)) for name, each in identities.items()]).encode())


def _digests(identity: Identity) -> tuple[str, str | None]:
    return identity.rows, identity.context


def continues(now: Mapping[str, Identity], saved: Mapping[str, Identity]) -> bool:
    """Versions may be added, retired or renamed, as long as one stays and none has a new reference."""
    one_stays = any(each.matches(old) for each in now.values() for old in saved.values())
    return one_stays and all(now[name].matches(saved[name]) for name in now.keys() & saved.keys())
