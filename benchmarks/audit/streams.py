"""What an audit is worth on real streams in their own order, beside the mean score and ppi-python."""

import pickle
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.audit.loop import (
    DELAY,
    LABELS,
    Study,
    audited,
    error,
    held,
    label_nothing,
    labels_needed,
    print_target,
    run_stream,
)
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.real_streams import RealStream
from driftwatch.arrays import Floats, Ints


class Measured(NamedTuple):
    mean_score: float
    unlabelled: float
    current: float
    current_held: float
    audited: float
    audited_held: float


class Peer(NamedTuple):
    """Each is by the size of the sample."""

    sizes: Floats
    tuned: Floats
    untuned: Floats
    plain_sample: Floats
    held: Floats


def measure(trials: list[RealStream], labels: int = LABELS) -> Measured:
    reports = [report for stream in trials for report in run_stream(stream, audit=labels)]
    alone = [report for stream in trials for report in run_stream(stream, label_nothing, audit=0)]
    revised = audited(reports)
    return Measured(
        error(reports, "mean_score"),
        error(alone),
        error(reports),
        held(reports),
        error(revised),
        held(revised),
    )


def real_streams(study: Study) -> None:
    streams = list(study.streams())
    results = {trials[0].name: measure(trials) for trials in streams}
    _current_window(results)
    if study.ppi_python:
        _audited_window(results, _ask_ppi(study.ppi_python, streams))
    else:
        print("\nNo --ppi-python, so the audited window is not compared with it.")
    for name, key in (("current", "current_held"), ("audited", "audited_held")):
        shares = [getattr(each, key) for each in results.values()]
        print_target(
            f"The {name} window's interval holds 93% of the time, and 85% on every stream",
            f"{np.mean(shares):.1%}, and {min(shares):.1%}",
            np.mean(shares) >= 0.93 and min(shares) >= 0.85,
        )


def _current_window(results: dict[str, Measured]) -> None:
    print_header(
        f"The current window, with {LABELS} labels a window, {DELAY} windows late",
        ["stream", "mean score's error", "no labels, over that", "with the audit, over that", "held"],
    )
    rows = [(each.unlabelled / each.mean_score, each.current / each.mean_score) for each in results.values()]
    for (name, each), row in zip(results.items(), rows, strict=True):
        print_row(name, each.mean_score, *row, each.current_held)
    without, ratio = map(geometric_mean, zip(*rows, strict=True))
    print_row("mean", "", without, ratio, float(np.mean([each.current_held for each in results.values()])))
    print()
    print_target("Its error is at most 0.9 of the mean score's", f"{ratio:.2f}", ratio <= 0.9)


def _audited_window(results: dict[str, Measured], peers: list[Peer]) -> None:
    print_header(
        f"The audited window, beside ppi-python on {LABELS} uniform labels of it",
        [
            *("stream", "error", "held", "tuned PPI's, over that", "untuned PPI's", "tuned PPI held"),
            *("labels that tuned PPI needs", "that a plain sample needs"),
        ],
    )
    rows = []
    for (name, each), peer in zip(results.items(), peers, strict=True):
        needed = [
            labels_needed(peer.sizes, errors, each.audited) for errors in (peer.tuned, peer.plain_sample)
        ]
        rows.append([peer.tuned[0] / each.audited, peer.untuned[0] / each.audited, *needed])
        print_row(name, each.audited, each.audited_held, *rows[-1][:2], peer.held[0], *map(round, needed))
    gain, untuned, *needed = map(geometric_mean, zip(*rows, strict=True))
    ours, theirs = np.mean(
        [(each.audited_held, peer.held[0]) for each, peer in zip(results.values(), peers, strict=True)],
        axis=0,
    )
    print_row("mean", "", ours, gain, untuned, theirs, *map(round, needed))
    print()
    least = geometric_mean(min(row[:2]) for row in rows)
    print_target(
        "It is 1.5 times as exact as the better of tuned and untuned PPI", f"{least:.2f}", least >= 1.5
    )


def _ask_ppi(python: Path, streams: list[list[RealStream]]) -> list[Peer]:
    jobs, script = list(map(_ppi_jobs, streams)), Path(__file__).with_name("ppi_peer.py")
    done = subprocess.run([python, script], input=pickle.dumps(jobs), stdout=subprocess.PIPE, check=True)
    return [
        Peer(np.array([size for *_, size in own]), *np.array(results).T)
        for own, results in zip(jobs, pickle.loads(done.stdout), strict=True)
    ]


def _ppi_jobs(trials: list[RealStream]) -> list[tuple[Floats, Ints, int]]:
    """On the windows that were audited. Larger samples, up to most of a window, are of the first trial."""
    window, classes = trials[0].window, len(trials[0].traffic.classes)
    scores = [each.traffic.posteriors.reshape(-1, window, classes)[:-DELAY] for each in trials]
    labels = [each.traffic.labels.reshape(-1, window)[:-DELAY] for each in trials]
    larger = [size for size in (2 * LABELS, 4 * LABELS, 12 * LABELS) if size < 0.7 * window]
    return [
        (np.concatenate(scores), np.concatenate(labels), LABELS),
        *((scores[0], labels[0], size) for size in larger),
    ]


def budgets(study: Study) -> None:
    print_header(
        "What more labels buy: errors over the mean score's, and intervals that held",
        ["labels a window", "current window", "held", "audited window", "held"],
    )
    for labels in (3, 10, 30, 100):
        results = [measure(trials, labels) for trials in study.streams()]
        print_row(
            labels,
            geometric_mean(each.current / each.mean_score for each in results),
            float(np.mean([each.current_held for each in results])),
            geometric_mean(each.audited / each.mean_score for each in results),
            float(np.mean([each.audited_held for each in results])),
        )
