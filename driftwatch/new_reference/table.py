"""A reference's rows as a flat file, which any of the model's settings read back the same."""

import csv
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from driftwatch.engine.batch import Batch, top_class, version_name
from driftwatch.engine.report import iso_time
from driftwatch.errors import InputError, quoted
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.scores.reader import ScoreReader
from driftwatch.verdicts.wording import looks_like_formula

Columns = dict[str, list[Any]]


def columns_of(rows: Batch, segments: list[str], reader: ScoreReader) -> Columns:
    """Ids are left out, since they may be personal."""
    assert rows.labels is not None
    config, classes = reader.config, reader.classes.names
    columns: Columns = {}
    if rows.times is not None:
        columns["timestamp"] = [None if np.isnan(time) else iso_time(time) for time in rows.times.tolist()]
    if config.version_by and rows.versions is not None:
        columns[config.version_by] = [version_name(version) for version in rows.versions.tolist()]
    if config.segment_by and rows.streams is not None:
        columns[config.segment_by] = [segments[max(number, 0)] for number in rows.streams.tolist()]
    is_top_class_alone = reader.form == "confidence" and len(classes) > 2
    if config.labels_only or is_top_class_alone:
        columns["prediction"] = [classes[k] for k in top_class(rows.scores)[0].tolist()]
        columns |= {} if config.labels_only else {"confidence": rows.scores.max(axis=0).tolist()}
    else:
        fields = FieldMap(config)
        for usual, scores in zip(reader.columns, rows.scores.tolist(), strict=True):
            names = fields.names(usual)  # which lack the usual one if another class has taken it
            columns[names[0] if names and usual not in names else usual] = scores
    return columns | {"label": [classes[k] for k in rows.labels.tolist()]}


def _write_delimited(delimiter: str, path: Path, columns: Columns) -> None:
    texts = {cell for cells in (columns, *columns.values()) for cell in cells if isinstance(cell, str)}
    for text in filter(looks_like_formula, texts):
        raise InputError(f"-o: a spreadsheet would run {quoted(text)} as a formula; write .parquet or .jsonl")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def _write_json_lines(path: Path, columns: Columns) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in zip(*columns.values(), strict=True):
            print(json.dumps(dict(zip(columns, row, strict=True))), file=file)


def _write_parquet(path: Path, columns: Columns) -> None:
    pq.write_table(pa.table(columns), path)


WRITERS: dict[str, Callable[[Path, Columns], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
