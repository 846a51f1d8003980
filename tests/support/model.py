"""A made-up classifier, and its predictions as records and files."""

import json

import numpy as np
from scipy.special import softmax

CLASSES = ["ok", "late", "lost"]
USUAL, STORM = [0.7, 0.2, 0.1], [0.4, 0.2, 0.4]
MARCH = 1_803_859_200  # 2027-03-01T00:00:00Z
LAST_YEAR = MARCH - 365 * 86400  # for the daemon, in which no time ahead of the wall clock closes a window


def draw(shares, size, seed=0, separation=2.0, sharpness=1.0, exact=True):
    """Posteriors and labels of Gaussian classes. At sharpness 1 they are calibrated for even shares."""
    rng = np.random.default_rng(seed)
    counts = np.round(np.asarray(shares) * size).astype(int) if exact else rng.multinomial(size, shares)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    features = separation * np.eye(len(counts))[labels] + rng.normal(size=(len(labels), len(counts)))
    return softmax(sharpness * separation * features, axis=1), labels


def records(
    shares=USUAL, size=1000, seed=1, *, classes=CLASSES, labelled=False, start=None, step=1, **fields
):
    """Flat records. With `start`, they are dated `step` seconds apart."""
    posteriors, labels = draw(shares, size, seed)
    rows = [
        {f"p_{name}": score for name, score in zip(classes, scores, strict=True)} | fields
        for scores in posteriors.round(5).tolist()
    ]
    for index, row in enumerate(rows):
        if labelled:
            row["label"] = classes[labels[index]]
        if start is not None:
            row["timestamp"] = start + index * step
    return rows


def reference_rows(shares=USUAL, size=3000, **options):
    return records(shares, size, seed=0, labelled=True, **options)


def scores(row):
    return [value for key, value in row.items() if key.startswith("p_")]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def csv_text(rows, separator=","):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def write(path, rows):
    """In the format that the suffix names."""
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_bytes(csv_text(rows).encode() if path.suffix == ".csv" else jsonl(rows))
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else jsonl(data))


def messages(rows):
    return jsonl(rows).splitlines()
