"""Record ids: as 64-bit hashes, so that joining labels needs no Python for each record, and as text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import json
from xxhash import xxh3_64_digest

from driftwatch.arrays import Ints, Texts
from driftwatch.engine.batch import NO_ID, NO_TEXT

LONGEST_TEXT = 256  # bytes. An array is as wide as its longest, so a record with a longer id is never picked.
# What tables do to an id: an apostrophe keeps it text in a spreadsheet, and pandas writes 1000 as 1000.0.
_DRESSED = re.compile(r"'*(?:(-?\d+)\.0|(.*))", re.DOTALL)
_encoder = json.Encoder(enc_hook=lambda value: value.item() if isinstance(value, np.generic) else str(value))


def hash_ids(ids: Sequence[Any]) -> Ints:
    """The ids 7, 7.0, "7", "7.0" and "'7" are one id."""
    if ids and type(ids[0]) is int and set(map(type, ids)) == {int}:
        digests = list(map(xxh3_64_digest, _encoder.encode_lines(ids).split()))
    elif _are_plain_text(ids):
        digests = list(map(xxh3_64_digest, map(str.encode, ids)))
    else:
        digests = list(map(_digest, ids))
    return np.frombuffer(b"".join(digests), ">i8").astype(np.int64)


def id_texts(ids: Sequence[object], hashes: Ints) -> Texts:
    """Each id as JSON, so that a pick's id comes back as the number or the text that it was."""
    lines = _encoder.encode_lines(ids)
    step = lines.find(b"\n") + 1
    if 0 < step <= LONGEST_TEXT and lines[step - 1 :: step] == b"\n" * len(ids):  # ids of one length
        texts: Texts = np.ndarray(len(ids), f"S{step - 1}", lines, strides=(step,)).copy()
    else:
        each = lines.splitlines()
        if (longest := max(map(len, each), default=1)) > LONGEST_TEXT:
            each = [text if len(text) <= LONGEST_TEXT else NO_TEXT for text in each]
            longest = max(1, *map(len, each))
        texts = np.array(each, f"S{longest}")
    texts[hashes == NO_ID] = NO_TEXT
    return texts


def ids_from(texts: Texts) -> list[Any]:
    return list(json.decode(b"[%b]" % b",".join(texts.tolist())))


def _are_plain_text(ids: Sequence[Any]) -> bool:
    try:
        lines = "\n" + "\n".join(ids) + "\n"
    except TypeError:
        return False
    return "'" not in lines and ("." not in lines or ".0\n" not in lines) and "\n\n" not in lines


def _digest(value: object) -> bytes:
    if value is None or isinstance(value, list | dict) or str(value) == "":
        return NO_ID.to_bytes(8)
    if isinstance(value, float) and value != value:
        return NO_ID.to_bytes(8)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    dressed = _DRESSED.fullmatch(str(value))
    assert dressed
    return xxh3_64_digest((dressed[1] or dressed[2]).encode())
