"""The same records give the same reports, however they are batched and wherever the engine is restarted."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch import Monitor
from tests.support.model import MARCH, STORM, USUAL, draw

SIZE = 3000
REFERENCE = draw(USUAL, 600)
POSTERIORS, LABELS = map(
    np.concatenate, zip(draw(USUAL, 1000, 1), draw(STORM, 1000, 2), draw(USUAL, 1000, 3), strict=True)
)
LABELS_COME_AT = [900, 1700, 2400]


def stream(seed):
    rng = np.random.default_rng(seed)
    times = MARCH + np.arange(SIZE) + rng.normal(0, 20, SIZE)
    times[rng.integers(SIZE, size=3)] += [-900, 5000, 3e9]  # late, early, and in the next century
    return {
        "timestamps": times,
        "segments": rng.choice(["eu", "us", "", "mars", "moon"], SIZE, p=[0.5, 0.3, 0.1, 0.07, 0.03]),
        "ids": rng.integers(2 * SIZE, size=SIZE),
    }


def run(options, columns, cuts, restarts):
    def new():
        return Monitor(*REFERENCE, segments=["eu", "us"] * 300, max_segments=3, **options)

    monitor, reports = new(), []
    for start, end in pairwise(sorted({0, SIZE, *cuts, *restarts, *LABELS_COME_AT})):
        if start in restarts:
            state, monitor = monitor.save(), new()
            assert monitor.restore(state) == []
        if start in LABELS_COME_AT:
            monitor.add_labels(columns["ids"][start - 800 : start], LABELS[start - 800 : start])
        part = {name: column[start:end] for name, column in columns.items()}
        reports += monitor.update(POSTERIORS[start:end], **part)
    return reports + monitor.flush()


@pytest.mark.parametrize("quantifier", ["emq", "kdey-ml", "pacc"])
@settings(max_examples=12)
@given(
    window=st.sampled_from([7, 100, 333, "1m", "5m"]),
    seed=st.integers(0, 99),
    cuts=st.sets(st.integers(1, SIZE - 1), max_size=60),
    restarts=st.sets(st.integers(1, SIZE - 1), max_size=3),
)
def test_reports_do_not_depend_on_batches_or_restarts(quantifier, window, seed, cuts, restarts):
    options, columns = {"window": window, "quantifier": quantifier}, stream(seed)
    undisturbed = run(options, columns, set(), set())
    assert any(report["shifted"] for report in undisturbed)
    assert run(options, columns, cuts, restarts) == undisturbed


@pytest.mark.parametrize("window", [250, "5m"])
def test_one_record_at_a_time(window):
    options, columns = {"window": window}, stream(0)
    assert run(options, columns, range(SIZE), set()) == run(options, columns, set(), set())


@pytest.mark.parametrize("window", [100, "1m"])
def test_a_single_record_brings_the_report_that_it_completes(window):
    rows, times = POSTERIORS.round(2)[:700], MARCH + np.arange(700.0)
    singly, in_lists = Monitor(*REFERENCE, window=window), Monitor(*REFERENCE, window=window)
    reused, count = [0.0] * 3, 0
    for row, time in zip(rows, times, strict=True):
        reused[:] = row.tolist()
        reports = singly.update([reused], timestamps=[time.item()])
        assert reports == in_lists.update((tuple(row),), timestamps=(time,))
        count += len(reports)
    assert count >= 7


@pytest.mark.parametrize(
    "bad",
    [
        {"posteriors": [[0.5, 0.5, 0.5]]},
        {"posteriors": [[np.nan, 0.5, 0.5]]},
        {"posteriors": [[-0.5, 1.0, 0.5]]},
        {"posteriors": [[None, 0.5, 0.5]]},
        {"labels": ["no such class"]},
        {"timestamps": [1e30]},
        {"timestamps": [MARCH, MARCH]},
    ],
    ids=str,
)
def test_a_bad_single_record_refuses_its_own_call_and_no_other(bad):
    monitor = Monitor(*REFERENCE, window=100)
    good = {"posteriors": [[0.2, 0.3, 0.5]], "labels": [LABELS[0].item()], "timestamps": [MARCH]}
    for _ in range(10):
        monitor.update(**good)
    with pytest.raises(ValueError):
        monitor.update(**good | bad)
    monitor.update(**good)
    assert [report["records"] for report in monitor.flush()] == [11]
