"""Format 1's windows that waited for labels, and those that it had learnt from, in today's form.

Its pools of ids need no step: their tickets read as those of records whose top class is certain.
"""

import numpy as np

from driftwatch.arrays import Floats
from driftwatch.engine.checkpoint.plain import Plain, to_array, to_stored


def labels_from_format_1(memory: Plain) -> Plain:
    # It kept no window's hits. The latest precision stands in for them.
    precision = np.array([each or 0 for each in (memory["latest"] or {}).get("precision", {}).values()])
    learnt = [_observation(each, precision) for each in memory["taught"].values()]
    return {
        "awaiting": {number: _window(each, precision) for number, each in memory["awaiting"].items()},
        # It believed any window that was 90% labelled, and today's rule does not.
        "lessons": {"recent": [each for each in learnt if each is not None]},
    }


def _window(old: Plain, precision: Floats) -> Plain:
    counts, predicted = to_array(old["counts"]), to_array(old["readings"])[3]
    hits = np.minimum(np.round(counts.sum() * predicted * precision), counts).astype(np.int64)
    return {
        "reading": _reading(old, precision),
        "methods": old["readings"],
        "counts": to_stored(np.array([counts, hits])),
        "sketch": to_stored(np.array([predicted * old["records"], 0 * predicted])),
        "labels": int(counts.sum()),
        "expires": old["expires"],
    }


def _observation(old: Plain, precision: Floats) -> Plain | None:
    counts, (baseline, _, _, predicted, _) = to_array(old["counts"]), to_array(old["readings"])
    labels = int(counts.sum())
    unknown = 1 - labels / old["records"]
    if unknown > min(0.02, np.maximum(counts / labels, baseline).min() / 10):
        return None
    return {
        "reading": _reading(old, precision),
        "labels": labels,
        "figures": to_stored(np.array([counts / labels, predicted * precision])),
        "variance": to_stored(np.zeros(len(counts))),
        "squares": to_stored(np.zeros((2, len(counts)))),
        "worth": labels,
        "heaviest": 1 / labels,
        "unknown": unknown,
    }


def _reading(old: Plain, precision: Floats) -> Plain:
    baseline, mean_posterior, quantified, predicted, _ = to_array(old["readings"])
    hits, half = predicted * precision, 1.96 * np.sqrt(to_array(old["noise"]))
    figures = quantified, hits, mean_posterior, hits
    squares = mean_posterior**2  # the least that they can be, which makes a label its noisiest
    table = np.array([*figures, squares, quantified - half, quantified + half, baseline, baseline])
    return {"window": old["window"], "records": old["records"], "drifting": 0.0, "table": to_stored(table)}
