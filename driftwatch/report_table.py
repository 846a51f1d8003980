"""Reports as a table with one row for each window and class."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import pyarrow as pa

_TIME = pa.timestamp("us", "UTC")
_OF_WINDOW = {
    **dict.fromkeys(("model", "segment"), pa.string()),
    **dict.fromkeys(("window", "records"), pa.int64()),
    **dict.fromkeys(("start", "end"), _TIME),
}
_SHARES = (
    *("prevalence", "lower", "upper", "baseline", "predicted", "actual"),
    *("expected", "quantified", "mean_score", "tolerance"),
)
_FLAGS = ("misfit", "judged", "late")
_SCHEMA = pa.schema(
    {
        **_OF_WINDOW,
        "class": pa.string(),
        **dict.fromkeys((*_SHARES, "audited"), pa.float64()),
        **dict.fromkeys(("shifted", *_FLAGS), pa.bool_()),
    }
)


def to_table(reports: Iterable[Mapping[str, Any]]) -> pa.Table:
    """A pyarrow table with one row for each window and class. What a report lacks is null.

    The reports may come from `Monitor`, from `replay --format jsonl` or from a daemon.
    """
    return pa.Table.from_pylist([row for report in reports for row in _rows(report)], _SCHEMA)


def _rows(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    window = {key: report.get(key) for key in (*_OF_WINDOW, *_FLAGS)}
    window |= {key: datetime.fromisoformat(report[key]) for key in ("start", "end") if report.get(key)}
    shares = {key: report.get(key) or {} for key in _SHARES}
    shares["audited"] = (report.get("audited") or {}).get("prevalence", {})
    return [
        window
        | {"class": name, "shifted": name in report["shifted"]}
        | {key: by_class.get(name) for key, by_class in shares.items()}
        for name in report["prevalence"]
    ]
