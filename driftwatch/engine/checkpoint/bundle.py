"""All of one engine's parts as one run of bytes, as `Monitor.save()` gives them."""

from collections.abc import Mapping

from driftwatch.engine.checkpoint.codec import Part, Saved, pack, unpack
from driftwatch.engine.checkpoint.migrations import FORMAT_VERSION, migrate
from driftwatch.errors import InputError


def bundle(parts: Mapping[str, Part]) -> bytes:
    return pack((FORMAT_VERSION, {name: pack(part.state) for name, part in parts.items()}))


def unbundle(data: bytes) -> Saved:
    version, saved = unpack(data, tuple[int, dict[str, bytes]])
    if version > FORMAT_VERSION:
        raise InputError(f"the state has format {version}, from a newer driftwatch")
    return migrate(saved, version)
