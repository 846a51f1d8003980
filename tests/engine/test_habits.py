"""Which shapes of a week are learnt, and which only look like one."""

import numpy as np
import pytest
from scipy.special import expit, logit

from driftwatch import Monitor
from tests.support.fraud import CLASSES, DAY, HOUR, MONDAY, draw, named, scores_of

WEEK = 168


def steady(hours):
    return np.full(len(hours), 0.1)


def by_night(hours):
    return np.where(hours % 24 < 6, 0.2, 0.08)


def by_weekend(hours):
    return np.where(hours % WEEK >= 120, 0.2, 0.08)


def during(usual, is_on, factor):
    return lambda hours: usual(hours) * np.where(is_on(hours), factor, 1)


def traffic(share, days, seed=1, an_hour=500):
    """`share` is a function of the hours since Monday."""
    times = np.arange(24 * days.start * an_hour, 24 * days.stop * an_hour) / an_hour
    rng = np.random.default_rng([seed, days.start + 100])
    return *draw(share(np.floor(times).astype(int)), len(times), rng), MONDAY + HOUR * times


def monitor_of(share, dated=False, **settings):
    scores, labels, times = traffic(share, range(-7, 0), seed=0, an_hour=500 if dated else 100)
    settings = {"window": "1h", "timestamps": times if dated else None} | settings
    return Monitor(scores, named(labels), classes=CLASSES, **settings)


def feed(monitor, share, days, **options):
    scores, _, times = traffic(share, days, **options)
    return monitor.update(scores, timestamps=times)


def expected(reports):
    return np.array([each["expected"]["fraud"] for each in reports])


def alerting(reports):
    return np.array([bool(each["shifted"]) for each in reports])


@pytest.mark.parametrize("usual", [steady, by_night], ids=["undated", "dated"])
def test_an_incident_that_keeps_coming_back_is_no_habit(usual):
    storms = during(usual, lambda hours: hours % 6 == 3, 4)
    alerts = alerting(feed(monitor_of(usual, dated=usual is by_night), storms, range(9)))
    is_storm = np.arange(len(alerts)) % 6 == 3
    assert alerts[is_storm].all()
    assert alerts[~is_storm].mean() < 0.05


def test_naming_the_cycle_makes_it_a_habit_all_the_same():
    nights = during(steady, lambda hours: hours % 24 < 6, 3)
    assert feed(monitor_of(steady), nights, range(5))[-1]["cycle"] == "none"
    assert feed(monitor_of(steady, cycle="day"), nights, range(5))[-1]["cycle"] == "day"


def test_a_cycle_is_learnt_under_a_lasting_shift():
    assert feed(monitor_of(steady), during(by_night, np.isfinite, 2), range(5))[-1]["cycle"] == "day"


def test_a_cycle_is_learnt_where_an_unlucky_reference_has_the_days_share():
    labels = (np.arange(500) < 38).astype(int)
    monitor = Monitor(
        scores_of(labels, np.random.default_rng(0)), named(labels), classes=CLASSES, window="1h"
    )
    assert feed(monitor, by_night, range(4), an_hour=5000)[-1]["cycle"] == "day"


def test_a_reference_that_reads_off_does_not_distort_the_cycle():
    rng, labels = np.random.default_rng(0), (np.arange(1000) < 28).astype(int)
    monitor = Monitor(scores_of(labels, rng, "weak"), named(labels), classes=CLASSES, window="1h")
    _, labels, times = traffic(lambda hours: by_night(hours) / 4, range(4), an_hour=8000)
    reports = monitor.update(scores_of(labels, rng, "weak"), timestamps=times)
    night, day = expected(reports[-23:])[[3, 15]]
    assert night - day == pytest.approx(0.05 - 0.02, rel=0.2)


def test_closed_hours_do_not_count_toward_the_level():
    def office_hours(days, seed):
        scores, labels, times = traffic(lambda hours: np.where(hours % 24 < 12, 0.3, 0.1), days, seed)
        is_open = np.isin((times - MONDAY) // HOUR % 24, range(10, 18))
        return scores[is_open], labels[is_open], times[is_open]

    scores, labels, times = office_hours(range(-7, 0), 0)
    monitor = Monitor(scores, named(labels), classes=CLASSES, timestamps=times, window="1h")
    scores, _, times = office_hours(range(1), 1)
    assert expected(monitor.update(scores, timestamps=times))[[0, 5]] == pytest.approx([0.3, 0.1], rel=0.06)


def test_a_night_that_differs_a_little_from_the_references_is_quiet():
    monitor = monitor_of(by_night, dated=True, tolerance=0)
    higher = during(by_night, lambda hours: hours % 24 < 6, 1.12)
    assert not alerting(feed(monitor, higher, range(1), an_hour=10_000)).any()


def test_one_week_of_uneven_days_shows_no_weekly_habit():
    levels = np.array([1, 0.85, 1.15, 0.9, 1.1, 1.2, 1.05])
    monitor = monitor_of(lambda hours: by_night(hours) * levels[hours // 24 % 7], dated=True)
    assert feed(monitor, by_night, range(1))[0]["cycle"] == "day"


def test_a_level_accepted_on_saturday_is_no_habit_of_weekends():
    monitor, risen = monitor_of(steady), during(steady, lambda hours: hours >= 120, 1.5)
    feed(monitor, risen, range(6))
    monitor.accept()
    assert {each["cycle"] for each in feed(monitor, risen, range(6, 16))} == {"none"}


def test_where_the_inputs_follow_the_clock_the_shares_are_expected_to_move_less():
    rng = np.random.default_rng(0)
    scores, labels = draw(0.1, 20_000, rng, "weak")
    monitor = Monitor(scores, named(labels), classes=CLASSES, window="1h")
    _, labels, times = traffic(steady, range(6), an_hour=2000)
    is_night = (times - MONDAY) % DAY < 12 * HOUR
    scores = expit(logit(scores_of(labels, rng, "weak")) * 0.6 - 2 + 0.5 * is_night)
    reports = monitor.update(scores, timestamps=times)[-23:]
    assert np.ptp([each["quantified"]["fraud"] for each in reports]) > 0.1
    assert 0.02 < np.ptp(expected(reports)) < 0.06


def test_after_three_weeks_a_new_habit_alerts_until_it_is_accepted():
    monitor = monitor_of(steady)
    feed(monitor, steady, range(22))
    reports = feed(monitor, by_night, range(22, 51))
    assert reports[-1]["cycle"] == "none"
    assert alerting(reports[-23:])[1:6].all()
    monitor.accept()
    assert feed(monitor, by_night, range(51, 66))[-1]["cycle"] == "day"


@pytest.mark.parametrize(("dated", "first_day"), [(True, 0), (False, 14)])
def test_weekends_are_learnt(dated, first_day):
    reports = feed(monitor_of(by_weekend, dated), by_weekend, range(first_day + 8))[24 * first_day :]
    assert reports[0]["cycle"] == "week"
    assert expected(reports)[[60, 140]] == pytest.approx([0.08, 0.2], rel=0.1)
    assert not alerting(reports).any()


def test_a_daily_cycle_has_no_weekend():
    def share(hours):
        return by_night(hours) * by_weekend(hours) * 8

    reports = feed(monitor_of(share, dated=True, cycle="day"), share, range(7))
    assert reports[0]["cycle"] == "day"
    assert expected(reports)[36] == pytest.approx(expected(reports)[36 + 96], rel=0.02)


def test_a_weekly_job_is_learnt():
    job = during(by_night, lambda hours: hours % WEEK == 40, 4)
    reports = feed(monitor_of(job), job, range(24))[3 * WEEK :]
    assert expected(reports)[[39, 40, 41]] == pytest.approx([0.08, 0.32, 0.08], rel=0.2)


def test_a_start_on_friday_leaves_the_references_weekdays_as_they_were():
    def with_a_new_wave(hours):
        return by_weekend(hours) * (1 + 0.15 * np.sin(hours * np.pi / 12))

    reports = feed(monitor_of(by_weekend, dated=True), with_a_new_wave, range(4, 9), an_hour=2000)
    assert expected(reports[-23:]).mean() == pytest.approx(0.08, rel=0.1)


@pytest.mark.parametrize(("first", "hours", "factor"), [(34, 8, 5), (24, 24, 2), (120, 48, 2), (30, 60, 2)])
def test_an_incident_leaves_no_mark_on_the_cycle(first, hours, factor):
    share = during(by_night, lambda each: (each >= first) & (each < first + hours), factor)
    week = expected(feed(monitor_of(by_night), share, range(23))[15 * 24 :][:WEEK])
    assert week == pytest.approx(by_night(np.arange(WEEK)), rel=0.15)


def test_shares_that_wander_seldom_pass_for_a_cycle():
    cycles = []
    for seed in range(4):
        wander = np.convolve(np.random.default_rng(seed).normal(size=400), np.ones(8) / 8)
        reports = feed(
            monitor_of(steady), lambda hours, by=wander: 0.1 + 0.05 * by[hours], range(15), seed=seed
        )
        cycles += [each["cycle"] for each in reports]
    assert cycles.count("none") > 0.8 * len(cycles)


def test_where_only_the_scores_follow_the_clock_the_shares_are_not_expected_to():
    def bolder_by_night(days, seed):
        scores, labels, times = traffic(steady, days, seed)
        return expit(logit(scores) + 3 * ((times - MONDAY) % DAY < 6 * HOUR)), labels, times

    scores, labels, times = bolder_by_night(range(-7, 0), 0)
    monitor = Monitor(scores, named(labels), classes=CLASSES, timestamps=times, window="1h")
    scores, _, times = bolder_by_night(range(2), 1)
    reports = monitor.update(scores, timestamps=times)
    assert reports[0]["cycle"] == "day"
    assert expected(reports) == pytest.approx(0.1, rel=0.05)
    assert np.mean([each["prevalence"]["fraud"] for each in reports[24:30]]) == pytest.approx(0.1, abs=0.02)
    assert not alerting(reports).any()


def test_the_cycle_does_not_widen_the_tolerance():
    noon = feed(monitor_of(by_night, dated=True), by_night, range(1))[12]
    assert noon["tolerance"]["fraud"] == pytest.approx(0.08 / 4, rel=0.1)


def test_a_window_expects_the_mix_of_its_hours_in_any_order():
    scores, _, times = traffic(by_night, range(1), an_hour=100)
    times[::50] = np.nan
    rows = np.random.default_rng(0).permutation(np.arange(400, 1200))  # two hours of night in eight
    (report,) = monitor_of(by_night, dated=True, window=800).update(scores[rows], timestamps=times[rows])
    assert report["expected"]["fraud"] == pytest.approx(0.11, rel=0.05)


def test_a_ramp_is_followed_within_the_hour():
    def ramp(hours):
        return 0.2 + 0.15 * np.sin(hours * np.pi / 12)

    reports = feed(monitor_of(ramp, dated=True, window="15m"), ramp, range(1), an_hour=200)
    assert (np.diff(expected(reports)[40:56]) < 0).all()


def test_stray_dates_teach_nothing():
    scores, _, times = traffic(by_night, range(6))
    times[::97] += np.random.default_rng(0).uniform(-300 * DAY, 300 * DAY, len(times[::97]))
    reports = monitor_of(by_night, window=500).update(scores, timestamps=times)
    assert expected(reports[-24:]) == pytest.approx(by_night(np.arange(24)), rel=0.15)


def test_the_state_stops_growing():
    monitor, sizes = monitor_of(by_night, window="1d"), []
    for days in (range(70), range(70, 182)):
        feed(monitor, by_night, days, an_hour=50)
        sizes.append(len(monitor.save()))
    assert sizes[1] < 1.3 * sizes[0]


@pytest.mark.parametrize(
    ("change", "cycle"),
    [({"baseline": "fraud=0.1"}, "day"), ({"timezone": "Asia/Tokyo"}, "none"), ({"cycle": "none"}, "none")],
)
def test_what_is_learnt_outlives_a_reference_but_not_its_clock(change, cycle):
    before, after = monitor_of(by_night), monitor_of(by_night, **change)
    feed(before, by_night, range(5))
    after.restore(before.save())
    assert feed(after, by_night, range(5, 6))[-1]["cycle"] == cycle


def test_a_small_segment_has_the_cycle_of_the_whole():
    scores, labels, times = traffic(by_night, range(-7, 0), seed=0)
    segments = np.where(np.arange(len(times)) % 300, "large", "small")
    monitor = Monitor(
        scores, named(labels), classes=CLASSES, timestamps=times, segments=segments, window="1h"
    )
    scores, _, times = traffic(by_night, range(1))
    reports = [
        each
        for each in monitor.update(scores, timestamps=times, segments=["small"] * len(times))
        if each["segment"]
    ]
    assert expected(reports)[[3, 15]] == pytest.approx([0.2, 0.08], rel=0.2)
