"""Streams of any length, drawn from a real pool, in each form that driftwatch reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.pools import Pool, draw_window

_BLOCK = 100_000
_START = np.datetime64("2026-01-01", "ms")


@dataclass(frozen=True)
class Traffic:
    """Each record has an id, an ISO timestamp 60 ms after the last, a region, and scores to six places."""

    pool: Pool
    folder: Path
    regions: int = 10

    def tables(self, count: int, labelled: bool = False) -> Iterator[pa.Table]:
        for start in range(0, count, _BLOCK):
            rng, rows = np.random.default_rng([start, labelled]), np.arange(start, min(count, start + _BLOCK))
            drawn = draw_window(self.pool, self.pool.shares, len(rows), rng)
            columns = {
                "id": np.char.add("request-", rows.astype(str)),
                "timestamp": np.datetime_as_string(_START + 60 * rows, timezone="UTC"),
                "region": np.char.add("r", rng.integers(self.regions, size=len(rows)).astype(str)),
            }
            columns |= {
                f"p_{name}": scores
                for name, scores in zip(self.pool.classes, drawn.posteriors.T.round(6), strict=True)
            }
            yield pa.table(
                columns | ({"label": np.array(self.pool.classes)[drawn.labels]} if labelled else {})
            )

    def records(self, count: int, labelled: bool = False) -> Iterator[dict[str, Any]]:
        for table in self.tables(count, labelled):
            yield from table.to_pylist()

    def messages(self, count: int) -> list[bytes]:
        return list(map(msgspec.json.encode, self.records(count)))

    def reference(self, rows: int = 5000) -> Path:
        return self.file("parquet", rows, labelled=True)

    def file(self, kind: str, count: int, labelled: bool = False) -> Path:
        """`kind` is jsonl, csv, parquet, or kserve: a V1 response to each request of one row."""
        path = self.folder / f"{self.pool.name}-{self.regions}-{count}-{labelled}.{kind}"
        if path.exists():
            return path
        if kind in ("csv", "parquet"):
            tables = self.tables(count, labelled)
            tables = map(_with_typed_times, tables) if kind == "parquet" else tables
            first = next(tables)
            with (pq.ParquetWriter if kind == "parquet" else pyarrow.csv.CSVWriter)(
                path, first.schema
            ) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(table)
            return path
        records = self.records(count, labelled)
        with path.open("wb") as file:
            for record in map(_as_response, records) if kind == "kserve" else records:
                file.write(msgspec.json.encode(record) + b"\n")
        return path


def _with_typed_times(table: pa.Table) -> pa.Table:
    return table.set_column(1, "timestamp", table["timestamp"].cast(pa.timestamp("ms", "UTC")))


def _as_response(record: dict[str, Any]) -> dict[str, Any]:
    return {"id": record["id"], "predictions": [[value for key, value in record.items() if key[:2] == "p_"]]}
