"""The methods as the daemon uses them."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from driftwatch.quantifiers import EMQ
from driftwatch.quantifiers.catalog import OPTIONS, fit_method
from tests.quantifiers.samples import EVERY, LABELS, REFERENCE, WINDOW, even, ramp, values
from tests.support.model import draw


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_daemon_and_the_library_agree_from_any_start(name, n_classes):
    reference, window = draw(even(n_classes), 500), draw(ramp(n_classes), 300, 1)[0]
    expected = values(EVERY["emq-bcts" if name == "emq" else name]().fit(*reference).predict(window))
    fitted = fit_method(name, *reference)
    # A start at a corner is a window in which the other classes were absent.
    for start in (None, expected, *np.eye(n_classes)):
        assert_allclose(fitted.estimate(np.asfortranarray(window), start), expected, atol=1e-5)


def test_a_window_calibrated_once_gives_the_same_estimate():
    fitted, window = fit_method("emq", *draw(ramp(3), 600)), draw(even(3), 300, 1)[0]
    calibrated = fitted.calibration.apply(window)
    assert_allclose(calibrated.sum(axis=0), np.ones(300))
    parts = [slice(0, 300), slice(0, 100)]  # one is solved alone, and one as a small sample
    for rows, shares in zip(parts, fitted.estimate_each(calibrated, parts, None), strict=True):
        assert_allclose(shares, fitted.estimate(window[rows]), atol=1e-6)


@pytest.mark.parametrize(("name", "share"), [("acc", 0.75), ("emq", 0.75), ("cc", 0.65), ("mlpe", 0.5)])
def test_hard_predictions(name, share):
    assert fit_method(name, REFERENCE.round(), LABELS).estimate(WINDOW.round())[1] == pytest.approx(
        share, abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "labels", "options", "message"),
    [
        ("sld", LABELS, {}, "one of emq"),
        ("emq", LABELS, {"bandwidth": 1}, "no option 'bandwidth'"),
        ("emq", 1 - LABELS, {}, "cannot calibrate"),
        ("pacc", 0 * LABELS, {"classes": ["ok", "late"]}, "no rows of class 'late'"),
    ],
)
def test_refusals(name, labels, options, message):
    with pytest.raises(ValueError, match=message):
        fit_method(name, REFERENCE, labels, **options)


def test_heavy_imports_wait_until_they_are_needed():
    script = """
import sys
from driftwatch.quantifiers.catalog import OPTIONS, fit_method
assert "numpy" not in sys.modules
import numpy as np
rows = np.eye(3) * 0.7 + 0.1
for name in OPTIONS:
    fit_method(name, rows, np.arange(3)).estimate(rows[:2])
assert not {"sklearn", "scipy.optimize"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_callers_blas_threads_are_restored():
    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        EMQ(calib_function="bcts").fit(REFERENCE, LABELS).predict(WINDOW.repeat(1000, axis=0))
        assert threadpool_info() == before
