"""The same answers as QuaPy and mlquantify."""

from functools import partial

import pytest
from numpy.testing import assert_allclose

from benchmarks.quantifiers.peers import CALIBRATIONS, PEERS
from benchmarks.quantifiers.setup import OURS
from tests.quantifiers.samples import ramp, values
from tests.support.model import draw

ORACLES = [
    ("emq", "quapy", 1e-5),
    ("emq", "mlquantify", 1e-5),
    *((name, "quapy", 5e-4) for name, kind in CALIBRATIONS.items() if kind),
    ("kdey_ml", "mlquantify", 1e-4),
    ("kdey_cs", "mlquantify", 1e-4),
    ("dys", "mlquantify", 1e-5),
    ("cde", "mlquantify", 1e-12),
    ("mlpe", "mlquantify", 1e-12),
    *(
        (name, peer, tolerance)
        for peer in PEERS
        for name, tolerance in [
            ("kdey_hd", 1e-2),
            ("acc", 2e-3),
            ("pacc", 2e-3),
            ("cc", 1e-12),
            ("pcc", 1e-12),
        ]
    ),
]


@pytest.mark.parametrize(("method", "peer", "tolerance"), ORACLES)
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_agrees_with_the_peer(method, peer, tolerance, n_classes):
    reference = draw(ramp(n_classes)[::-1], 900, sharpness=1.5)
    ours = {"montecarlo_trials": 10_000} if method == "kdey_hd" else {}  # the peers' default
    predict, quantifier = PEERS[peer][method](*reference), OURS[method](**ours).fit(*reference)
    if method in CALIBRATIONS:
        predict = partial(predict.converged, tol=1e-12)
    for shares in (ramp(n_classes), [0, *ramp(n_classes - 1)]):
        window, _ = draw(shares, 400, seed=1, sharpness=1.5)
        assert_allclose(values(quantifier.predict(window)), predict(window), atol=tolerance, rtol=0)
