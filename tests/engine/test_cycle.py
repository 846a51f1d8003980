"""What is expected follows the day and the week, and nothing else."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.fraud import CLASSES, HOUR, MONDAY, draw, named, scores_of

AN_HOUR = 1000  # records, by day


def traffic(days, rng, attacks=(), zone="UTC", night=0.25):
    """Fraud is steady, and honest traffic falls by night. An attack is a first hour, hours and a factor."""
    times, shares = [], []
    for hour in range(24 * days.start, 24 * days.stop):
        start = MONDAY + HOUR * hour
        honest = AN_HOUR * (night if datetime.fromtimestamp(start, ZoneInfo(zone)).hour < 6 else 1)
        fraud = 20 * np.prod([factor for first, hours, factor in attacks if first <= hour < first + hours])
        count = rng.poisson(honest + fraud)
        times.append(start + np.sort(rng.random(count)) * HOUR)
        shares.append(np.full(count, fraud / (honest + fraud)))
    times = np.concatenate(times)
    return *draw(np.concatenate(shares), len(times), rng), times


def monitor_of(dated, zone="UTC", night=0.25, **settings):
    scores, labels, times = traffic(range(-7, 0), np.random.default_rng(0), zone=zone, night=night)
    settings = {"window": "1h", "timezone": zone} | settings
    return Monitor(scores, named(labels), classes=CLASSES, timestamps=times if dated else None, **settings)


def reports_of(monitor, days, **options):
    scores, _, times = traffic(days, np.random.default_rng([1, days.start]), **options)
    return monitor.update(scores, timestamps=times)


def alerting_hours(reports, since=0):
    return {each["window"] for each in reports if each["shifted"] and each["window"] >= since}


def expected(reports):
    return np.array([each["expected"]["fraud"] for each in reports])


@pytest.mark.parametrize(("dated", "first_day"), [(True, 0), (False, 14)])
def test_nights_are_quiet_and_a_doubling_is_caught(dated, first_day):
    attack = 24 * first_day + 10
    reports = reports_of(monitor_of(dated), range(first_day + 7), attacks=[(attack, 8, 2)])
    alerts = alerting_hours(reports, 24 * first_day)
    assert min(alerts) in range(attack, attack + 3)
    assert alerts == set(range(min(alerts), max(alerts) + 1))
    assert max(alerts) < attack + 24
    assert reports[-1]["cycle"] == "day"
    last_day = expected(reports[-23:])
    assert last_day[[3, 15]] == pytest.approx([20 / 270, 20 / 1020], rel=0.12)


def test_one_odd_window_does_not_lower_the_threshold():
    rng = np.random.default_rng(0)
    scores, labels = draw(0.01, 50_000, rng)
    monitor = Monitor(scores, named(labels), classes=CLASSES)
    ordinary = scores_of((np.arange(10_000) % 100 == 0).astype(int), rng)
    monitor.update(ordinary)
    (report,) = monitor.update(np.concatenate([ordinary[:990], [0.99999] * 10]))
    assert report["quantified"]["fraud"] > 0.018
    assert not report["shifted"]


def test_without_a_cycle_every_night_alerts():
    reports = reports_of(monitor_of(False, cycle="none"), range(6))
    assert {hour // 24 for hour in alerting_hours(reports)} == set(range(6))
    assert all(each["expected"] == each["baseline"] for each in reports)


@pytest.mark.parametrize("dated", [True, False])
def test_steady_traffic_gets_no_cycle_from_an_incident(dated):
    reports = reports_of(monitor_of(dated, night=1), range(23), night=1, attacks=[(30, 8, 4), (250, 30, 3)])
    assert all(each["cycle"] == "none" and each["expected"] == each["baseline"] for each in reports)


@pytest.mark.parametrize("dated", [True, False])
def test_a_lasting_shift_is_never_learnt(dated):
    reports = reports_of(monitor_of(dated), range(38), attacks=[(24 * 9, 10_000, 2)])
    assert len(alerting_hours(reports, 24 * 10)) > 0.98 * 24 * 28
    assert expected(reports[-23:])[[3, 15]] == pytest.approx([20 / 270, 20 / 1020], rel=0.2)


def test_an_attack_that_comes_every_day_is_not_learnt():
    attacks = [(24 * day + 12, 4, 3) for day in range(2, 28)]
    alerts = alerting_hours(reports_of(monitor_of(True), range(28), attacks=attacks))
    assert all(first + 1 in alerts for first, _, _ in attacks)


@pytest.mark.parametrize("dated", [True, False])
def test_it_follows_daylight_saving(dated):
    zone, change = "America/New_York", 6 * 24 if dated else 0  # the clocks go forward on day 6
    days = range(9) if dated else range(-21, 9)

    def alerts(timezone):
        scores, _, times = traffic(days, np.random.default_rng(1), zone=zone)
        reports = monitor_of(dated, zone, timezone=timezone).update(scores, timestamps=times)
        return alerting_hours(reports, change or 27 * 24)

    assert not alerts(zone)
    assert alerts("UTC")


def test_what_is_learnt_survives_restarts():
    undisturbed, restarted = monitor_of(False), monitor_of(False)
    for days in (range(2), range(2, 5), range(5, 9)):
        reports = reports_of(undisturbed, days)
        assert reports_of(restarted, days) == reports
        state, restarted = restarted.save(), monitor_of(False)
        restarted.restore(state)
    assert reports[-1]["cycle"] == "day"


def test_an_accepted_level_keeps_the_cycle():
    monitor, lasting = monitor_of(True), [(24, 10_000, 2)]
    assert reports_of(monitor, range(3), attacks=lasting)[-1]["shifted"]
    monitor.accept()
    reports = reports_of(monitor, range(3, 12), attacks=lasting)
    assert not alerting_hours(reports)
    assert expected(reports[-23:])[[3, 15]] == pytest.approx([40 / 290, 40 / 1040], rel=0.12)
