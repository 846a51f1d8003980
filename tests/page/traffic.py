"""A made-up classifier's records, with names that would run or break a page that took them for markup."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MODEL = "<i>shop & co</i>"
RARE = "<img src=x onerror=alert(1)>"
CLASSES = ["</script><!--", RARE]
SEGMENT = '<b>a&b=c</b> #1 "ü"'
ORDINARY, STORM = [0.9, 0.1], [0.5, 0.5]
WINDOW = 500
START = datetime(2024, 3, 8, tzinfo=UTC)
BROKEN = {"proba": None}


def _draw(shares, windows, size, seed, skill):
    """Scores and labels. Each window holds exactly `shares`."""
    rng = np.random.default_rng([windows, seed])
    one_window = np.repeat(np.arange(len(shares)), np.round(size * np.array(shares)).astype(int))
    labels = np.concatenate([rng.permutation(one_window) for _ in range(windows)])
    odds = np.exp(
        skill * (skill * np.eye(len(shares))[labels] + rng.normal(size=(len(labels), len(shares)))) / 2
    )
    return odds / odds.sum(axis=1, keepdims=True), labels


def records(shares, windows=1, *, hour=None, hours=1.0, classes=CLASSES, skill=4.0, **fields):
    """Each window takes `hours` from `hour` on, if that is given."""
    scores, labels = _draw(shares, windows, WINDOW, int(hour or 0), skill)
    rows = []
    for index, row_scores in enumerate(scores.round(6).tolist()):
        row = {
            "proba": dict(zip(classes, row_scores, strict=True)),
            "label": classes[labels[index]],
            **fields,
        }
        if hour is not None:
            row["timestamp"] = (START + timedelta(hours=hour + hours * index / WINDOW)).isoformat()
        rows.append(row)
    return rows


def long_stream(path, stretches, size, classes=CLASSES, skill=4.0, repeats=1):
    """A Parquet file of (shares, windows) in turn. A window holds `size` records, and takes an hour."""
    drawn = [_draw(shares, windows, size, seed, skill) for seed, (shares, windows) in enumerate(stretches)]
    scores, labels = (np.concatenate(each * repeats) for each in zip(*drawn, strict=True))
    columns = {f"p_{name}": scores[:, index].astype(np.float32) for index, name in enumerate(classes)}
    times = START.timestamp() + np.arange(len(labels)) * 3600 / size
    table = pa.table(columns | {"label": np.array(classes)[labels], "timestamp": times})
    pq.write_table(table, path, use_dictionary=False, compression=None)
    return path


def undecided(windows, **fields):
    """Scores that the reference has hardly any of, as from another model."""
    odds = np.random.default_rng(0).uniform(0.4, 0.7, windows * WINDOW).round(4).tolist()
    return [{"proba": dict(zip(CLASSES, [each, 1 - each], strict=True)), **fields} for each in odds]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def send(daemon, rows):
    return daemon.post("/v1/predictions", lines(rows).encode())


def write(path, rows):
    path.write_text(lines(rows))
    return str(path)


def reference(folder, shares=ORDINARY, **options):
    return write(folder / "reference.jsonl", records(shares, 8, **options))
