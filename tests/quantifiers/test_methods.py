"""What is particular to each method."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from driftwatch.quantifiers import (
    ACC,
    CC,
    CDE,
    EMQ,
    PACC,
    PCC,
    ConvergenceWarning,
    DyS,
    KDEyCS,
    KDEyHD,
    KDEyML,
)
from tests.quantifiers.samples import (
    CALIBRATIONS,
    CORRECTING,
    LABELS,
    REFERENCE,
    WINDOW,
    binary,
    even,
    ramp,
    values,
)
from tests.support.model import draw

pytestmark = pytest.mark.filterwarnings("error")
KDEY = [KDEyML, KDEyHD, KDEyCS]
WEAK_WINDOW = binary([0.55] * 53 + [0.45] * 47)


@pytest.mark.parametrize("name", CORRECTING)
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_finds_shifted_shares(name, n_classes):
    quantifier = CORRECTING[name]().fit(*draw(even(n_classes), 3000))
    assert_allclose(
        values(quantifier.predict(draw(ramp(n_classes), 3000, 1)[0])), ramp(n_classes), atol=0.035
    )


@pytest.mark.parametrize("name", CORRECTING)
def test_a_window_beyond_any_mixture_is_all_one_class(name):
    assert CORRECTING[name]().fit(REFERENCE, LABELS).predict(binary([0.8] * 20))[1] == pytest.approx(1)


@pytest.mark.parametrize("method", [EMQ, KDEyML, PACC, DyS])
def test_two_classes_that_score_alike_are_named(method):
    rows = [[0.8, 0.1, 0.1], [0.1, 0.5, 0.4], [0.1, 0.5, 0.4]] * 3
    with pytest.raises(ValueError, match="'b' and 'c' apart"):
        method().fit(rows, list("abc") * 3)


@pytest.mark.parametrize(
    "quantifier",
    [
        EMQ(tol=0),
        EMQ(max_iter=0),
        EMQ(calib_function="platt"),
        EMQ(solver="x"),
        EMQ(on_calib_error="x"),
        CDE(init_cfp=-1),
        CDE(strategy="ovo"),
        CDE(n_jobs=0),
        KDEyML(bandwidth=np.nan),
        KDEyCS(bandwidth="wide"),
        KDEyHD(montecarlo_trials=0),
        DyS(bins=(1,)),
    ],
    ids=repr,
)
def test_options_out_of_range_are_refused(quantifier):
    with pytest.raises(ValueError, match="must be"):
        quantifier.fit(REFERENCE, LABELS)


@pytest.mark.parametrize("options", [{}, {"tol": 0.1}, {"solver": "em", "max_iter": 10_000}])
def test_emq_does_not_take_slow_progress_for_convergence(options):
    assert EMQ(**options).fit(REFERENCE, LABELS).predict(WEAK_WINDOW)[1] == pytest.approx(0.8, abs=1e-4)


def test_emq_warns_when_it_runs_out_of_steps():
    with pytest.warns(ConvergenceWarning, match="100 iterations"):
        details = EMQ(solver="em").fit(REFERENCE, LABELS).predict_details(WEAK_WINDOW)
    assert not details.converged
    assert len(details.path) == 101


def test_em_takes_the_textbook_steps_to_newtons_answer():
    (reference, labels), (window, _) = draw([0.5, 0.3, 0.2], 500), draw(ramp(3), 300, 1)
    details = EMQ(solver="em", max_iter=1000).fit(reference, labels).predict_details(window)
    assert_allclose(details.path[0], [0.5, 0.3, 0.2])
    for before, after in zip(details.path, details.path[1:], strict=False):
        corrected = window * before / details.path[0]
        assert_allclose((corrected / corrected.sum(axis=1, keepdims=True)).mean(axis=0), after)
    newton = EMQ().fit(reference, labels)
    assert newton.predict(window) == pytest.approx(details.prevalence, abs=1e-6)
    assert_allclose(newton.predict_proba(window), details.posteriors, atol=1e-5)
    assert_allclose(details.posteriors.mean(axis=0), details.path[-1], atol=1e-6)


@pytest.mark.parametrize("criteria", ["mae", "max", lambda old, new: np.abs(old - new).sum()])
def test_a_tighter_tolerance_takes_more_steps(criteria):
    quantifier = EMQ(solver="em", max_iter=1000, criteria=criteria)
    loose = quantifier.fit(REFERENCE, LABELS).predict_details(WINDOW)
    tight = quantifier.set_params(tol=1e-13).fit(REFERENCE, LABELS).predict_details(WINDOW)
    assert len(tight.path) > len(loose.path)
    assert tight.prevalence[1] == pytest.approx(0.75, abs=1e-11)


@pytest.mark.parametrize("kind", CALIBRATIONS)
@pytest.mark.parametrize("sharpness", [0.001, 0.2, 8])
def test_calibration_undoes_timid_and_overconfident_scores(kind, sharpness):
    quantifier = EMQ(calib_function=kind).fit(*draw(even(2), 4000, sharpness=sharpness))
    window, _ = draw([0.97, 0.03], 4000, 1, sharpness=sharpness)
    assert quantifier.predict(window)[1] == pytest.approx(0.03, abs=0.01)


@pytest.mark.parametrize("kind", CALIBRATIONS)
@pytest.mark.parametrize("low", [0.0, 0.05, 0.49])
def test_a_perfectly_separated_reference_calibrates(kind, low):
    quantifier = EMQ(calib_function=kind, on_calib_error="raise").fit(
        binary([low] * 5 + [1 - low] * 5), LABELS
    )
    assert quantifier.predict(binary([low] * 3 + [1 - low] * 7))[1] == pytest.approx(0.7, abs=1e-4)


def test_a_failed_calibration_raises_or_falls_back():
    with pytest.raises(ValueError, match="columns match the labels"):
        EMQ(calib_function="bcts", on_calib_error="raise").fit(REFERENCE, 1 - LABELS)
    with pytest.warns(UserWarning, match="falls back to uncalibrated"):
        quantifier = EMQ(calib_function="bcts").fit(REFERENCE, 1 - LABELS)
    assert quantifier.predict(WINDOW) == EMQ().fit(REFERENCE, LABELS).predict(WINDOW)


@pytest.mark.parametrize("method", KDEY)
@pytest.mark.parametrize("bandwidth", [0.04, 0.02, 0.001])
def test_narrow_kernels_do_not_underflow(method, bandwidth):
    quantifier = method(bandwidth=bandwidth).fit(binary([0.05] * 5 + [0.95] * 5), LABELS)
    assert quantifier.predict(binary([0.7]))[1] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("method", KDEY)
def test_auto_bandwidth_narrows_where_the_detail_is_fine(method):
    def stripes(labels, seed):  # the classes alternate along the score, 0.05 apart
        rng = np.random.default_rng(seed)
        return binary(
            0.1 * rng.integers(1, 9, len(labels)) + 0.05 * labels + rng.normal(0, 0.005, len(labels))
        )

    labels = np.repeat([0, 1], 150)
    quantifier = method(bandwidth="auto").fit(stripes(labels, 0), labels)
    assert quantifier.bandwidth_ < 0.05
    assert quantifier.predict(stripes(np.repeat([0, 1], [800, 200]), 1))[1] == pytest.approx(0.2, abs=0.07)


def test_the_seed_decides_the_draws():
    reference, window = draw(even(3), 300), draw(ramp(3), 100, 1)[0]
    first, again, other = (KDEyHD(random_state=seed).fit(*reference).predict(window) for seed in (1, 1, 2))
    assert first == again != other
    from_generator = KDEyHD(random_state=np.random.RandomState(0)).fit(*reference).predict(window)
    assert from_generator == pytest.approx(first, abs=0.03)


@pytest.mark.parametrize("method", KDEY)
@pytest.mark.parametrize("n_classes", [3, 4])
def test_kdey_never_holds_the_whole_kernel_matrix(method, n_classes):
    reference, window = draw(even(n_classes), 10_000), draw(ramp(n_classes), 10_000, 1)[0]
    tracemalloc.start()
    try:
        method().fit(*reference).predict(window)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_acc_inverts_the_confusion_matrix():
    rows = np.eye(3) * 0.7 + 0.1
    predicted = np.concatenate([np.repeat(np.roll([0, 1, 2], -label), [8, 1, 1]) for label in range(3)])
    quantifier = ACC().fit(rows[predicted], np.repeat([0, 1, 2], 10))
    assert_allclose(values(quantifier.predict(rows.repeat([38, 31, 31], axis=0))), [0.4, 0.3, 0.3])


def test_acc_refuses_a_model_that_always_names_one_class():
    with pytest.raises(ValueError, match="top class does not tell"):
        ACC().fit(binary([0.1] * 5 + [0.4] * 5), LABELS)


def test_dys_ignores_histograms_too_coarse_to_tell_the_classes_apart():
    reference, window = binary([0.01] * 5 + [0.06] * 5), binary([0.01] * 7 + [0.06] * 3)
    assert DyS().fit(reference, LABELS).predict(window)[1] == pytest.approx(0.3)
    with pytest.raises(ValueError, match="more bins"):
        DyS(bins=[2, 4]).fit(reference, LABELS)


def test_cde_options():
    assert CDE(init_cfp=9).fit(REFERENCE, LABELS).predict(WINDOW)[1] == 0
    reference, window = draw(even(4), 200), draw(ramp(4), 200, 1)[0]
    assert CDE(n_jobs=2).fit(*reference).predict(window) == CDE().fit(*reference).predict(window)
    with pytest.warns(ConvergenceWarning):
        CDE(max_iter=1).fit(REFERENCE, LABELS).predict(WINDOW)


@pytest.mark.parametrize("rows", [40, 12_001])
@pytest.mark.parametrize("n_classes", [2, 5, 20])
def test_counts_and_means_of_an_array_are_exact_at_ties_and_name_a_bad_row(rows, n_classes):
    rng = np.random.default_rng(0)
    window = rng.multinomial(4, np.full(n_classes, 1 / n_classes), rows) / 4
    window[::2] += rng.uniform(0, 1e-12, window[::2].shape)  # which only double precision tells apart
    counts = np.bincount(window.argmax(axis=1), minlength=n_classes)
    broken = window.copy()
    broken[7, -1] = np.nan
    for method, expected in ((CC, counts / rows), (PCC, window.mean(axis=0))):
        quantifier = method().fit(np.eye(n_classes), range(n_classes))
        for array in (window, np.asfortranarray(window), window.astype(">f8")):
            assert list(quantifier.predict(array).values()) == pytest.approx(expected, abs=1e-9)
        with pytest.raises(ValueError, match="row 7"):
            quantifier.predict(broken)
