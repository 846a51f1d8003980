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


@pytest.mark.parametrize(("window", "size"), [(1, 150), (60, 9000), (400, 9000), ("6h", 9000)])
def test_windows_that_close_together_are_judged_as_if_each_were_alone(window, size):
    """Nine classes over 20 days with a cycle, storms, a rollout, and a version with no reference."""
    rng, usual = np.random.default_rng(0), np.full(9, 1 / 9)
    times = MARCH + np.linspace(0, 20 * 86400, size)
    posteriors, labels = draw(usual, 3 * size, 1)
    is_surge = (times % 86400 < 8 * 3600) | (np.arange(size) // 600 % 5 == 4)
    is_first = is_surge & (rng.random(size) < 0.4)
    rows = np.where(is_first, rng.choice(np.flatnonzero(labels == 0), size), np.arange(size))
    versions = np.where(rng.random(size) < np.linspace(-0.3, 1.3, size), "v2", "v1")
    versions[rng.random(size) < np.where(np.arange(size) * 20 // size == 12, 0.98, 0.02)] = "v3"
    columns = {"timestamps": times, "versions": versions, "segments": rng.choice(["eu", "us"], size)}

    def reports(records_a_call):
        monitor = Monitor(*draw(usual, 1800), versions=["v1", "v2"] * 900, window=window)
        calls = [slice(start, start + records_a_call) for start in range(0, size, records_a_call)]
        return [
            *monitor.update(posteriors[rows[call]], **{name: each[call] for name, each in columns.items()})
            for call in calls
        ]

    together = reports(size)
    assert any(report["blind"] for report in together)
    assert window == 1 or any(report["shifted"] for report in together)
    assert together == reports(1 if window == 1 else 50)


@pytest.mark.parametrize("window", [250, "5m"])
def test_one_record_at_a_time(window):
    options, columns = {"window": window}, stream(0)
    assert run(options, columns, range(SIZE), set()) == run(options, columns, set(), set())


@pytest.mark.parametrize("window", [100, "1m"])
@pytest.mark.parametrize("spelt", [float, lambda time: f"{np.datetime64(int(time) + 7200, 's')}+02:00"])
def test_a_single_record_brings_the_report_that_it_completes(window, spelt):
    rows, times = POSTERIORS.round(2)[:700], MARCH + np.arange(700.0)
    singly, in_lists = Monitor(*REFERENCE, window=window), Monitor(*REFERENCE, window=window)
    reused, count = [0.0] * 3, 0
    for row, time in zip(rows, times, strict=True):
        reused[:] = row.tolist()
        reports = singly.update([reused], timestamps=[spelt(time)])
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
        {"posteriors": np.array([[1.0, 0.5, -0.5]])},
        {"posteriors": np.array([[np.inf, 0.5, 0.5]], np.float32)},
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
