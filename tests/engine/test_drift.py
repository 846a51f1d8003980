"""Ordinary drift moves the inputs, and an incident moves the classes. The estimate must be right in both."""

import numpy as np
import pytest
from scipy.special import expit

from driftwatch import Monitor
from driftwatch.quantifiers import EMQ
from tests.support.drift import alerting, column, dated, error, held, swings, traffic, watch
from tests.support.model import MARCH, draw

STEADY = traffic(0, 10)
DRIFTING = traffic(0, 24, centre=swings(24, 0.5))
SWINGING = traffic(0, 24, odds=np.exp(swings(24, 0.5)))


def test_drift_that_a_dated_reference_shows_is_read_as_drift():
    reports = watch(dated(DRIFTING), 1, 30, centre=swings(30, 0.5))
    assert error(reports) < 0.8 * error(reports, "quantified")
    assert held(reports) > 0.9


def test_drift_that_bends_the_scores_is_read_as_drift_without_dates():
    reports = watch(Monitor(*STEADY), 1, 30, centre=swings(30, 0.6) - 0.3, spread=1.4)
    assert error(reports) < 0.5 * error(reports, "quantified")


def test_one_window_that_is_bent_is_read_as_drift_by_itself():
    monitor = Monitor(*STEADY)
    watch(monitor, 1, 32)
    bent = watch(monitor, 2, 1, centre=-0.5, spread=1.2)
    assert error(bent) < 0.7 * error(bent, "quantified")


@pytest.mark.parametrize("monitor", [lambda: dated(SWINGING), lambda: Monitor(*STEADY)])
def test_classes_that_swing_are_read_as_label_shift(monitor):
    reports = watch(monitor(), 1, 30, odds=np.exp(swings(30, 0.5)))
    assert error(reports) < 1.1 * error(reports, "quantified") < 0.6 * error(reports, "mean_score")


def test_a_little_drift_in_the_reference_does_not_hide_that_its_classes_swing():
    moves = {"odds": np.exp(swings(24, 0.7)), "centre": 0.15 * np.cos(np.arange(24))}
    reports = watch(dated(traffic(0, 24, **moves)), 1, 24, **moves)
    assert error(reports) < 1.1 * error(reports, "quantified")


def test_scores_that_swing_more_than_the_truth_are_taken_back():
    moves = {"centre": swings(24, 0.1), "unseen": -swings(24, 0.1), "spread": 0.4}
    reports = watch(dated(traffic(0, 24, **moves)), 1, 24, **moves)
    assert error(reports) < error(reports, "mean_score")


def test_an_incident_on_top_of_drift_is_read_and_caught_and_does_not_become_ordinary():
    monitor = dated(DRIFTING)
    for seed in range(3):
        watch(monitor, seed, 6, centre=swings(6, 0.5))
        incident = watch(monitor, 10 + seed, 6, centre=swings(6, 0.5), odds=8)
        assert error(incident) < 0.3 * error(incident, "mean_score")
        assert all(alerting(incident))
    assert not any(alerting(watch(monitor, 20, 3)))


def test_a_weak_models_drift_is_not_magnified_into_shares_or_alerts():
    def moves(count):
        return {"centre": swings(count, 0.05), "spread": 0.3}

    reports = watch(dated(traffic(0, 24, **moves(24))), 1, 40, **moves(40))
    assert error(reports) < 1.5 * error(reports, "mean_score") < 0.3 * error(reports, "quantified")
    assert not any(alerting(reports))


def test_under_label_shift_alone_a_weak_models_large_shifts_are_not_shrunk():
    monitor = Monitor(*draw([0.4, 0.4, 0.2], 5000, separation=0.6), window=5000)
    for seed, shares in enumerate([[0.1, 0.2, 0.7], [0.7, 0.1, 0.2], [0.1, 0.8, 0.1]], 1):
        (report,) = monitor.update(draw(shares, 5000, seed, separation=0.6)[0])
        assert report["prevalence"] == pytest.approx(report["quantified"], abs=0.001)


def test_the_bias_step_takes_out_much_of_what_poor_calibration_does_to_emq():
    def crooked(shares, seed):
        rng = np.random.default_rng(seed)
        labels = (rng.random(20_000) < shares[1]).astype(int)
        return expit(rng.normal(1.5 * labels, np.where(labels, 0.4, 1.5))), labels

    from_reference, stream = crooked([0.5, 0.5], 0), crooked([0.9, 0.1], 1)[0]
    (report,) = Monitor(*from_reference, window=20_000, assume="label-shift").update(stream)
    emq = EMQ(calib_function="bcts").fit(as_columns(from_reference[0]), from_reference[1])
    assert abs(report["prevalence"]["1"] - 0.1) < 0.7 * abs(emq.predict(as_columns(stream))[1] - 0.1)
    assert report["lower"]["1"] < 0.1 < report["upper"]["1"]


def as_columns(scores):
    return np.column_stack([1 - scores, scores])


def test_the_interval_widens_by_what_the_scores_missed_in_a_dated_reference():
    unseen = swings(24, 1.2)
    reference = traffic(0, 24, unseen=unseen)
    assert held(watch(dated(reference), 1, 24, unseen=unseen)) > 0.85
    assert held(watch(Monitor(*reference), 1, 24, unseen=unseen)) < 0.5


def test_the_interval_holds_where_drift_passes_for_label_shift():
    reports = watch(Monitor(*STEADY), 1, 10, centre=1.0)
    assert error(reports) > 0.03
    assert held(reports) > 0.8


def test_once_inputs_drift_the_interval_allows_that_the_scores_meaning_moved_too():
    monitor = Monitor(*traffic(0, 2, size=20_000), window=5000)
    assert held(watch(monitor, 1, 12, spread=1.5, unseen=swings(12, 0.35), size=5000)) > 0.8


def test_a_few_clean_rows_do_not_prove_a_flawless_model():
    monitor = Monitor([0.0] * 10 + [1.0] * 10, [0] * 10 + [1] * 10, window=10_000, assume="label-shift")
    (report,) = monitor.update([0.0, 1.0] * 5000)
    assert report["upper"]["1"] - report["lower"]["1"] > 0.1


def test_an_extreme_incident_does_not_blunt_the_next_one():
    monitor = dated(traffic(0, 24, centre=swings(24, 0.3)))
    watch(monitor, 1, 4, centre=swings(4, 0.3))
    watch(monitor, 5, 3, odds=300)
    watch(monitor, 2, 2)
    assert error(watch(monitor, 3, 1, odds=3)) < 0.01


def test_a_resampled_references_swings_are_those_of_the_traffic_that_it_stands_for():
    scores, labels = traffic(0, 24, odds=np.exp(swings(24, 0.35)), size=4000)
    kept = (labels == 0) | (np.arange(len(labels)) % 8 == 0)
    monitor = dated((scores[kept], labels[kept]), window=2500, baseline={1: labels.mean()})
    assert 0.06 < column(watch(monitor, 1, 3), "tolerance")[0] < 0.09  # the whole's is 0.08


def test_a_window_that_closes_short_leaves_the_next_estimate_as_it_was():
    def next_share(short):
        monitor = dated(DRIFTING)
        watch(monitor, 1, 6, centre=swings(6, 0.5))
        monitor.update(short)
        monitor.flush()
        return watch(monitor, 2, 1)[0]["prevalence"]["1"]

    assert next_share([0.9] * 4) == pytest.approx(next_share([0.1] * 4), abs=0.025)


def test_a_first_window_that_looks_bent_by_chance_keeps_the_quantifier_in_its_interval():
    (report,) = watch(Monitor(*STEADY), 1, 1, centre=-0.3, spread=1.0)
    assert abs(report["prevalence"]["1"] - report["quantified"]["1"]) > 0.1
    assert report["lower"]["1"] < report["quantified"]["1"] < report["upper"]["1"]


def tolerance_of(monitor):
    return column(watch(monitor, 1, 1), "tolerance")[0]


def test_sampling_noise_in_a_dated_reference_is_no_swing():
    assert tolerance_of(dated(traffic(0, 4), window=25)) == 0.05


def test_an_incident_in_a_dated_reference_does_not_widen_the_tolerance():
    assert tolerance_of(dated(traffic(0, 40, odds=[1] * 38 + [12] * 2))) == 0.05


def test_a_reference_sorted_by_label_within_each_date_shows_no_swing():
    scores, labels = STEADY
    days = np.arange(len(labels)) // 1000
    order = np.lexsort([labels, days])
    monitor = Monitor(scores[order], labels[order], timestamps=MARCH + 60 * days, window=250)
    assert tolerance_of(monitor) == 0.05


def test_traffic_that_is_too_wild_says_so_and_can_still_alert():
    monitor = dated(traffic(0, 24, odds=np.exp(swings(24, 2.0))))
    (report,) = watch(monitor, 1, 1, odds=30)
    assert report["too_wild"] == report["shifted"] == ["0", "1"]
    assert report["tolerance"]["1"] == pytest.approx(0.2)


def test_a_class_that_is_neither_too_wild_nor_misfit_can_alert_whatever_the_doubt():
    moves = {"centre": swings(24, 0.7), "unseen": -swings(24, 0.7), "spread": 3}
    monitor = dated(traffic(0, 24, **moves))
    assert not any(alerting(watch(monitor, 1, 8, **moves | {"spread": 2.1})))
    *_, report = watch(monitor, 2, 3, odds=15, spread=2.1)
    assert (report["too_wild"], report["misfit"], report["shifted"]) == ([], False, ["0", "1"])
