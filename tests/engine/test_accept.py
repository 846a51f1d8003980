"""A new normal, for a model or one segment."""

import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.fraud import CLASSES, DAY, draw, named, scores_of

COUNTRIES = ["br", "de", "fr", "us"]
USUAL = dict.fromkeys(COUNTRIES, 0.01)
BRAZIL = USUAL | {"br": 0.1}


def new_monitor(seed=0, own_baselines=True):
    scores, labels = draw(0.01, 40_000, np.random.default_rng(seed))
    segments = COUNTRIES * 10_000 if own_baselines else None
    return Monitor(scores, named(labels), classes=CLASSES, segments=segments, window=2000)


def feed(monitor, rng, shares, windows, mix=None):
    """That many windows of each segment, if they are of one size."""
    which = rng.choice(4, 8000 * windows, p=mix)
    scores, _ = draw(np.array([shares[name] for name in COUNTRIES])[which], len(which), rng)
    return monitor.update(scores, segments=np.array(COUNTRIES)[which])


def latest(reports):
    return {report["segment"]: report for report in reports}


def alerting(reports):
    return {report["segment"] for report in reports if report["shifted"]}


@pytest.fixture(params=[True, False], ids=["own baselines", "the whole's baseline"])
def risen(request):
    monitor, rng = new_monitor(own_baselines=request.param), np.random.default_rng(1)
    assert not alerting(feed(monitor, rng, USUAL, 6))
    assert alerting(latest(feed(monitor, rng, BRAZIL, 5)).values()) == {"", "br"}
    return monitor, rng


def test_accepting_a_segment_moves_the_whole_by_its_part_and_no_other(risen):
    monitor, rng = risen
    own, whole = monitor.accept("br")
    assert (own["segment"], whole["segment"]) == ("br", "")
    assert own["expected"]["fraud"] == pytest.approx(0.1, abs=0.01)
    reports = feed(monitor, rng, BRAZIL, 20)
    assert not alerting(reports)
    last = latest(reports)
    assert last[""]["expected"]["fraud"] == pytest.approx(0.0325, abs=0.004)
    assert last[""]["baseline"]["fraud"] == pytest.approx(0.01, abs=0.001)
    assert last["de"]["expected"] == last["de"]["baseline"]
    assert [name for name, report in last.items() if report["accepted"]] == ["br"]
    # The country wakes up and is most of the traffic; then it sleeps.
    assert not alerting(feed(monitor, rng, BRAZIL, 5, [0.7, 0.1, 0.1, 0.1]))
    assert not alerting(feed(monitor, rng, BRAZIL, 5, [0, 0.3, 0.3, 0.4]))
    assert alerting(feed(monitor, rng, BRAZIL | {"de": 0.08}, 3)) == {"", "de"}


def test_accepting_the_model_takes_in_the_segments_that_moved(risen):
    monitor, rng = risen
    assert {"", "br"} <= {change["segment"] for change in monitor.accept()}
    assert not alerting(feed(monitor, rng, BRAZIL, 20))
    assert alerting(feed(monitor, rng, USUAL, 3)) == {"", "br"}


@pytest.mark.parametrize("segment", ["br", ""])
def test_it_survives_a_restart_and_can_be_undone(segment):
    monitor, rng = new_monitor(), np.random.default_rng(1)
    feed(monitor, rng, BRAZIL, 5)
    monitor.accept(segment)
    state, monitor = monitor.save(), new_monitor()
    monitor.restore(state)
    assert not alerting(feed(monitor, rng, BRAZIL, 3))
    assert monitor.accept(segment, undo=True)
    assert monitor.accept(segment, undo=True) == []
    reports = feed(monitor, rng, BRAZIL, 2)
    assert alerting(reports) == {"", "br"}
    assert all(each["expected"] == each["baseline"] and not each["accepted"] for each in reports)


def test_a_new_reference_is_a_new_normal():
    monitor, rng = new_monitor(), np.random.default_rng(1)
    feed(monitor, rng, BRAZIL, 3)
    monitor.accept("br")
    renewed = new_monitor(seed=5)
    renewed.restore(monitor.save())
    assert all(each["expected"] == each["baseline"] for each in feed(renewed, rng, USUAL, 2))


def test_the_same_reference_split_into_segments_keeps_the_accepted_level():
    monitor, rng = new_monitor(own_baselines=False), np.random.default_rng(1)
    everywhere = dict.fromkeys(USUAL, 0.1)
    feed(monitor, rng, everywhere, 3)
    monitor.accept()
    split = new_monitor()
    split.restore(monitor.save())
    wholes = [each for each in feed(split, rng, everywhere, 5) if not each["segment"]]
    assert not alerting(wholes)
    assert wholes[-1]["expected"]["fraud"] == pytest.approx(0.1, abs=0.01)


def test_the_wholes_alert_goes_on_while_another_segment_carries_it():
    monitor, rng, both = new_monitor(), np.random.default_rng(1), BRAZIL | {"us": 0.1}
    feed(monitor, rng, USUAL, 3)
    since = latest(feed(monitor, rng, both, 3))[""]["since"]
    monitor.accept("br")
    reports = feed(monitor, rng, both, 2)
    assert alerting(reports) == {"", "us"}
    assert all(each["since"] == since for each in reports if not each["segment"])
    monitor.accept("us")
    assert not alerting(feed(monitor, rng, both, 5))


def test_it_needs_a_window_and_a_segment_that_exists():
    monitor = new_monitor()
    with pytest.raises(ValueError, match="no window"):
        monitor.accept()
    feed(monitor, np.random.default_rng(1), USUAL, 1)
    with pytest.raises(ValueError, match="no segment 'BR'"):
        monitor.accept("BR")


@pytest.mark.parametrize(("quiet", "first_window"), [(0, True), (3, False)])
def test_a_shift_says_since_when(quiet, first_window):
    monitor, rng = new_monitor(), np.random.default_rng(1)
    reports = feed(monitor, rng, USUAL, quiet) + feed(monitor, rng, dict.fromkeys(COUNTRIES, 0.04), 20)
    assert latest(reports)[""]["since"] == {"window": 4 * quiet, "start": None, "first_window": first_window}


def test_a_segment_that_comes_later_has_the_models_accepted_level():
    monitor, rng, risen = (
        new_monitor(own_baselines=False),
        np.random.default_rng(1),
        dict.fromkeys(COUNTRIES, 0.05),
    )
    feed(monitor, rng, risen, 2, [0.4, 0.3, 0.3, 0])
    monitor.accept()
    reports = feed(monitor, rng, risen, 3)
    assert not alerting(reports)
    assert latest(reports)["us"]["expected"]["fraud"] == pytest.approx(0.05, abs=0.005)


def test_undoing_the_models_leaves_a_segments_own_acceptance():
    monitor, rng, both = new_monitor(), np.random.default_rng(1), BRAZIL | {"us": 0.1}
    feed(monitor, rng, BRAZIL, 3)
    monitor.accept()
    feed(monitor, rng, both, 3)
    monitor.accept("us")
    monitor.accept(undo=True)
    last = latest(feed(monitor, rng, both, 2))
    assert alerting(last.values()) == {"", "br"}
    assert last[""]["expected"]["fraud"] == pytest.approx(0.0325, abs=0.004)


def test_the_level_is_the_latest_of_a_shift_that_grew():
    monitor, rng = new_monitor(), np.random.default_rng(1)
    for share in (0.05, 0.2):
        feed(monitor, rng, USUAL | {"br": share}, 5)
    assert monitor.accept("br")[0]["expected"]["fraud"] == pytest.approx(0.2, abs=0.03)


def test_a_level_from_one_small_window_is_not_taken_for_exact():
    scores, labels = draw(0.01, 40_000, np.random.default_rng(0))
    monitor, rng = Monitor(scores, named(labels), classes=CLASSES, window=200), np.random.default_rng(1)
    unlucky = (np.arange(200) < 10).astype(int)  # 5%, where the truth is 10%
    monitor.update(scores_of(unlucky, rng))
    monitor.accept()
    assert not alerting(monitor.update(draw(0.1, 200 * 60, rng)[0]))


def test_an_idle_segment_comes_back_with_its_accepted_level():
    monitor, rng = new_monitor(), np.random.default_rng(1)
    feed(monitor, rng, BRAZIL, 3)
    monitor.accept("br")
    monitor.flush()
    monitor._engine.advance(2 * DAY, now=0.0)  # only the daemon lets time pass
    reports = feed(monitor, rng, BRAZIL, 3)
    assert next(each["window"] for each in reports if each["segment"] == "br") == 0
    assert not alerting(reports)


@pytest.mark.parametrize("segment", ["", "br"])
@pytest.mark.parametrize("assume", ["any", "label-shift"])
def test_a_level_that_only_labels_show_is_counted_once_and_then_watched(assume, segment):
    rng, ids = np.random.default_rng(1), iter(np.arange(200_000).reshape(-1, 2000))
    scores, labels = draw(0.05, 20_000, rng)
    monitor = Monitor(scores, named(labels), classes=CLASSES, window=2000, assume=assume)

    def live(windows, share, unseen):
        reports = []
        for _, own in zip(range(windows), ids, strict=False):
            scores, labels = draw(share, 2000, rng)
            reports += monitor.update(scores, ids=own, segments=["br"] * 2000)
            monitor.add_labels(own, named(labels | (rng.random(2000) < unseen)))
        return reports

    live(5, 0.05, 0)
    assert "labels" in live(5, 0.05, 0.2)[-1]["evidence"]["fraud"]
    assert monitor.accept(segment)[-1]["expected"]["fraud"] == pytest.approx(0.24, abs=0.02)
    monitor.restore(state := monitor.save())
    reports = live(10, 0.05, 0.2)
    assert [report["prevalence"]["fraud"] for report in reports] == pytest.approx([0.24] * 20, abs=0.05)
    assert not alerting(reports)
    assert alerting(live(1, 0.15, 0.2)) == {"", "br"}
    monitor.restore(state)
    assert alerting(live(3, 0.05, 0)) == {"", "br"}


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_a_class_that_is_gone_can_be_accepted_however_far_below_nothing_it_reads(share):
    alerts = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        scores, labels = draw(0.05, 2000, rng, "weak")
        monitor = Monitor(scores, named(labels), classes=CLASSES, window=5000)
        assert monitor.update(draw(share, 50_000, rng, "weak")[0])[-1]["shifted"]
        monitor.accept()
        reports = monitor.update(draw(share, 100_000, rng, "weak")[0])
        alerts += [bool(report["shifted"]) for report in reports]
        assert reports[-1]["prevalence"]["fraud"] == pytest.approx(share, abs=0.1)
    assert not any(alerts)
