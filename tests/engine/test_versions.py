"""One model through a canary, a switch and a rollback."""

import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.fraud import CLASSES, draw, named, scores_of

WINDOW = 4000
ROLLOUT = [0.0] * 15 + [0.1] * 20 + [0.5] * 20 + [1.0] * 25 + [0.0] * 20


def monitor_of(versions, seed=0, rows=20_000, **settings):
    drawn = [
        draw(0.01, rows, np.random.default_rng([seed, len(name), ord(name[-1])]), name) for name in versions
    ]
    scores, labels = map(np.concatenate, zip(*drawn, strict=True))
    return Monitor(
        scores, named(labels), classes=CLASSES, versions=np.repeat(versions, rows), window=WINDOW, **settings
    )


def window(monitor, rng, share, canary, new="v2"):
    labels, is_new = (rng.random(WINDOW) < share).astype(int), rng.random(WINDOW) < canary
    scores = np.where(is_new, scores_of(labels, rng, new), scores_of(labels, rng))
    (report,) = monitor.update(scores, versions=np.where(is_new, new, "v1"))
    return report


@pytest.mark.parametrize("new", ["v2", "weak"])
def test_a_rollout_is_quiet_and_keeps_its_share(new):
    reports = []
    for seed in range(20):
        monitor, rng = monitor_of(["v1", new], seed), np.random.default_rng(seed)
        reports += [window(monitor, rng, 0.01, canary, new) for canary in ROLLOUT]
    assert np.mean([bool(report["shifted"]) for report in reports]) <= 0.01
    assert np.mean([report["misfit"] for report in reports]) <= 0.01
    for canary in set(ROLLOUT):
        shares = [
            each["prevalence"]["fraud"]
            for each, part in zip(reports, ROLLOUT * 20, strict=True)
            if part == canary
        ]
        assert np.mean(shares) == pytest.approx(0.01, abs=0.0012)


@pytest.mark.parametrize("canary", [0.1, 0.5])
def test_a_real_shift_in_a_canary_is_caught_as_soon_as_without_one(canary):
    def windows_to_catch(seed, part):
        monitor, rng = monitor_of(["v1", "v2"], seed), np.random.default_rng(seed)
        for _ in range(10):
            window(monitor, rng, 0.01, part)
        return next(count for count in range(30) if window(monitor, rng, 0.02, part)["shifted"])

    for seed in range(5):
        assert windows_to_catch(seed, canary) <= windows_to_catch(seed, 0) + 1


def test_each_version_is_described():
    monitor, rng = monitor_of(["v1", "v2"]), np.random.default_rng(0)
    report = window(monitor, rng, 0.1, 0.3)
    v1, v2 = report["versions"].values()
    assert v1["records"] + v2["records"] == report["records"] == WINDOW
    for each in (v1, v2):
        assert (each["known"], each["misfit"]) == (True, False)
        assert each["prevalence"]["fraud"] == pytest.approx(0.1, abs=0.02)
    assert v1["weights"]["fraud"] > 5 > 1 > v2["weights"]["fraud"]
    assert report["reference"] != window(monitor_of(["v1"]), rng, 0.1, 0)["reference"]


def test_a_broken_canary_is_named_as_misfit():
    monitor, rng = monitor_of(["v1", "v2"]), np.random.default_rng(0)
    assert not monitor.update(draw(0.01, WINDOW - 800, rng)[0], versions="v1")
    (report,) = monitor.update(np.full(800, 0.5), versions="v2")
    assert report["misfit"]
    assert {name: each["misfit"] for name, each in report["versions"].items()} == {"v1": False, "v2": True}


def test_a_tiny_broken_canary_is_named_without_flagging_the_window():
    monitor, rng = monitor_of(["v1", "v2"]), np.random.default_rng(0)
    monitor.update(draw(0.01, WINDOW - 150, rng)[0], versions="v1")
    (report,) = monitor.update(np.full(150, 0.5), versions="v2")
    assert (report["misfit"], report["versions"]["v2"]["misfit"]) == (False, True)


def test_a_small_reference_for_the_new_version_does_not_page():
    first, alerts = draw(0.05, 40_000, np.random.default_rng(0)), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        scores, labels = map(np.concatenate, zip(first, draw(0.05, 500, rng, "weak"), strict=True))
        versions = np.repeat(["v1", "weak"], [40_000, 500])
        monitor = Monitor(scores, named(labels), classes=CLASSES, versions=versions, window=WINDOW)
        alerts += [bool(window(monitor, rng, 0.05, part, "weak")["shifted"]) for part in [0] * 5 + [1] * 10]
    assert np.mean(alerts) <= 0.01


@pytest.mark.parametrize(("old", "new"), [("weak", "v2"), ("v1", "weak")])
def test_after_a_long_switch_a_rollback_is_quiet_and_a_small_shift_is_seen(old, new):
    quiet, caught = [], []
    for seed in range(8):
        monitor, rng = monitor_of([old, new], seed, rows=4000), np.random.default_rng(seed)

        def alerts(version, share, windows, monitor=monitor, rng=rng):
            reports = monitor.update(draw(share, windows * WINDOW, rng, version)[0], versions=version)
            return [bool(report["shifted"]) for report in reports]

        alerts(new, 0.01, 50)
        state = monitor.save()
        quiet += alerts(old, 0.01, 25)
        monitor.restore(state)
        caught.append(any(alerts(new, 0.02, 10)))
    assert np.mean(quiet) <= 0.01
    assert all(caught)


def test_an_even_split_keeps_the_weights_of_one_version():
    monitor, rng = monitor_of(["v1", "v2"]), np.random.default_rng(0)
    weights = [window(monitor, rng, 0.01, part)["weights"]["fraud"] for part in (0.45, 0.55, 0.9, 0.45)]
    assert [each > 0.3 for each in weights] == [True, True, False, False]


def test_an_unknown_version_is_left_out_and_never_pages():
    monitor, rng = monitor_of(["v1"]), np.random.default_rng(0)
    for canary in [0.3] * 5 + [0.8] * 5 + [1.0] * 5 + [0.0] * 5:
        report = window(monitor, rng, 0.01, canary)
        assert (report["records"], report["shifted"], report["misfit"]) == (WINDOW, [], False)
        assert report["blind"] == (canary > 0.5) == (not report["judged"])
        assert report["prevalence"]["fraud"] == pytest.approx(0.01, abs=0.01)
        if canary:
            assert (report["versions"]["v2"]["known"], report["versions"]["v2"]["prevalence"]) == (
                False,
                None,
            )
        if canary == 1:
            assert (report["lower"]["fraud"], report["upper"]["fraud"]) == (0, 1)
    assert window(monitor, rng, 0.04, 0.3)["shifted"]


def test_a_field_that_is_really_an_id_makes_no_long_report():
    monitor = monitor_of(["v1"])
    (report,) = monitor.update(draw(0.01, WINDOW, np.random.default_rng(0))[0], versions=np.arange(WINDOW))
    assert len(report["versions"]) == 21
    assert sum(each["records"] for each in report["versions"].values()) == WINDOW


@pytest.mark.parametrize(("before", "after"), [(["v1"], ["v1", "v2"]), (["v1", "v2"], ["v2"])])
def test_adding_or_retiring_a_version_keeps_the_evidence(before, after):
    monitor, rng, canary = monitor_of(before), np.random.default_rng(0), "v1" not in after
    for share in [0.01] * 5 + [0.03] * 4:
        report = window(monitor, rng, share, canary)
    reloaded = monitor_of(after)
    reloaded.restore(monitor.save())
    continued = window(reloaded, rng, 0.03, max(canary, 0.5))
    assert continued["since"] == report["since"] == {"window": 5, "start": None, "first_window": False}
    assert continued["evidence"]["fraud"]["windows"] == 5


def test_segments_have_their_own_baselines_under_every_version():
    rng = np.random.default_rng(0)

    def traffic(size, canary):
        countries, is_new = rng.choice(["de", "br"], size), rng.random(size) < canary
        labels = (rng.random(size) < np.where(countries == "de", 0.01, 0.05)).astype(int)
        scores = np.where(is_new, scores_of(labels, rng, "v2"), scores_of(labels, rng))
        return scores, named(labels), {"segments": countries, "versions": np.where(is_new, "v2", "v1")}

    scores, labels, fields = traffic(60_000, 0.5)
    monitor, reports = Monitor(scores, labels, classes=CLASSES, window=WINDOW, **fields), []
    for canary in (0, 0.5, 1):
        scores, _, fields = traffic(40_000, canary)
        reports += monitor.update(scores, **fields)
    assert not any(report["shifted"] for report in reports)
    for segment, share in {"de": 0.01, "br": 0.05}.items():
        shares = [each["prevalence"]["fraud"] for each in reports if each["segment"] == segment]
        assert np.mean(shares[-5:]) == pytest.approx(share, rel=0.2)


def test_versions_are_given_to_both_or_neither():
    scores, labels = draw(0.1, 500, np.random.default_rng(0))
    with pytest.raises(ValueError, match="both"):
        Monitor(scores, labels).update(scores, versions="v1")
    with pytest.raises(ValueError, match="both"):
        Monitor(scores, labels, versions="v1").update(scores)
