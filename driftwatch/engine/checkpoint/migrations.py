"""From one model's saved parts in any released format to today's.

A step works on plain dicts and lists, never on the engine's classes, so it stays right as they change.
A new field with a default needs no step.
"""

from collections.abc import Callable

import numpy as np
from msgspec import json, msgpack

from driftwatch.engine.checkpoint.codec import Saved
from driftwatch.engine.checkpoint.format_1_labels import labels_from_format_1
from driftwatch.engine.checkpoint.plain import Plain, to_array, to_stored

FORMAT_VERSION = 2  # of everything that is stored


def migrate(saved: Saved, version: int) -> Saved:
    if version == FORMAT_VERSION:
        return saved
    parts = {name: msgpack.decode(data) for name, data in saved.items()}
    for each in range(version, FORMAT_VERSION):
        parts = _STEP_FROM[each](parts)
    return {name: msgpack.encode(part) for name, part in parts.items()}


def _from_format_1(old: Plain) -> Plain:
    """Format 1 kept a stream's open windows and all its memory in one part."""
    head = old["head"]
    streams = {name.removeprefix("stream/"): part for name, part in old.items() if name.startswith("stream/")}
    new = {name: part for name, part in old.items() if name.startswith("pool/")}
    new["basis"] = _basis_from_format_1(head["basis"])
    new["clock"] = {"closed": dict.fromkeys(head["clock"]["closed"])}
    new["label_matching"] = {}
    new["late_waited"] = [0]
    new["streams"] = {"enrolled": head["enrolled"]}
    new["windowing"] = {"running": head["running"], "segments": {}}
    for segment, stream in streams.items():
        new[f"stream/{segment}"] = _stream_from_format_1(stream)
        opened = {key: window["opened"] for key, window in stream["open"].items()}
        new["windowing"]["segments"][segment] = {"fed_at": stream["fed_at"], "opened": opened}
        for key, window in stream["open"].items():
            first_row = 0
            for piece in window["pieces"]:
                piece["partitions"] = piece.pop("lanes")
                new[f"open/{key}/{first_row}/{segment}"] = piece
                _, (_, records), _ = piece["scores"]  # an array is its type, shape and bytes
                first_row += records
    return new


def _basis_from_format_1(basis: Plain) -> Plain:
    """Its fingerprint left out the reference's times and segments."""
    fingerprint, *method = json.decode(basis["method"])
    return basis | {"method": json.encode(method).decode(), "references": {"": {"rows": fingerprint}}}


def _stream_from_format_1(stream: Plain) -> Plain:
    old = stream["memory"]
    latest = {"report": old["latest"], "closed_at": old["closed_at"], "ended_at": old["ended_at"]}
    memory = {
        "evidence": _evidence_from_format_1(old["evidence"], old["latest"]),
        "recent": _recent_from_format_1(old, stream["windows"]),
        "misfit": old["misfit"],
        "change_points": {"confidence": old["confidence"], "errors": old["errors"]},
        "labels": labels_from_format_1(old),
        "scores": {"errors": old["scores"], "actual": old["actual"]},
        "versions": {"warm_starts": {"": old["warm_start"]} if old["warm_start"] else {}},
        "latest": latest if old["latest"] else None,
    }
    return {
        "number": stream["number"],
        "windows": stream["windows"],
        "partitions": stream["lanes"],
        "memory": memory,
    }


def _evidence_from_format_1(evidence: Plain, latest: Plain | None) -> Plain:
    """It had no sums of the estimate, for which its statistic stands, nor of its fixed tolerance."""
    counts, totals, squares = to_array(evidence["recent"])
    tolerance = list(latest["tolerance"].values()) if latest else 0
    return evidence | {"recent": to_stored(np.array([counts, totals, squares, totals, counts * tolerance]))}


def _recent_from_format_1(memory: Plain, windows: int) -> Plain:
    """Its evidence has each window's departure, but no times. One that it forgot stands at the baseline."""
    if not (latest := memory["latest"]):
        return {}
    counts, totals, _ = to_array(memory["evidence"]["recent"])[:, :windows]
    baseline = np.array([list(latest["baseline"].values())] * len(counts))
    shares = baseline + totals / np.maximum(counts, 1)
    by_class = np.stack([shares, shares, baseline, baseline, baseline], axis=1, dtype=np.float32)
    numbers, records = windows - 1 - np.arange(len(counts)), counts.max(axis=1)
    records[records == 0] = latest["records"]
    extents = np.column_stack(np.broadcast_arrays(numbers, records, np.nan, memory["closed_at"]))
    ring = np.argsort(numbers % len(counts))
    return {"by_class": to_stored(by_class[ring]), "extents": to_stored(extents[ring]), "count": windows}


_STEP_FROM: dict[int, Callable[[Plain], Plain]] = {1: _from_format_1}
