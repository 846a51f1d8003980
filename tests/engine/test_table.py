from datetime import UTC, datetime

import numpy as np

import driftwatch
from tests.support.model import MARCH, STORM, USUAL, draw


def test_reports_as_a_table():
    monitor = driftwatch.Monitor(*draw(USUAL, 3000), window=1000)
    reports = monitor.update(draw(USUAL, 1000, 1)[0])
    reports += monitor.update(draw(STORM, 1000, 2)[0], timestamps=MARCH + np.arange(1000))
    rows = driftwatch.to_table(iter(reports)).to_pylist()
    assert [(row["window"], row["class"]) for row in rows] == [(w, k) for w in (0, 1) for k in "012"]
    assert [row["shifted"] for row in rows] == [False] * 3 + [True, False, True]
    assert [row["start"] for row in rows[::3]] == [None, datetime(2027, 3, 1, tzinfo=UTC)]
    for key in ("prevalence", "lower", "upper", "expected", "quantified", "mean_score"):
        assert [row[key] for row in rows] == [share for each in reports for share in each[key].values()]


def test_reports_that_lack_newer_fields_and_none_at_all_have_the_same_columns():
    table = driftwatch.to_table([{"window": 0, "prevalence": {"a": 0.25, "b": 0.75}, "shifted": ["b"]}])
    assert table["expected"].null_count == 2
    assert table.schema == driftwatch.to_table([]).schema
