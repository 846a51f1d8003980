"""Records a CPU second through whichever `Monitor` is on Python's path. It uses only released names.

python monitor_rate.py REFERENCE STREAM RECORDS_A_CALL [COLUMN ...]
"""

import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftwatch import Monitor

_KEYWORDS = {"id": "ids", "timestamp": "timestamps", "region": "segments"}


def _scores(table: pa.Table) -> np.ndarray:
    return np.column_stack([table[name] for name in table.column_names if name.startswith("p_")])


def main(reference_path: str, stream_path: str, records_a_call: str, *columns: str) -> None:
    reference, stream, size = pq.read_table(reference_path), pq.read_table(stream_path), int(records_a_call)
    classes = [name[2:] for name in reference.column_names if name.startswith("p_")]
    monitor = Monitor(_scores(reference), reference["label"].to_pylist(), classes=classes)
    scores = _scores(stream)
    fields = {_KEYWORDS[name]: stream[name].to_pylist() for name in columns}
    if "timestamps" in fields:
        fields["timestamps"] = [each.timestamp() for each in fields["timestamps"]]
    cuts = [slice(start, start + size) for start in range(0, len(scores), size)]
    calls = [(scores[rows], {name: field[rows] for name, field in fields.items()}) for rows in cuts]
    started = time.process_time()
    for rows, keywords in calls:
        monitor.update(rows, **keywords)
    print(len(scores) / (time.process_time() - started))


if __name__ == "__main__":
    main(*sys.argv[1:])
