import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.drift import alerting, dated, swings, traffic, watch
from tests.support.model import MARCH, STORM, USUAL, draw

REFERENCE = draw(USUAL, 5000)


def feed(monitor, shares, windows, seed=1, window=1000, **model):
    return monitor.update(draw(shares, windows * window, seed, exact=False, **model)[0])


def test_an_alert_comes_at_once_stays_on_and_clears():
    monitor = Monitor(*REFERENCE)
    assert not any(alerting(feed(monitor, USUAL, 10)))
    storm = feed(monitor, STORM, 30, seed=2)
    assert [report["shifted"] for report in storm] == [["0", "2"]] * 30
    assert storm[-1]["evidence"]["2"] == {"share": pytest.approx(0.4, abs=0.02), "windows": 30}
    assert not any(alerting(feed(monitor, USUAL, 20, seed=3))[2:])


def test_evidence_for_a_small_shift_builds_across_windows():
    needed, staying = [], []
    for seed in range(1, 10):
        reports = feed(Monitor(*REFERENCE, window=100), [0.65, 0.2, 0.15], 100, seed, window=100)
        first = next(report for report in reports if "2" in report["shifted"])
        needed.append(first["evidence"]["2"]["windows"])
        staying += alerting(reports[first["window"] :])
    assert np.median(needed) > 2
    assert np.mean(staying) > 0.9


def test_a_change_within_the_tolerance_never_alerts():
    monitor = Monitor(*REFERENCE, window=20_000, tolerance=0.05)
    assert not any(alerting(feed(monitor, [0.68, 0.2, 0.12], 10, window=20_000)))


def false_alarms(shares, references, rows=5000, window=250, **settings):
    alerts = []
    for seed in range(references):
        monitor = Monitor(*draw(shares, rows, seed, exact=False), window=window, **settings)
        alerts += alerting(feed(monitor, shares, 100, seed=100 + seed, window=window))
    return np.mean(alerts)


@pytest.mark.parametrize("shares", [USUAL, [0.98, 0.02]])
def test_false_alarms_are_rare_by_default(shares):
    assert false_alarms(shares, 15) <= 0.003


def test_the_long_tail_of_a_rare_class_does_not_pass_for_a_shift():
    assert false_alarms([0.995, 0.005], 8, window=30, tolerance=0, false_alarm_rate=0.01) < 0.02


def test_with_no_tolerance_false_alarms_come_at_the_rate_that_was_set():
    assert 0.025 < false_alarms(USUAL, 25, rows=2000, tolerance=0, false_alarm_rate=0.05) < 0.065


def test_three_records_are_too_few_to_judge():
    monitor = Monitor(*REFERENCE)
    monitor.update([[0.01, 0.01, 0.98]] * 3)
    (report,) = monitor.flush()
    assert (report["judged"], report["shifted"], report["misfit"]) == (False, [], False)
    assert report["upper"]["2"] - report["lower"]["2"] > 0.4


def test_a_small_window_with_the_shares_of_a_large_reference_is_quiet():
    monitor = Monitor(*draw([0.8, 0.2], 5000), window=250)
    assert alerting(monitor.update(draw([0.8, 0.2], 250, seed=1)[0])) == [False]


def test_a_class_that_returns_is_seen_in_its_first_window():
    monitor = Monitor(*REFERENCE)
    assert feed(monitor, [0.8, 0.2, 0], 20)[-1]["prevalence"]["2"] < 0.02
    (back,) = feed(monitor, [0.6, 0.2, 0.2], 1, seed=2)
    assert back["prevalence"]["2"] == pytest.approx(0.2, abs=0.04)
    assert back["evidence"]["2"]["share"] > 0.15


def test_swings_that_a_dated_reference_shows_to_be_ordinary_are_quiet():
    def days(seed):
        late = 0.3 + 0.12 * np.sin(np.arange(28))
        parts = [draw([1 - share, share], 1000, seed + day) for day, share in enumerate(late)]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    monitor = Monitor(*days(0), timestamps=MARCH + 86.4 * np.arange(28_000))
    assert not any(alerting(monitor.update(days(50)[0])))
    assert any(alerting(Monitor(*days(0)).update(days(50)[0])))
    assert alerting(feed(monitor, [0.2, 0.8], 1)) == [True]


def test_a_given_baseline_replaces_the_references_shares():
    monitor = Monitor(*draw([1 / 3] * 3, 6000), baseline=dict(enumerate(USUAL)))
    reports = feed(monitor, USUAL, 10)
    assert reports[0]["baseline"] == pytest.approx({"0": 0.7, "1": 0.2, "2": 0.1})
    assert not any(alerting(reports))


@pytest.mark.parametrize(
    ("alert_on", "shifted"),
    [("2=up", ["2"]), ("2=down,0=up", []), ("0=down,1=both", ["0"]), ("2=both", ["2"])],
)
def test_alert_on_picks_classes_and_directions(alert_on, shifted):
    assert feed(Monitor(*REFERENCE, alert_on=alert_on), STORM, 1)[0]["shifted"] == shifted


@pytest.mark.parametrize(
    ("alert_on", "cause"),
    [
        ("fraud=up", "alert_on names 'fraud', which is not a class"),
        ("2=up,2=down", "'2' is given twice"),
        ("", "names no class"),
        ({}, "names no class"),
    ],
)
def test_alert_on_refuses_what_would_silence_a_class_by_mistake(alert_on, cause):
    with pytest.raises(ValueError, match=cause):
        Monitor(*REFERENCE, alert_on=alert_on)


@pytest.mark.parametrize(("storm", "length"), [(0.2, 1), (0.5, 1), (0.5, 20)])
def test_an_alert_ends_in_the_first_window_that_is_plainly_back_and_stays_ended(storm, length):
    def feed_exactly(share, windows, seed):
        each = [draw([1 - share, share], 500, seed + at, separation=4)[0] for at in range(windows)]
        return alerting(monitor.update(np.concatenate(each)))

    monitor = Monitor(*draw([0.9, 0.1], 4000, separation=4), window=500)
    for seed in (100, 200, 300):
        assert all(feed_exactly(storm, length, seed))
        assert not any(feed_exactly(0.1, 2, seed + 50) + feed_exactly(0.104, 3, seed + 60))


def test_an_alert_ends_in_windows_too_small_to_be_plain():
    monitor = Monitor(*REFERENCE, window=7)
    assert alerting(monitor.update(draw(STORM, 700, 1)[0]))[-1]
    assert not any(alerting(monitor.update(draw(USUAL, 700, 2)[0]))[25:])


def test_a_share_that_hovers_at_the_tolerance_does_not_flap():
    monitor = Monitor(*draw([0.7, 0.3], 5000, separation=5), window=5000)
    each = [draw([1 - share, share], 5000, 1, separation=5)[0] for share in (0.355, 0.343, 0.343, 0.352)]
    assert all(alerting(monitor.update(np.concatenate(each))))


def test_the_streams_own_quiet_windows_make_up_for_a_small_reference():
    def is_caught(quiet):
        monitor = Monitor(*draw(USUAL, 150), window=2000)
        feed(monitor, USUAL, quiet, window=2000)
        return any(alerting(feed(monitor, [0.63, 0.2, 0.17], 2, seed=2, window=2000)))

    assert is_caught(quiet=10)
    assert not is_caught(quiet=0)


def test_swings_are_learnt_from_the_stream_and_an_incident_still_alerts():
    monitor = Monitor(*traffic(0, 10))
    alerts = alerting(watch(monitor, 1, 50, odds=np.exp(swings(50, 0.45))))
    assert np.mean(alerts[:16]) > 0.1
    assert not any(alerts[25:])
    assert all(alerting(watch(monitor, 2, 2, odds=5)))


def test_scores_that_swing_in_a_dated_reference_while_its_labels_do_not_seldom_alert():
    moves = {"centre": swings(24, 0.3), "unseen": -swings(24, 0.3)}
    reports = watch(dated(traffic(0, 24, **moves)), 1, 48, **moves)
    assert np.mean(alerting(reports)) < 0.1


def test_a_rare_segment_that_borrows_rows_from_a_dated_reference_can_alert():
    shares = {"common": [0.6, 0.4], "rare": [0.995, 0.005]}
    parts = [draw(each, size, 1) for each, size in zip(shares.values(), (8000, 1000), strict=True)]
    scores, labels = (np.concatenate(each) for each in zip(*parts, strict=True))
    times = MARCH + np.random.default_rng(0).permutation(9000)
    monitor = Monitor(scores, labels, timestamps=times, segments=np.repeat(list(shares), (8000, 1000)))
    reports = monitor.update(draw([0.75, 0.25], 1000, 2)[0], segments=["rare"] * 1000)
    (rare,) = (report for report in reports if report["segment"] == "rare")
    assert "1" in rare["shifted"]
    assert rare["tolerance"]["1"] < 0.05


def test_a_rise_that_is_over_raises_no_alert():
    monitor = Monitor(*draw([0.7, 0.3], 5000, separation=5), window=20)
    for share in [0.3] * 10 + [1.0, 0.25]:  # the rise is in a window that is too small to be judged
        (report,) = monitor.update(draw([1 - share, share], 20, 1, separation=5)[0])
    assert (report["judged"], report["shifted"]) == (True, [])


def test_under_drift_an_alert_ends_as_soon_as_it_is_under_the_bar():
    monitor = dated(traffic(0, 24, centre=swings(24, 0.5)))
    odds = [2, 2, 2, 1.45, 1.4, 1.35, 1.3, 1.25, 2, 1.7, 1.35]
    assert alerting(watch(monitor, 1, 11, odds=odds))[8:] == [True, False, False]
