"""Audits and other late labels, through `Monitor`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch import Monitor
from tests.support.labelling import (
    RARE,
    RARE_REFERENCE,
    REFERENCE,
    changed,
    nothing,
    run,
    shares_of,
    true_shares,
    windows,
)
from tests.support.model import STORM, USUAL, draw


@settings(max_examples=15)
@given(st.lists(st.integers(1, 999), max_size=6, unique=True), st.booleans())
def test_picks_are_the_same_under_any_batching_or_restart(cuts, restarts):
    scores, ids = draw(USUAL, 1000, 1)[0], [f"r{row}" for row in range(1000)]
    reference = draw(USUAL, 500)
    whole, monitor, picked = *(Monitor(*reference, window=300, audit=20) for _ in range(2)), []
    whole.update(scores, ids=ids)
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), 1000], strict=True):
        monitor.update(scores[start:end], ids=ids[start:end])
        picked += monitor.take_audit()
        if restarts:
            monitor.restore(monitor.save())
    assert picked == whole.take_audit()
    assert len(set(picked)) == 60
    assert monitor.take_audit() == []


def test_picks_favour_doubt_and_give_every_record_a_chance():
    monitor, scores = Monitor(*RARE_REFERENCE, window=100, audit=10), draw(RARE, 100, 1)[0]
    monitor.update(np.tile(scores, (300, 1)), ids=np.arange(30_000))
    counts = np.bincount(np.array(monitor.take_audit()) % 100, minlength=100)
    by_score = counts[scores[:, 1].argsort()]
    assert by_score.min() > 0
    assert by_score[-10:].mean() > 4 * by_score[:50].mean()


def test_a_small_window_is_picked_whole_but_for_records_with_no_id():
    monitor = Monitor(*REFERENCE, window=4, audit=30)
    monitor.update(draw(USUAL, 10)[0][:4], ids=["007", None, 7.5, 12])
    assert monitor.take_audit() == ["007", 7.5, 12]


def test_picks_expire_with_their_records():
    monitor = Monitor(*REFERENCE, window=100, audit=5, label_retention=1000)
    monitor.update(draw(USUAL, 5000)[0], ids=np.arange(5000))
    picked = monitor.take_audit()
    assert 50 <= len(picked) <= 55
    assert min(picked) >= 3900


def test_an_audit_without_ids_says_so():
    (report,) = Monitor(*REFERENCE, audit=30).update(draw(USUAL, 1000)[0])
    assert report["label_problem"]["reason"] == "no_ids"


def test_records_that_came_before_the_audit_was_turned_on_do_not_lack_ids():
    before, (scores, _) = Monitor(*REFERENCE), draw(USUAL, 1000)
    before.update(scores[:500], ids=np.arange(500))
    monitor = Monitor(*REFERENCE, audit=30)
    monitor.restore(before.save())
    assert [report["label_problem"] for report in monitor.flush()] == [None]


def test_labels_revise_their_window_once():
    monitor, (scores, labels) = Monitor(*REFERENCE, audit=30), draw(STORM, 1000, 1)
    (report,) = monitor.update(scores, ids=np.arange(1000))
    picked = monitor.take_audit()
    monitor.restore(monitor.save())
    assert monitor.add_labels(picked[:10], labels[picked[:10]]) == []
    (revised,) = monitor.add_labels(picked[10:], labels[picked[10:]])
    audited = revised["audited"]
    assert revised == report | {"audited": audited}
    assert (report["audited"], revised["actual"], audited["labels"]) == (None, None, 30)
    assert audited["lower"]["2"] < 0.4 < audited["upper"]["2"]
    assert sum(audited["prevalence"].values()) == pytest.approx(1)
    assert monitor.add_labels(picked, labels[picked]) == []


def test_a_shift_that_no_score_shows_is_corrected_and_alerts_on_labels():
    traffic = windows(USUAL, 10) + changed(windows(USUAL, 25, seed=100)) + windows(USUAL, 20, seed=200)
    reports, alone = (run(Monitor(*REFERENCE, audit=audit), traffic) for audit in (30, 0))
    assert not any(report["shifted"] for report in alone + reports[:14] + reports[-8:])
    assert all("2" in report["shifted"] for report in reports[18:35])  # 18 has 5 audited windows behind it
    during, truth = reports[22:35], true_shares(traffic[22:35], 2)
    assert during[0]["evidence"]["2"]["labels"] >= 30
    assert shares_of(during, 2).mean() == pytest.approx(0.3, abs=0.04)
    assert np.mean((shares_of(during, 2, "lower") < truth) & (truth < shares_of(during, 2, "upper"))) > 0.85

    scores, labels = (np.concatenate(each) for each in zip(*traffic[22:35], strict=True))
    called, is_lost = scores.argmax(axis=1), labels == 2
    for measure, true in [
        (lambda report: report["accuracy"], np.mean(called == labels)),
        (lambda report: report["recall"]["2"], np.mean(called[is_lost] == 2)),
        (lambda report: report["precision"]["0"], np.mean(labels[called == 0] == 0)),
    ]:
        assert np.mean(list(map(measure, during))) == pytest.approx(true, abs=0.07)
        assert abs(np.mean(list(map(measure, alone[22:35]))) - true) > 0.14


def test_alert_on_governs_alerts_that_rest_on_labels():
    reports = run(Monitor(*REFERENCE, audit=30, alert_on="2=down,0=down"), changed(windows(USUAL, 20)))
    assert {name for report in reports for name in report["shifted"]} == {"0"}


def test_an_audit_raises_no_alert_in_calm_and_does_not_blunt_the_next_shift():
    monitor = Monitor(*REFERENCE, audit=30)
    assert not any(report["shifted"] for report in run(monitor, windows(USUAL, 150)))
    (report,) = monitor.update(draw(STORM, 1000, 999)[0])
    assert list(report["prevalence"].values()) == pytest.approx(STORM, abs=0.035)


def test_fully_labelled_windows_overrule_the_scores():
    traffic = changed(windows([0.8, 0.2], 59), part=0.21, into=1)
    reports = run(Monitor(*draw([0.8, 0.2], 5000)), traffic, lambda ids, *_: [(ids, 1, {})])
    assert shares_of(reports[10:], 1).mean() == pytest.approx(true_shares(traffic[10:], 1).mean(), abs=0.01)
    assert all(report["evidence"]["1"]["labels"] >= 1000 for report in reports[3:])
    assert reports[5]["audited"]["prevalence"] == pytest.approx(reports[5]["actual"])


DOUBLED = windows([0.954, 0.046], 30)
SCORE = np.concatenate([scores[:, 1] for scores, _ in DOUBLED])
NOT_AT_RANDOM = {
    "only negatives have settled": lambda ids, truth, _: [(ids[truth[ids] == 0], 1, {})],
    "only positives are reported": lambda ids, truth, _: [(ids[truth[ids] == 1], 1, {})],
    "blocked records get no label": lambda ids, *_: [(ids[SCORE[ids] < 0.9], 1, {})],
    "only high scores are reviewed": lambda ids, *_: [(ids[SCORE[ids] > 0.5], 1, {})],
    "a random sample that is not marked": lambda ids, *_: [(ids[::20], 1, {})],
}


@pytest.mark.parametrize("team", NOT_AT_RANDOM.values(), ids=NOT_AT_RANDOM)
def test_labels_that_were_not_drawn_at_random_change_nothing_and_say_why(team):
    reports, alone = (run(Monitor(*RARE_REFERENCE), DOUBLED, each) for each in (team, nothing))
    assert shares_of(reports, 1).tolist() == shares_of(alone, 1).tolist()
    assert shares_of(reports, 1).mean() == pytest.approx(0.046, abs=0.005)
    assert not any(report["actual"] or report["audited"] for report in reports)
    assert reports[-1]["label_problem"]["reason"] == "not_random"


def test_a_sample_of_high_scores_that_claims_to_be_random_is_found_out():
    reports = run(
        Monitor(*RARE_REFERENCE), DOUBLED, lambda ids, *_: [(ids[SCORE[ids] > 0.5], 1, {"audit": True})]
    )
    assert not any(report["corrected_by"] for report in reports)
    assert reports[-1]["label_problem"]["reason"] == "sample_skewed"


@pytest.mark.parametrize("slow", [0, 1])
def test_picks_whose_labels_come_later_for_one_class_do_not_mislead(slow):
    def team(ids, truth, picked):
        return [(picked[truth[picked] != slow], 1, {}), (picked[truth[picked] == slow], 12, {})]

    reports = run(Monitor(*RARE_REFERENCE, audit=30), DOUBLED, team)
    assert shares_of(reports, 1).mean() == pytest.approx(0.046, abs=0.005)
    assert all(report["audited"]["labels"] == 30 for report in reports[:18])


def test_the_records_own_labels_give_no_actual_if_a_class_is_missing_from_them():
    scores, labels = DOUBLED[0]
    (report,) = Monitor(*RARE_REFERENCE).update(scores, labels=[None if each else 0 for each in labels])
    assert report["actual"] is None


@pytest.mark.parametrize("is_uniform", [True, False])
def test_a_teams_own_random_sample_corrects_the_estimate(is_uniform):
    traffic, rng = changed(windows(USUAL, 22)), np.random.default_rng(3)
    lost = np.concatenate([scores[:, 2] for scores, _ in traffic])

    def team(ids, *_):
        chances = np.full(1000, 0.03) if is_uniform else 0.02 + 0.06 * lost[ids]
        drawn = rng.random(1000) < chances
        return [(ids[drawn], 3, {"audit": True} if is_uniform else {"probabilities": chances[drawn]})]

    reports = run(Monitor(*REFERENCE), traffic, team)
    assert shares_of(reports[12:], 2).mean() == pytest.approx(0.3, abs=0.05)
    assert "labels" in reports[-1]["evidence"]["2"]
    assert all(report["audited"] and not report["label_problem"] for report in reports[:19])


@pytest.mark.parametrize("spelling", [float, "{}.0".format, str, "'{}".format])
def test_an_id_matches_as_a_table_writes_it(spelling):
    monitor, (scores, labels) = Monitor(*REFERENCE, window=200), draw(USUAL, 200, 1)
    monitor.update(scores, ids=list(range(1000, 1200)))
    (revised,) = monitor.add_labels([spelling(each) for each in range(1000, 1200)], labels)
    assert list(revised["actual"].values()) == USUAL


def test_labels_that_match_nothing_say_so_until_some_do():
    monitor, (scores, labels) = Monitor(*REFERENCE, window=200), draw(USUAL, 200, 1)
    monitor.update(scores, ids=np.arange(200))
    monitor.add_labels([f"order-{each}" for each in range(200)], labels)
    assert monitor.update(scores, ids=np.arange(200, 400))[0]["label_problem"]["reason"] == "unmatched"
    monitor.add_labels(np.arange(200), labels)
    assert monitor.update(scores, ids=np.arange(400, 600))[0]["label_problem"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"probabilities": [0.5, 2]}, "row 1: a label's probability must be above 0 and at most 1"),
        ({"probabilities": [0.1] * 3}, "one probability for all 2 labels"),
        ({"audit": "perhaps"}, "audit must be true or false"),
    ],
)
def test_a_bad_chance_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        Monitor(*REFERENCE).add_labels([1, 2], [0, 0], **options)
