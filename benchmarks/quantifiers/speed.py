"""Error and CPU time of each quantifier beside QuaPy's and mlquantify's, through fit and predict."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.pools import Pool, draw_shifted_window
from benchmarks.quantifiers.peers import (
    CALIBRATIONS,
    PEERS,
    PeerEMQ,
    Predict,
    borrows_calibration,
    load_peers,
)
from benchmarks.quantifiers.setup import OURS, chosen_pools, start_trial, timed, timed_in_turns, title
from benchmarks.tables import geometric_mean, print_header, print_row
from driftwatch.arrays import Floats
from driftwatch.quantifiers.options import KDEyHDOptions

WINDOWS = (250, 1000, 10_000)
SLOW = 0.1  # seconds a window. Once both peers take this long, only the faster goes on to larger windows.
DEFAULT = "emq_bcts"
PUBLISHED_POOL = "cifar10_vgg"
# A peer's EM stops on a step this small: about where it is as near the optimum as ours.
SAME_PRECISION = 1e-8


class Measure(NamedTuple):
    fit: float  # seconds
    predict: float  # seconds per window
    error: float


@dataclass(frozen=True)
class Cell:
    method: str
    pool: Pool
    window: int
    ours: Measure
    peers: dict[str, Measure]
    fastest_fit: float  # of the peers, in seconds
    converged_peer: float  # seconds per window of the faster peer, when run to our precision

    @property
    def speed_up(self) -> float:
        return min(peer.predict for peer in self.peers.values()) / self.ours.predict

    @property
    def fit_speed_up(self) -> float:
        return self.fastest_fit / self.ours.fit


def racing_peers(method: str, n_classes: int) -> Iterator[str]:
    for peer, methods in PEERS.items():
        binary_only = (peer, method) == ("quapy", "dys") and n_classes > 2
        if method in methods and not binary_only:
            yield peer


def predict_each(predict: Predict, windows: list[Pool]) -> list[Any]:
    return [predict(window.posteriors) for window in windows]


def run(predicts: list[Predict], windows: list[Pool]) -> Iterator[tuple[float, float]]:
    """For each, seconds per window and mean absolute error."""
    for estimates, seconds in timed_in_turns([partial(predict_each, each, windows) for each in predicts]):
        arrays = [list(shares.values()) if isinstance(shares, dict) else shares for shares in estimates]
        errors = np.abs(np.array(arrays) - [each.shares for each in windows])
        yield seconds / len(windows), float(errors.mean())


def race(method: str, pool: Pool) -> Iterator[Cell]:
    reference, rest, rng = start_trial(pool)
    data, n_classes = (reference.posteriors, reference.labels), len(pool.classes)
    options = {"montecarlo_trials": KDEyHDOptions.montecarlo_trials} if method == "kdey_hd" else {}
    fits = {}
    for peer in racing_peers(method, n_classes):
        predict, seconds = timed(partial(PEERS[peer][method], *data, **options))
        fits[peer] = (
            predict,
            np.inf if borrows_calibration(peer, CALIBRATIONS.get(method), n_classes) else seconds,
        )
    ours, our_fit = timed(partial(OURS[method]().fit, *data))
    fastest_fit = min(seconds for _, seconds in fits.values())
    for size in WINDOWS:
        count = 1 if method.startswith("kdey") else 8  # the peers' KDEy takes seconds
        windows = [draw_shifted_window(rest, size, rng) for _ in range(count)]
        own, *others = run([ours.predict, *(predict for predict, _ in fits.values())], windows)
        measures = {peer: Measure(fits[peer][1], *each) for peer, each in zip(fits, others, strict=True)}
        converged: list[Predict] = [
            partial(predict.converged, tol=SAME_PRECISION)
            for predict, _ in fits.values()
            if isinstance(predict, PeerEMQ) and method == DEFAULT
        ]
        exact = min((seconds for seconds, _ in run(converged, windows)), default=np.nan)
        yield Cell(method, pool, size, Measure(our_fit, *own), measures, fastest_fit, exact)
        faster = min(measures, key=lambda peer: measures[peer].predict)
        if measures[faster].predict > SLOW:
            fits = {faster: fits[faster]}


def as_ratio(figure: float) -> str:
    """With enough digits that a narrow loss cannot read as 1.0."""
    return f"{figure:.{0 if figure >= 20 else 1 if figure >= 1.5 else 2}f}"


def print_cell(cell: Cell) -> None:
    measures = [cell.ours, *(cell.peers.get(peer) for peer in PEERS)]
    print_row(
        cell.method,
        f"{cell.pool.name} ({len(cell.pool.classes)})",
        cell.window,
        " / ".join(f"{each.error:.4f}" if each else "-" for each in measures),
        " / ".join(f"{each.fit * 1e3:.2f}" if each else "-" for each in measures),
        " / ".join(f"{each.predict * 1e3:.3f}" if each else "-" for each in measures),
        as_ratio(cell.speed_up),
    )


def print_summary(cells: list[Cell]) -> None:
    """As docs/benchmarks-quantifiers.md has it."""
    columns = ["Method", "All cells", "Worst cell", "Up to 26 classes", "Up to 3 classes", "`fit`"]
    print_header("Speed-up on the faster peer", columns)
    for method in dict.fromkeys(cell.method for cell in cells):
        own = [cell for cell in cells if cell.method == method]
        every = [cell.speed_up for cell in own]
        few = [[cell.speed_up for cell in own if len(cell.pool.classes) <= most] for most in (26, 3)]
        figures = [geometric_mean(every), min(every), *(geometric_mean(each or [np.nan]) for each in few)]
        figures.append(geometric_mean(cell.fit_speed_up for cell in own))
        print_row(title(method), *map(as_ratio, figures))
    if exact := [cell.converged_peer / cell.ours.predict for cell in cells if cell.method == DEFAULT]:
        print(
            f"\nRun to our precision, the faster peer's {title(DEFAULT)} takes {geometric_mean(exact):.1f} "
            f"times as long, and {min(exact):.1f} times in the closest cell."
        )


def print_published_comparison(pool: Pool) -> None:
    """Alexandari, Kundaje and Shrikumar (2020): EM with BCTS beats soft BBSE (PACC) and plain EM."""
    errors: dict[str, list[Floats]] = {"emq_bcts": [], "pacc": [], "emq": []}
    for seed in range(10):
        reference, rest, rng = start_trial(pool, seed)
        windows = [draw_shifted_window(rest, 5000, rng, alpha=0.1) for _ in range(10)]
        for method, found in errors.items():
            quantifier = OURS[method]().fit(reference.posteriors, reference.labels)
            for window in windows:
                error = np.array(list(quantifier.predict(window.posteriors).values())) - window.shares
                found.append(np.array([np.abs(error).mean(), np.mean((error / reference.shares) ** 2)]))
    columns = ["Method", "Mean absolute error", "Mean squared error of the shift weights"]
    print_header(f"{pool.name}: Dirichlet(0.1) shifts, 10 references x 10 windows of 5,000", columns)
    for method, found in errors.items():
        print_row(method, *(f"{value:.5f}" for value in np.mean(found, axis=0)))


def main(arguments: Namespace) -> None:
    pools = chosen_pools(arguments)
    load_peers()
    columns = [
        "Method",
        "Pool (classes)",
        "Window",
        "Mean absolute error",
        "Fit, ms",
        "Predict, ms",
        "Speed-up",
    ]
    print_header("driftwatch / " + " / ".join(PEERS), columns)
    cells = []
    for method in arguments.methods:
        for pool in pools:
            for cell in race(method, pool):
                print_cell(cell)
                cells.append(cell)
    print_summary(cells)
    for pool in pools:
        if pool.name == PUBLISHED_POOL:
            print_published_comparison(pool)
