"""The solver and the densities against their definitions, on awkward problems."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from driftwatch.quantifiers.calibration import fit_calibration
from driftwatch.quantifiers.catalog import fit_method
from driftwatch.quantifiers.densities import fit_densities
from driftwatch.quantifiers.quadratic import nonnegative_quadratic, simplex_least_squares
from driftwatch.quantifiers.small_samples import solve_small_samples
from driftwatch.quantifiers.solver import maximise_likelihood
from driftwatch.quantifiers.stopping import Stopping
from tests.quantifiers.samples import CALIBRATIONS, even
from tests.support.model import draw

pytestmark = pytest.mark.filterwarnings("error")
quick = settings(max_examples=150)
generators = st.integers(0, 10**6).map(np.random.default_rng)


@quick
@given(
    generators, st.sampled_from([2, 3, 7, 40]), st.sampled_from([1, 3, 300]), st.sampled_from([0.02, 1, 1000])
)
def test_no_class_could_raise_the_likelihood(rng, n_classes, size, concentration):
    components = rng.dirichlet(concentration * rng.uniform(0.5, 1.5, n_classes), size).T
    start = rng.dirichlet(np.ones(n_classes))
    usual, checked = (maximise_likelihood(components, start, Stopping(tol)) for tol in (1e-4, 1e-6))
    for solution in (usual, checked):
        assert solution.converged
        assert solution.shares.min() >= 0
        assert solution.shares.sum() == pytest.approx(1)
    assert (components / (checked.shares @ components)).mean(axis=1).max() < 1 + 2e-7
    assert np.log(checked.shares @ components / (usual.shares @ components)).mean() < 1e-7


@pytest.mark.parametrize("n_classes", [2, 3, 10, 60])
@pytest.mark.parametrize("apart", [1, 4])
@pytest.mark.parametrize("dimensions", [3, 60])  # in few, the classes come in groups that are alike
def test_an_unchecked_last_step_lands_within_a_millionth_or_two(n_classes, apart, dimensions):
    rng = np.random.default_rng(0)
    for _ in range(5):
        centres = apart * rng.normal(size=(n_classes, dimensions)) / np.sqrt(dimensions)
        labels = rng.choice(n_classes, 500, p=rng.dirichlet(np.ones(n_classes)))
        logs = -cdist(centres, centres[labels] + rng.normal(size=(500, dimensions)), "sqeuclidean") / 2
        components, start = np.exp(logs - logs.max(axis=0)), np.full(n_classes, 1 / n_classes)
        usual, checked = (maximise_likelihood(components, start, Stopping(tol)) for tol in (1e-4, 1e-6))
        assert_allclose(usual.shares, checked.shares, rtol=0, atol=2e-6)


@pytest.mark.parametrize(("n_classes", "separation"), [(2, 3), *product([3, 10, 30], [0.3, 3])])
def test_the_references_hessian_saves_steps_and_moves_no_answer(n_classes, separation):
    fitted = fit_method("emq", *draw(even(n_classes), 3000, separation=separation))
    rng, saved = np.random.default_rng(0), 0
    for seed in range(10):
        window, _ = draw(rng.dirichlet(np.ones(n_classes)), 1000, seed, separation)
        likelihoods = fitted.likelihoods(window)
        helped, plain = fitted.solve(likelihoods), maximise_likelihood(likelihoods, fitted.prior)
        assert_allclose(helped.shares, plain.shares, rtol=0, atol=2e-6)
        saved += plain.iterations - helped.iterations
    assert saved > 0


@pytest.mark.parametrize("separation", [0.2, 1, 4])
@pytest.mark.parametrize("size", [1, 30, 500])
def test_two_classes_land_on_the_peak_or_exactly_on_an_edge(separation, size):
    for seed in range(30):
        components = draw([0.9, 0.1], size, seed, separation, exact=False)[0].T
        first, second = components

        def slope(share, first=first, second=second):
            return ((second - first) / ((1 - share) * first + share * second)).mean()

        share = maximise_likelihood(components, np.array([0.8, 0.2])).shares[1]
        if slope(0) <= 0 or slope(1) >= 0:
            assert share == (slope(0) > 0)
        elif max((1 - share) * slope(share), -share * slope(share)) >= 1e-7:  # an unchecked last step
            assert share == pytest.approx(brentq(slope, 0, 1), abs=2e-6)


@pytest.mark.parametrize("sure", [0, 1, 30])
def test_points_that_favour_neither_of_two_classes_move_nothing(sure):
    components = np.array([[0.5, 0.5]] * 50 + [[1.0, 0.0]] * sure + [[0.0, 1.0]] * 3 * sure).T
    shares = maximise_likelihood(components, np.array([0.9, 0.1])).shares
    assert_allclose(shares, [0.25, 0.75] if sure else [0.9, 0.1], rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", CALIBRATIONS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("sharpness", [0.05, 1, 30])
def test_quick_odds_match_the_calibration_and_do_not_depend_on_their_neighbours(kind, n_classes, sharpness):
    calibration = fit_calibration(kind, *draw(even(n_classes), 500, sharpness=sharpness))
    window = np.vstack([np.eye(n_classes), draw(even(n_classes), 60_000, 1, sharpness=sharpness)[0]])
    odds = calibration.odds(window)
    assert np.abs(odds / odds.sum(axis=0) - calibration.apply(window)).max() < 1e-5
    assert (calibration.odds(np.asfortranarray(window[1:100])) == odds[:, 1:100]).all()


@quick
@given(generators, st.sampled_from([2, 3, 7, 16]), st.sampled_from([0.002, 0.02, 1, 1000]))
def test_small_samples_are_solved_together_as_exactly_as_alone(rng, n_classes, concentration):
    alphas = concentration * rng.uniform(0.5, 1.5, n_classes)
    samples = [rng.dirichlet(alphas, size).T for size in (1, 3, 17, 100, 120, 256)]
    start = rng.dirichlet(np.ones(n_classes))
    solved = solve_small_samples(samples, start)
    assert concentration != 1 or len(solved) >= 4
    for at, shares in solved.items():
        assert shares.min() >= 0
        assert shares.sum() == pytest.approx(1)
        assert (samples[at] / (shares @ samples[at])).mean(axis=1).max() < 1 + 1e-6
        assert shares.tolist() == solve_small_samples([samples[at]], start)[0].tolist()


@quick
@given(generators, st.integers(1, 12), st.integers(1, 20), st.booleans())
def test_the_quadratic_solution_is_optimal_whatever_the_guess(rng, size, rank, guess):
    design = rng.normal(size=(rank, size))
    hessian, linear = design.T @ design, design.T @ rng.normal(size=rank)
    weights, converged = nonnegative_quadratic(hessian, linear, rng.random(size) < 0.5 if guess else None)
    gradient = hessian @ weights - linear
    assert converged
    assert weights.min() >= 0
    assert gradient.min() > -1e-5
    assert_allclose(gradient[weights > 0], 0, atol=1e-5)


@quick
@given(generators, st.integers(1, 8), st.integers(1, 12))
def test_no_move_along_the_simplex_lowers_the_residual(rng, size, rows):
    matrix, target = rng.normal(size=(rows, size)), rng.normal(size=rows)
    weights = simplex_least_squares(matrix, target).weights
    gradient = matrix.T @ (matrix @ weights - target)
    assert weights.sum() == pytest.approx(1)
    assert weights @ gradient == pytest.approx(gradient.min(), abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("bandwidth", [0.005, 0.03, 0.04, 0.1, 3.0])
def test_densities_match_the_plain_sum_even_in_the_tails(n_classes, bandwidth):
    centres, labels = draw(even(n_classes), 1200, separation=5)
    points = np.vstack([np.random.default_rng(0).dirichlet(np.ones(n_classes), 600), np.eye(n_classes)])
    exponents = -cdist(centres, points, "sqeuclidean") / (2 * bandwidth**2)
    exact = np.array([logsumexp(exponents[labels == k], axis=0) for k in range(n_classes)]) - np.log(
        1200 / n_classes
    )
    values, log_scale = fit_densities(centres, labels, bandwidth).at(points)
    assert_allclose(values, np.exp(exact - log_scale), atol=3e-4)
