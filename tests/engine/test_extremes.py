"""Any valid records, however odd, give sound reports, and each is reported or counted as dropped."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch import Monitor
from driftwatch.quantifiers.catalog import OPTIONS
from tests.support.model import MARCH, draw

REFERENCES = [
    draw([0.7, 0.2, 0.1], 300),
    draw([0.7, 0.2, 0.1], 50, separation=30),  # perfect, with scores of exactly 0 and 1
    draw([0.98, 0.01, 0.01], 500, separation=0.5),
]
ROWS = st.lists(st.floats(0, 1) | st.sampled_from([0, 1, 1e-300]), min_size=3, max_size=3).filter(
    lambda row: sum(row) > 0
)
TIMES = st.floats(MARCH, MARCH + 600) | st.floats(-6e10, 9e10)
RUNS = st.lists(st.tuples(ROWS, TIMES, st.integers(1, 90), st.integers(0, 2)), min_size=1, max_size=10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("quantifier", OPTIONS)
@settings(max_examples=25)
@given(runs=RUNS, reference=st.sampled_from(REFERENCES), window=st.sampled_from([1, 40, "1m"]))
def test_reports_are_sound(quantifier, runs, reference, window):
    # A long run of exact zeros and ones would be refused as predicted classes.
    monitor, reports = Monitor(*reference, window=window, quantifier=quantifier, sanity_check=False), []
    for row, time, count, label in runs:
        ids = np.arange(count) + 100 * len(reports)
        reports += monitor.update([np.divide(row, sum(row))] * count, timestamps=[time] * count, ids=ids)
        monitor.add_labels(ids, [label] * count)
    reports += monitor.flush()
    assert sum(each["records"] for each in reports) + sum(monitor.dropped.values()) == sum(
        run[2] for run in runs
    )
    json.dumps(reports, allow_nan=False)
    for report in reports:
        assert sum(report["prevalence"].values()) == pytest.approx(1)
        for name, share in report["prevalence"].items():
            assert 0 <= report["lower"][name] <= share <= report["upper"][name] <= 1 + 1e-9
