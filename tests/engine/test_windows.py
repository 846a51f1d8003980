import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.model import MARCH, STORM, USUAL, draw

REFERENCE = draw(USUAL, 3000)


def by_time(times, **options):
    monitor = Monitor(*REFERENCE, window="1m", **options)
    reports = monitor.update(draw(USUAL, len(times), exact=False)[0], timestamps=np.add(times, MARCH))
    return monitor, reports


def sizes(reports):
    return [report["records"] for report in reports]


def test_count_windows_close_as_they_fill():
    monitor = Monitor(*REFERENCE, window=400)
    closed = monitor.update(draw(USUAL, 1000)[0])
    assert [(each["window"], each["records"], each["start"]) for each in closed] == [
        (0, 400, None),
        (1, 400, None),
    ]
    assert sizes(monitor.flush()) == [200]
    assert monitor.flush() == []


def test_time_windows_follow_the_calendar():
    monitor, reports = by_time(range(30, 200))
    assert [(each["start"], each["end"]) for each in reports] == [
        ("2027-03-01T00:00:30Z", "2027-03-01T00:00:59Z"),
        ("2027-03-01T00:01:00Z", "2027-03-01T00:01:59Z"),
        ("2027-03-01T00:02:00Z", "2027-03-01T00:02:59Z"),
    ]
    assert sizes(monitor.flush()) == [20]


def test_a_straggler_counts_within_the_grace_period_and_is_reported_as_late_after_it():
    monitor, reports = by_time([*range(64), 10, *range(64, 100), 11], grace="10s")
    assert sizes(reports) == [61]
    assert [(each["records"], each["late"]) for each in monitor.flush()] == [(40, False), (1, True)]
    assert monitor.dropped == {}


def test_stragglers_are_gathered():
    times = [time for second in range(1800) for time in [second, second - 300][: 1 + (second % 60 == 30)]]
    monitor, reports = by_time(times)
    reports += monitor.flush()
    assert sizes(each for each in reports if not each["late"]) == [60] * 30
    assert sizes(each for each in reports if each["late"]) == [10, 10, 10]


def test_a_late_report_raises_no_alert_and_teaches_nothing():
    def reports_with(stragglers):
        monitor = Monitor(*REFERENCE, window="1m")
        reports = monitor.update(draw(USUAL, 2000)[0], timestamps=MARCH + np.arange(2000) / 10)
        reports += monitor.update(stragglers, timestamps=[MARCH] * len(stragglers))
        return reports + monitor.update(
            draw(USUAL, 2000, 1)[0], timestamps=MARCH + 200 + np.arange(2000) / 10
        )

    disturbed = reports_with(draw(STORM, 50)[0])
    (late,) = [each for each in disturbed if each["late"]]
    assert (late["records"], late["shifted"], late["judged"]) == (50, [], False)
    assert late["prevalence"]["2"] > 2 * late["baseline"]["2"]
    on_time = [each["prevalence"] for each in disturbed if not each["late"]]
    assert on_time == [each["prevalence"] for each in reports_with([])]


@pytest.mark.parametrize("place", [0, 1, 50])
def test_one_record_from_2099_does_not_make_the_rest_late(place):
    times = list(range(300))
    times.insert(place, 72 * 365 * 86400)
    monitor, reports = by_time(times)
    assert sizes(reports) == [60] * 4
    assert sizes(monitor.flush()) == [60]
    assert monitor.dropped == {"future_timestamp": 1}


@pytest.mark.parametrize("burst", [3, 20, 45])
@pytest.mark.parametrize("place", [4, 30, 120, 140])
def test_a_burst_dated_next_month_closes_nothing(place, burst):
    monitor, reports = by_time([*range(place), *[30 * 86400] * burst, *range(place, 420)])
    assert sizes(reports) == [60] * 6
    assert sizes(monitor.flush()) == [60, burst]


@pytest.mark.parametrize(("ahead", "in_a_row"), [(3600, 5), (3600, 500), (200, 5), (200, 100)])
def test_a_fast_clock_in_one_record_of_a_hundred_moves_no_other_record(ahead, in_a_row):
    true_times = np.arange(108_000) / 10
    is_fast = np.arange(108_000) % (100 * in_a_row) >= 99 * in_a_row
    monitor = Monitor(*REFERENCE, window="5m")
    times = true_times + ahead * is_fast
    reports = monitor.update(draw(USUAL, len(times))[0], timestamps=MARCH + times)
    assert len(reports) == 35
    assert sizes(reports + monitor.flush()) == np.unique(times // 300, return_counts=True)[1].tolist()


@pytest.mark.parametrize(
    "is_fast",
    [np.random.default_rng(0).random(6000) < 0.3, np.arange(6000) % 700 >= 660],
    ids=["one host of three", "bursts"],
)
def test_a_clock_that_is_fast_by_about_a_window_closes_none_early(is_fast):
    monitor, reports = by_time(np.arange(6000) / 5 + 80 * is_fast)
    assert sum(report["records"] for report in reports + monitor.flush() if report["late"]) < 60


def test_windows_go_on_after_a_gap_in_the_traffic():
    _, reports = by_time([*range(120), *range(86400, 86400 + 200)])
    assert sizes(reports) == [60] * 5


def test_after_a_flood_of_wrong_dates_the_clock_comes_back():
    monitor, reports = by_time([*range(90), *[30 * 86400] * 500, *range(90, 1200)])
    reports += monitor.flush()
    assert sum(sizes(reports)) == 1700
    assert sizes(reports).count(60) >= 17


@pytest.mark.parametrize("off_by", [45, 80, 750, 86400, -750])
@pytest.mark.parametrize(
    "bursts", [[(0, 100)], [(0, 400), (3000, 3200)], [(50, 250)], [(1000, 1200), (2500, 3300), (4000, 4100)]]
)
def test_long_bursts_of_wrong_dates_make_no_true_record_late(bursts, off_by):
    is_wrong = np.isin(np.arange(6000), [*range(*burst) for burst in bursts])
    monitor = Monitor(*REFERENCE, window="1m")
    times = MARCH + np.arange(6000) / 5 + off_by * is_wrong
    reports = monitor.update(draw(USUAL, 6000)[0], timestamps=times, segments=np.where(is_wrong, "a", "b"))
    reports += monitor.flush()
    assert sum(sizes(each for each in reports if not each["segment"])) == 6000
    on_time = sizes(each for each in reports if each["segment"] == "b" and not each["late"])
    assert sum(on_time) == np.count_nonzero(~is_wrong)


def test_stragglers_for_the_first_window_are_late_even_in_their_order_of_time():
    monitor, reports = by_time(np.r_[30:90:0.2, 35:60:0.2, 90:300:0.2])
    assert sum(sizes(each for each in reports + monitor.flush() if each["late"])) == 125


def test_bursts_of_old_dates_reopen_no_window():
    is_old = (np.arange(9000) >= 3000) & (np.arange(9000) % 600 < 200)
    monitor, reports = by_time(np.arange(9000) / 5 - 300 * is_old)
    reports += monitor.flush()
    assert sum(sizes(each for each in reports if each["late"])) == np.count_nonzero(is_old)


def test_time_windows_need_timestamps():
    with pytest.raises(ValueError, match="need a timestamp"):
        Monitor(*REFERENCE, window="1h").update(draw(USUAL, 10)[0])


def test_a_segment_that_was_always_different_does_not_alert():
    (eu, eu_labels), (us, us_labels) = draw(USUAL, 3000), draw(STORM, 3000, seed=1)
    regions = ["eu"] * 3000 + ["us"] * 3000
    monitor = Monitor(np.vstack([eu, us]), [*eu_labels, *us_labels], segments=regions)
    quiet = monitor.update(draw(STORM, 3000, seed=2)[0], segments=["us"] * 3000)
    moved = monitor.update(draw(STORM, 1000, seed=3)[0], segments=["eu"] * 1000)
    assert [each["shifted"] for each in quiet if each["segment"] == "us"] == [[], [], []]
    assert [each["shifted"] for each in moved if each["segment"] == "eu"] == [["0", "2"]]


def test_segments_are_capped_and_the_whole_is_still_right():
    posteriors, _ = draw(STORM, 10_000)
    capped = Monitor(*REFERENCE, max_segments=20)
    reports = capped.update(posteriors, segments=np.arange(10_000)) + capped.flush()
    assert len({each["segment"] for each in reports}) == 21
    assert [each for each in reports if not each["segment"]] == Monitor(*REFERENCE).update(posteriors)
