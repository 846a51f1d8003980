"""Which labels are believed, and which alerts they raise."""

from itertools import groupby
from unittest.mock import patch

import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.labelling import (
    RARE,
    RARE_REFERENCE,
    REFERENCE,
    changed,
    everything,
    run,
    shares_of,
    true_shares,
    windows,
)
from tests.support.model import STORM, USUAL, draw

EVEN = [0.5, 0.5]


def by_labels(reports, k):
    return ["labels" in report["evidence"].get(str(k), ()) for report in reports]


@pytest.mark.parametrize(
    ("shares", "missing", "is_given"),
    [(EVEN, 20, True), (EVEN, 30, False), (RARE, 2, True), (RARE, 10, False)],
)
def test_actual_needs_all_but_a_fiftieth_of_a_window_and_a_tenth_of_its_rarest_class(
    shares, missing, is_given
):
    monitor, (scores, labels) = Monitor(*draw(shares, 2000)), draw(shares, 1000, 1)
    monitor.update(scores, ids=np.arange(1000))
    revised = monitor.add_labels(np.arange(missing, 1000), labels[missing:])
    assert any(report["actual"] for report in revised) == is_given


@pytest.mark.parametrize("audit", [0, 10])
def test_a_window_that_is_complete_only_because_the_slow_class_is_not_in_it_waits_for_the_others(audit):
    traffic = windows(RARE, 40, size=40)

    def team(late):
        def sent(ids, truth, picked):
            ids = picked if audit else ids
            return [(ids[truth[ids] == 0], 0, {}), (ids[truth[ids] == 1], late(ids[0] // 40), {})]

        return sent

    never, at_last = (
        run(Monitor(*RARE_REFERENCE, window=40, audit=audit), traffic, team(late))
        for late in (lambda _: 99, lambda window: 39 - window)
    )
    assert not any(report["audited"] for report in never[15:])
    assert all(report["audited"] for report in at_last)


def test_partial_labels_are_not_used_only_from_the_windows_that_lack_least():
    traffic = windows([0.78, 0.2, 0.02], 5) + windows([0.5, 0.2, 0.3], 5, seed=10)
    traffic = [(scores, np.where(labels == 1, 0, labels)) for scores, labels in traffic]
    reports = run(Monitor(*REFERENCE), traffic, lambda ids, truth, _: [(ids[truth[ids] != 2], 0, {})])
    assert all(report["audited"] for report in reports[1:])


@pytest.mark.parametrize(("skipped", "are_used"), [(5, True), (15, False)])
def test_a_few_picks_may_be_skipped_at_random(skipped, are_used):
    rng = np.random.default_rng(0)
    reports = run(
        Monitor(*REFERENCE, audit=30),
        windows(USUAL, 16),
        lambda ids, truth, picked: [(rng.permutation(picked)[skipped:], 0, {})],
    )
    assert [bool(report["audited"]) for report in reports[8:]] == [are_used] * 8


def test_picks_are_set_aside_if_a_weak_model_cannot_rule_out_that_one_class_is_skipped():
    weak = {"separation": 0.3}
    reports = run(
        Monitor(*draw([0.85, 0.15], 5000, **weak), audit=30),
        windows([0.85, 0.15], 14, **weak),
        lambda ids, truth, picked: [(picked[truth[picked] == 0], 0, {})],
    )
    assert not any(report["audited"] for report in reports[3:])
    assert reports[-1]["label_problem"]["reason"] == "picks_unanswered"


@pytest.mark.parametrize("part_skipped", [1, 0.8])
def test_picks_are_set_aside_if_one_class_is_skipped_and_the_scores_no_longer_point_to_it(part_skipped):
    shares, rng = [0.85, 0.15], np.random.default_rng(0)
    traffic = [(scores, rng.permutation(labels)) for scores, labels in windows(shares, 30, separation=1)]

    def team(ids, truth, picked):
        return [(picked[(truth[picked] == 0) | (rng.random(len(picked)) > part_skipped)], 0, {})]

    reports = run(Monitor(*draw(shares, 5000, separation=1), audit=30), traffic, team)
    assert not any(report["audited"] for report in reports[8:])
    assert shares_of(reports[8:], 1).mean() == pytest.approx(0.15, abs=0.02)


def test_picks_are_set_aside_if_those_skipped_are_unlike_the_rest():
    shares, sure = [0.6, *[0.08] * 5], {"separation": 4}
    traffic = windows(shares, 20, **sure)
    score = np.concatenate([scores[:, 0] for scores, _ in traffic])
    reports = run(
        Monitor(*draw(shares, 5000, **sure), audit=30),
        traffic,
        lambda ids, truth, picked: [(picked[score[picked].argsort()[5:]], 0, {})],
    )
    assert not any(report["audited"] for report in reports[8:])


def test_a_sample_that_proves_skewed_only_after_some_windows_is_taken_back():
    traffic, rng = windows(USUAL, 14), np.random.default_rng(0)
    chances = 0.02 + 0.06 * np.concatenate([scores[:, 2] for scores, _ in traffic])
    reports = run(
        Monitor(*REFERENCE),
        traffic,
        lambda ids, *_: [(ids[rng.random(1000) < chances[ids]], 0, {"audit": True})],
    )
    assert reports[1]["corrected_by"]
    assert not reports[-1]["corrected_by"]
    assert not any(report["audited"] for report in reports)


def test_labels_that_trickle_in_are_no_problem_and_an_old_problem_is_dropped():
    traffic = windows(USUAL, 105, size=50)
    trickling = run(
        Monitor(*REFERENCE, window=50), traffic[:30], lambda ids, *_: [(ids[:25], 0, {}), (ids[25:], 2, {})]
    )
    once = run(Monitor(*REFERENCE, window=50), traffic, lambda ids, *_: [] if ids[0] else [(ids[:25], 0, {})])
    assert not any(report["label_problem"] for report in trickling[4:])
    assert (once[50]["label_problem"]["reason"], once[-1]["label_problem"]) == ("not_random", None)


def test_a_picks_label_is_weighed_by_its_chance():
    """Sure records are picked least, and here only they have changed."""
    traffic = [(scores, np.where(scores[:, 0] > 0.99, 2, labels)) for scores, labels in windows(USUAL, 30)]
    reports = run(Monitor(*REFERENCE, audit=30), traffic)
    audited = [report["audited"] for report in reports[5:-3]]
    assert shares_of(audited, 2).mean() == pytest.approx(true_shares(traffic[5:-3], 2).mean(), abs=0.04)


def test_a_label_goes_to_a_pick_before_an_older_record_of_its_id_and_counts_once():
    monitor, (scores, labels) = Monitor(*REFERENCE, window=100, audit=10), draw(USUAL, 100, 1)
    monitor.update(scores, ids=np.arange(100))
    first = monitor.take_audit()
    monitor.add_labels(first, labels[first])
    monitor.update(scores, ids=np.arange(100))
    second = monitor.take_audit()
    (revised,) = monitor.add_labels(second, labels[second], probabilities=0.5)
    assert (revised["window"], revised["audited"]["labels"]) == (1, 10)
    monitor.update(scores, ids=np.arange(100, 200))
    third = monitor.take_audit()
    monitor.add_labels(third, labels[:10])
    assert monitor.add_labels(third, labels[:10]) == []


def test_a_pick_is_no_sample_of_its_segment_whatever_its_label_says():
    monitor, (scores, labels) = Monitor(*REFERENCE, segments=["eu"] * 5000, audit=30), draw(USUAL, 1000, 1)
    monitor.update(scores, ids=np.arange(1000), segments=["eu"] * 1000)
    picked = monitor.take_audit()
    assert [each["segment"] for each in monitor.add_labels(picked, labels[picked], audit=True)] == [""]


def test_a_label_that_comes_after_its_pick_has_expired_matches_nothing():
    monitor = Monitor(*REFERENCE, window=100, audit=10, label_retention=400)
    monitor.update(REFERENCE[0][:100], ids=np.arange(100))
    picked = monitor.take_audit()
    monitor.update(REFERENCE[0][100:1000], ids=np.arange(100, 1000))
    assert monitor.add_labels(picked, REFERENCE[1][picked]) == []
    (report,) = monitor.update(REFERENCE[0][1000:1100], ids=np.arange(1000, 1100))
    assert report["label_problem"]["reason"] == "unmatched"


def test_only_so_many_windows_wait_for_labels():
    monitor = Monitor(*REFERENCE, window=10, audit=1)
    with patch("driftwatch.engine.labels.memory.MOST_AWAITING", 8):
        monitor.update(REFERENCE[0][:200], ids=np.arange(200))
    assert [each // 10 for each in monitor.take_audit()] == list(range(12, 20))


@pytest.mark.parametrize(("tolerance", "alerts"), [(0.03, True), (0.08, False)])
def test_labels_alert_only_beyond_the_tolerance(tolerance, alerts):
    reports = run(Monitor(*REFERENCE, tolerance=tolerance), changed(windows(USUAL, 12), 0.06), everything)
    assert any(by_labels(reports, 2)) == alerts


def test_labels_do_not_alert_on_the_references_own_error():
    traffic = changed(windows(USUAL, 20), 0.05)
    reports = run(Monitor(*draw(USUAL, 150), tolerance=0.01), traffic, everything)
    assert not any(by_labels(reports, 2))


def test_labels_do_not_repeat_a_shift_that_the_scores_saw():
    traffic = windows(STORM, 8) + windows([0.67, 0.2, 0.13], 8, seed=50)
    reports = run(Monitor(*REFERENCE, tolerance=0.05), traffic, lambda ids, *_: [(ids, 6, {})])
    assert reports[7]["shifted"]
    assert not any(by_labels(reports, 2))


def test_the_few_missing_labels_raise_no_alert():
    def team(ids, truth, _):
        return [(np.delete(ids, np.flatnonzero(truth[ids] == 1)[:400]), 0, {})]

    monitor = Monitor(*draw(EVEN, 100_000), window=20_000, tolerance=0.005)
    reports = run(monitor, windows(EVEN, 12, size=20_000, exact=True), team)
    assert reports[-1]["corrected_by"]
    assert not any(by_labels(reports, 0))


def test_labels_whose_alert_has_ended_count_no_more_toward_another():
    traffic = changed(windows(USUAL, 16), 0.12, into=0)
    traffic += windows([0.55, 0.3, 0.15], 1) + windows(USUAL, 4)

    def team(ids, truth, picked):
        return [(picked, 0, {})] if ids[0] < 16_000 else []

    reports = run(Monitor(*REFERENCE, audit=30), traffic, team)
    assert by_labels(reports, 0)[15:17] == [True, False]
    assert all(report["evidence"].get("0", {}).get("windows", 0) <= 5 for report in reports[17:])


def test_a_surprise_or_two_in_a_rare_class_is_no_alert():
    sure = {"separation": 4}

    def team(ids, truth, picked):
        truth[picked[np.flatnonzero(truth[picked] == 0)[:2]]] = ids[0] == 0
        return [(picked, 0, {})]

    monitor = Monitor(*draw(RARE, 10_000, **sure), audit=30)
    assert not any(report["shifted"] for report in run(monitor, windows(RARE, 6, **sure), team))


def test_an_alert_on_labels_does_not_flap():
    reports = run(Monitor(*REFERENCE, audit=30), changed(windows(USUAL, 60), 0.06))
    assert [is_on for is_on, _ in groupby(by_labels(reports, 2))] == [False, True]


def test_an_alert_on_labels_ends_when_the_latest_say_that_its_shift_is_over_and_stays_ended():
    traffic = changed(windows(USUAL, 14), 0.4) + changed(windows(USUAL, 12, seed=100), 0.04)
    reports = run(Monitor(*REFERENCE, tolerance=0.06), traffic, everything)
    assert by_labels(reports, 2) == [False] * 2 + [True] * 14 + [False] * 10


def test_accepting_a_level_that_labels_found_ends_their_alert():
    monitor, traffic = Monitor(*REFERENCE), changed(windows(USUAL, 30))
    assert by_labels(run(monitor, traffic[:20], everything), 2)[-1]
    monitor.accept()
    reports = [each for scores, _ in traffic[20:] for each in monitor.update(scores)]
    assert reports[0]["expected"]["2"] == pytest.approx(0.3, abs=0.04)
    assert not any(report["shifted"] for report in reports)


def problems(reports):
    return [report["label_problem"] and report["label_problem"]["reason"] for report in reports]


def test_an_alert_on_labels_gives_way_to_a_problem_when_they_stop_and_new_ones_decide_it():
    def team(ids, truth, picked):
        return [] if 10_000 <= ids[0] < 40_000 else [(picked, 0, {})]

    for last, ending in (0.3, (True, None)), (0, (False, None)):
        traffic = changed(windows(USUAL, 40), 0.3) + changed(windows(USUAL, 10, seed=100), last)
        reports = run(Monitor(*REFERENCE, audit=30), traffic, team)
        outcomes = list(zip(by_labels(reports, 2), problems(reports), strict=True))
        assert outcomes[9:41] == [(True, None)] * 17 + [(False, "overdue")] * 15
        assert [each for each, _ in groupby(outcomes[40:])] == [(False, "overdue"), ending]


def test_labels_that_are_as_late_as_usual_keep_their_alert():
    def team(ids, truth, picked):
        window = ids[0] // 1000
        return [(picked, 30 - window % 25, {})] if window < 75 else []  # in batches, the last after window 80

    reports = run(Monitor(*REFERENCE, audit=30), changed(windows(USUAL, 142), 0.3), team)
    assert by_labels(reports, 2) == [False] * 31 + [True] * 108 + [False] * 3
    assert problems(reports) == [None] * 139 + ["overdue"] * 3


def test_a_correction_that_fades_between_labels_ends_neither_their_alert_nor_its_lapse():
    def team(ids, truth, picked):
        return [(picked, 150 - ids[0] // 200, {})] if ids[0] < 30_000 else []

    traffic = changed(windows(USUAL, 480, size=200), 0.2)
    reports = run(Monitor(*REFERENCE, window=200, audit=30), traffic, team)
    outcomes = zip(by_labels(reports, 2), problems(reports), strict=True)
    assert [each for each, _ in groupby(outcomes)] == [(False, None), (True, None), (False, "overdue")]


def test_a_segments_lapsed_alert_is_its_models_problem_through_a_restart():
    monitor = Monitor(*REFERENCE, segments=["eu"] * 5000)
    for window, (scores, labels) in enumerate(changed(windows(USUAL, 25))):
        ids = 1000 * window + np.arange(1000)
        for rows in np.split(
            np.arange(1000), 2
        ):  # each window of the whole is half labelled, which is no use
            monitor.update(scores[rows], ids=ids[rows], segments=["eu"] * 500)
            monitor.update(scores[rows])
        if window < 5:
            monitor.add_labels(ids, labels)
    monitor.restore(monitor.save())
    (whole,) = monitor.update(draw(USUAL, 1000)[0])
    assert problems([whole]) == ["overdue"]


def test_accepting_ends_the_problem_of_overdue_labels_which_outlives_a_restart():
    monitor, traffic = Monitor(*REFERENCE), changed(windows(USUAL, 30))
    run(monitor, traffic[:28], lambda ids, *_: [(ids, 0, {})] * bool(ids[0] < 8000))
    monitor.restore(monitor.save())
    assert problems(monitor.update(traffic[28][0])) == ["overdue"]
    monitor.accept()
    (report,) = monitor.update(traffic[29][0])
    assert report["expected"]["2"] == pytest.approx(0.3, abs=0.04)
    assert (report["shifted"], report["label_problem"]) == ([], None)
