"""What labels may and may not do to an estimate and its interval."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch import Monitor
from tests.support import drift
from tests.support.labelling import (
    REFERENCE,
    changed,
    everything,
    nothing,
    run,
    shares_of,
    true_shares,
    windows,
)
from tests.support.model import STORM, USUAL, draw

EVEN = [0.5, 0.5]
EVEN_REFERENCE = draw(EVEN, 5000)


def changed_by(traffic, parts, into=2):
    return [changed([window], part, into)[0] for window, part in zip(traffic, parts, strict=True)]


def held(reports, traffic, k):
    truth = true_shares(traffic, k)
    return np.mean(
        (shares_of(reports, k, "lower") <= truth + 1e-9) & (truth - 1e-9 <= shares_of(reports, k, "upper"))
    )


def widths(reports, k):
    return shares_of(reports, k, "upper") - shares_of(reports, k, "lower")


def errors(reports, traffic, k):
    return np.abs(shares_of(reports, k) - true_shares(traffic, k))


def audited(reports):
    return [report["audited"] for report in reports if report["audited"]]


WANDERING = changed_by(windows(USUAL, 70), 0.2 - 0.2 * np.cos(np.arange(70) / 7))


def test_both_intervals_hold_while_the_scores_change_their_meaning_and_are_not_needlessly_wide():
    reports = run(Monitor(*REFERENCE, audit=30), WANDERING)
    for each, traffic in ((reports[12:], WANDERING[12:]), (audited(reports)[12:], WANDERING[12:-3])):
        assert held(each, traffic, 2) > 0.85
        assert widths(each, 2).mean() < 6.5 * errors(each, traffic, 2).mean()


def test_the_interval_allows_for_a_windows_own_chance_however_many_labels_came_before():
    weak = {"separation": 0.7}
    traffic = windows(USUAL, 60, **weak)
    reports = run(Monitor(*draw(USUAL, 20_000, **weak)), traffic, everything)
    assert held(reports[10:], traffic[10:], 0) > 0.93


def test_the_interval_widens_as_labels_grow_old_but_not_for_ever():
    reports = run(Monitor(*REFERENCE), WANDERING, lambda ids, *_: [(ids, 0, {})] if ids[0] < 30_000 else [])
    fresh, old, ancient = widths(reports, 2)[[30, 40, 69]]
    assert 2 * fresh < old < ancient < 1.3 * old


def test_the_audited_interval_allows_for_a_model_that_is_surer_than_it_is_right():
    rng, sure = np.random.default_rng(0), {"separation": 4}
    traffic = [
        (scores, np.where(rng.random(1000) < 0.25, 1 - labels, labels))
        for scores, labels in windows(EVEN, 120, **sure)
    ]
    reports = run(Monitor(*draw(EVEN, 5000, **sure), audit=30), traffic)
    assert held(audited(reports), traffic[:-3], 1) > 0.85
    assert not any(report["shifted"] for report in reports[20:])  # by when its noise is known


def test_the_intervals_allow_for_the_labels_that_are_missing():
    traffic = changed(windows(EVEN, 20), 0.4, into=1)

    def team(ids, truth, _):
        return [(np.delete(ids, np.flatnonzero(truth[ids] == 1)[:90]), 1, {})]

    reports = run(Monitor(*EVEN_REFERENCE), traffic, team)
    assert errors(reports[8:], traffic[8:], 1).max() < 0.15  # 0.4 without them
    assert held(reports[8:], traffic[8:], 1) == 1
    assert widths(reports[8:], 1).min() > 0.12
    assert held(audited(reports[1:]), traffic[1:-1], 1) == 1
    assert not any(report["actual"] for report in reports)


@settings(max_examples=12)
@given(st.integers(1, 40), st.sampled_from([0, 0.5, 1]), st.integers(0, 2))
def test_whatever_the_labels_picks_are_distinct_and_figures_agree_with_those_counted(audit, part, into):
    traffic, counted = windows(USUAL, 3, size=40) + changed(windows(USUAL, 9, size=40), part, into), []

    def team(ids, truth, picked):
        assert len(set(picked)) == audit
        counted.append(np.bincount(truth[picked], minlength=3) / 40)
        return [(picked, 0, {})]

    for report in run(Monitor(*REFERENCE, window=40, audit=audit), traffic, team):
        lower, shares, upper = (
            list(report["audited"][key].values()) for key in ("lower", "prevalence", "upper")
        )
        least = counted[report["window"]]
        assert (np.diff([least, lower, shares, upper, least + 1 - audit / 40], axis=0) > -1e-9).all()
        assert sum(shares) == pytest.approx(1)
        hits = [(report["precision"][k] or 0) * report["predicted"][k] for k in "012"]
        assert all(
            hit <= share + 1e-9 for hit, share in zip(hits, report["prevalence"].values(), strict=True)
        )


def test_labels_that_prove_the_estimate_wrong_do_not_teach_that_the_class_they_lack_is_gone():
    traffic = [(scores, np.where(labels == 1, 0, labels)) for scores, labels in windows(USUAL, 12)]
    reports = run(Monitor(*REFERENCE), traffic, lambda ids, truth, _: [(ids[truth[ids] != 2], 1, {})])
    assert errors(reports[6:], traffic[6:], 0).mean() < 0.05  # 0.2 without them
    assert shares_of(reports[6:], 2).mean() > 0.025


def test_a_quiet_spell_does_not_blunt_a_small_shift():
    weak = {"separation": 1}
    traffic = windows(EVEN, 40, exact=True, **weak) + windows([0.47, 0.53], 30, exact=True, seed=99, **weak)

    def team(ids, *_):
        return [(ids, 1, {})] if ids[0] < 40_000 else []

    reference = draw(EVEN, 20_000, **weak)
    reports, alone = (
        run(Monitor(*reference, assume="label-shift"), traffic, each) for each in (team, nothing)
    )
    assert shares_of(reports[40:], 1).mean() == pytest.approx(shares_of(alone[40:], 1).mean(), abs=0.007)


def test_small_swings_that_labels_disproved_do_not_blunt_a_large_shift():
    swinging = [
        draw([0.7 - move, 0.2, 0.1 + move], 1000, seed) for seed, move in enumerate([0.03, -0.03] * 15)
    ]
    usual = draw(USUAL, 1000)[1]
    traffic = [(scores, usual) for scores, _ in swinging] + windows(STORM, 1, exact=True)
    reports, alone = (run(Monitor(*REFERENCE), traffic, team) for team in (everything, nothing))
    assert errors(reports[20:30], traffic[20:30], 2).mean() < 0.015  # so the lesson was learnt
    assert errors(reports, traffic, 2)[-1] < 0.03
    assert widths(reports, 2)[-1] > 0.9 * widths(alone, 2)[-1]


def test_an_audit_adds_little_noise_to_an_estimate_that_is_right():
    def error(audit, seed):
        moves = 0.08 * np.sin(np.arange(20))
        traffic = [
            windows([0.7 - move, 0.2, 0.1 + move], 1, seed=seed + at)[0] for at, move in enumerate(moves)
        ]
        return errors(run(Monitor(*REFERENCE, audit=audit), traffic), traffic, 0).mean()

    with_audit, alone = (sum(error(audit, seed) for seed in (1, 100, 200)) for audit in (30, 0))
    assert with_audit < 1.1 * alone


def test_an_old_lesson_is_forgotten():
    """For long the scores swing while the classes do not, and then the classes do."""
    swinging = [draw([0.7 - move, 0.2, 0.1 + move], 200, at) for at, move in enumerate([0.08, -0.08] * 80)]
    usual = draw(USUAL, 200)[1]
    traffic = [(scores, usual) for scores, _ in swinging[:90]] + swinging[90:]
    reports = run(Monitor(*REFERENCE, window=200), traffic, everything)
    assert errors(reports[-20:], traffic[-20:], 2).mean() < 0.025


@pytest.mark.parametrize("late", [3, 12])
def test_under_drift_late_labels_correct_a_lasting_change_of_meaning(late):
    centres, rng = drift.swings(50, 0.5), np.random.default_rng(1)
    reference = drift.traffic(0, 24, centre=centres)
    traffic = [drift.window(rng, centre, unseen=3 * (at >= 10)) for at, centre in enumerate(centres)]
    audit = run(drift.dated(reference, audit=30), traffic, lambda ids, _, picked: [(picked, late, {})])
    alone = run(drift.dated(reference), traffic, nothing)
    with_audit, without = (errors(each[30:], traffic[30:], 1).mean() for each in (audit, alone))
    assert with_audit < 0.15 * without
    assert held(audit[30:], traffic[30:], 1) >= 0.9
    # The scores alone often alert, and the wrong way.
    assert any(report["evidence"]["1"]["share"] < 0.35 for report in alone[30:] if report["shifted"])
    shown = [report["evidence"]["1"]["share"] for report in audit[30:]]
    assert shown == pytest.approx([true_shares(traffic[10:], 1).mean()] * 20, abs=0.05)


def test_a_surge_on_top_of_a_shift_that_labels_show_is_given_in_full():
    traffic = changed(windows(USUAL, 20) + windows([0.2, 0.1, 0.7], 2, seed=50), part=0.15)
    before, _, after = (
        report["evidence"]["2"] for report in run(Monitor(*REFERENCE, audit=30), traffic)[-3:]
    )
    assert (before["share"], "labels" in before) == (pytest.approx(0.25, abs=0.05), True)
    assert (after["share"], "labels" in after) == (pytest.approx(0.7, abs=0.05), False)


def test_the_interval_widens_as_soon_as_labels_first_suggest_a_change():
    traffic = windows(USUAL, 12) + changed(windows(USUAL, 8, seed=50))
    reports = run(Monitor(*REFERENCE, audit=30), traffic)
    assert widths(reports, 2)[17] > 1.05 * widths(reports, 2)[19] > 5 * widths(reports, 2)[14]


def test_the_labels_of_a_window_long_past_are_not_read_by_todays_lesson():
    traffic = changed(windows(USUAL, 1), 0.15) + windows(USUAL, 5, seed=2) + WANDERING[:45]

    def team(ids, truth, picked):
        return [(picked, 50, {})] if ids[0] == 0 else [(ids, 0, {})]

    reports = run(Monitor(*REFERENCE, audit=30), traffic, team)
    assert held([reports[0]["audited"]], traffic[:1], 2) == 1


def test_more_labels_for_a_window_replace_its_lesson_and_do_not_repeat_it():
    def team(ids, truth, picked):
        own = np.setdiff1d(ids[::25], picked)[:20]
        return [(picked, 0, {}), (own, 1 if ids[0] else 25, {"audit": True})]

    reports = run(Monitor(*REFERENCE, audit=30), windows(USUAL, 28), team)
    assert reports[-1]["corrected_by"] == {"windows": 27, "labels": 27 * 30 + 25 * 20}


def test_what_labels_taught_of_one_version_is_not_applied_to_the_next():
    scores, labels = (np.concatenate([each, each]) for each in REFERENCE)
    monitor = Monitor(scores, labels, versions=np.repeat(["old", "new"], 5000))
    for number, (scores, labels) in enumerate(changed(windows(USUAL, 6))):
        ids = 1000 * number + np.arange(1000)
        (before,) = monitor.update(scores, ids=ids, versions=["old"] * 1000)
        monitor.add_labels(ids, labels)
    *_, after = monitor.update(draw(USUAL, 3000, 9)[0], versions=["new"] * 3000)
    assert before["prevalence"]["2"] > 0.25
    assert (after["corrected_by"], after["prevalence"]["2"]) == (None, pytest.approx(0.1, abs=0.03))
