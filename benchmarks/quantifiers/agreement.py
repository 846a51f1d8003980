"""How far each method's estimate is from a peer's on the real pools."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.pools import Pool, draw_shifted_window
from benchmarks.quantifiers.peers import CALIBRATIONS, PEERS, PeerEMQ, load_peers
from benchmarks.quantifiers.setup import OURS, chosen_pools, start_trial
from benchmarks.tables import print_header, print_row

ORACLES = dict.fromkeys(CALIBRATIONS, "quapy") | dict.fromkeys(
    ["kdey_ml", "kdey_hd", "kdey_cs", "pacc", "acc", "dys", "cde"], "mlquantify"
)


def largest_difference(method: str, pool: Pool) -> float:
    if CALIBRATIONS.get(method):  # QuaPy cannot calibrate an exact zero, so neither side is given one
        pool = replace(pool, posteriors=pool.posteriors.clip(1e-8))
    reference, rest, rng = start_trial(pool)
    ours = {"montecarlo_trials": 10_000} if method == "kdey_hd" else {}  # the peers' default
    predict = PEERS[ORACLES[method]][method](reference.posteriors, reference.labels)
    if isinstance(predict, PeerEMQ):
        predict = partial(predict.converged, tol=1e-12)
    quantifier = OURS[method](**ours).fit(reference.posteriors, reference.labels)
    differences = [0.0]
    for _ in range(3):
        window = draw_shifted_window(rest, 500, rng).posteriors
        expected = predict(window)
        if expected.any():  # one-vs-rest CDE can find every class absent, which is no answer
            differences.append(np.abs(list(quantifier.predict(window).values()) - expected).max())
    return max(differences)


def main(arguments: Namespace) -> None:
    pools = chosen_pools(arguments)
    load_peers()
    columns = ["Method", "Peer", *(pool.name for pool in pools)]
    print_header("Largest difference in any share, over 3 windows of 500", columns)
    for method, peer in ORACLES.items():
        print_row(method, peer, *(f"{largest_difference(method, pool):.0e}" for pool in pools))
