import numpy as np
import pytest

from driftwatch import Monitor
from tests.support.drift import dated, traffic, watch
from tests.support.model import STORM, USUAL, draw

REFERENCE = draw(USUAL, 5000)


def scores(seed=1, size=1000, shares=USUAL, **model):
    return draw(shares, size, seed, **model)[0]


def flags(reports):
    return [report["misfit"] for report in reports]


@pytest.mark.parametrize(
    ("cause", "window"),
    [
        (None, scores(shares=STORM)),
        ("constant", [[0.97, 0.02, 0.01]] * 1000),
        ("more_confident", scores(sharpness=2)),
        ("less_confident", scores(sharpness=0.5)),
        ("new_cluster", np.concatenate([scores(size=700), [[0.3, 0.3, 0.4]] * 300])),
    ],
)
def test_it_says_what_it_saw(cause, window):
    (report,) = Monitor(*REFERENCE).update(window)
    assert (report["misfit"], report["misfit_cause"]) == (cause is not None, cause)


def test_it_comes_on_at_once_and_clears_slowly_and_more_so_if_it_keeps_returning():
    monitor, lengths = Monitor(*REFERENCE), []
    for seed in (1, 2):
        assert flags(monitor.update(scores(seed, sharpness=0.5))) == [True]
        lengths.append(flags(monitor.update(scores(seed + 2, 8000))).index(False))
    assert lengths[0] == 2 < lengths[1]


def test_a_change_that_is_certain_but_small_is_no_misfit():
    assert flags(Monitor(*REFERENCE, window=20_000).update(scores(size=20_000, sharpness=0.8))) == [False]


def test_small_windows_are_not_flagged_by_chance():
    assert not any(flags(Monitor(*REFERENCE, window=30).update(scores(size=3000))))


def test_a_flawless_model_is_no_misfit():
    monitor = Monitor(*draw([0.7, 0.3], 5000, separation=6))
    assert not any(flags(monitor.update(scores(size=5000, shares=[0.7, 0.3], separation=6))))


def test_what_a_dated_reference_shows_to_be_ordinary_is_no_misfit():
    spread = [0.8, 3.5]
    reference = traffic(0, 12, spread=spread)
    assert all(flags(watch(Monitor(*reference), 1, 4, spread=spread)))
    assert not any(flags(watch(dated(reference), 1, 4, spread=spread)))


def test_a_stuck_model_is_flagged_even_if_the_reference_has_spells_that_are_nearly_so():
    reference = traffic(0, 20)
    reference[0][:3000] = np.resize([0.37, 0.3701], 3000)
    assert [report["misfit_cause"] for report in dated(reference).update([0.37] * 1000)] == ["constant"]


def test_a_small_references_own_error_is_no_misfit():
    monitor = Monitor(*draw([0.97, 0.03], 300, separation=1))
    assert flags(monitor.update(scores(9, shares=[0.1, 0.9], separation=1))) == [False]


def test_a_few_odd_records_are_too_few_to_flag():
    monitor = Monitor(*REFERENCE, window=25)
    assert not any(flags(monitor.update([[0.34, 0.33, 0.33]] * 100)))


@pytest.mark.parametrize("windows", [3, 30, 100])
@pytest.mark.parametrize(("usual", "separation"), [([0.98, 0.02], 2.0), (USUAL, 0.8)])
def test_once_a_bad_deploy_is_undone_the_shares_are_read_as_before_it(usual, separation, windows):
    def window(seed, count, shares=usual, sharpness=1.0):
        return draw(shares, 1000 * count, seed, separation, sharpness, exact=False)[0]

    monitor = Monitor(*draw(usual, 5000, 0, separation))
    monitor.update(window(1, 20))
    assert all(flags(monitor.update(window(2, windows, sharpness=0.3))))
    risen = np.array(usual) * np.append(np.ones(len(usual) - 1), 3)
    calm, incident = monitor.update(window(3, 8)), monitor.update(window(4, 4, risen / risen.sum()))
    assert not any(report["shifted"] for report in calm[1:])
    assert incident[-1]["shifted"]
    for reports, shares in ((calm, usual), (incident, risen / risen.sum())):
        mean = np.mean([list(report["prevalence"].values())[-1] for report in reports])
        assert mean == pytest.approx(shares[-1], rel=0.25)
