"""Real streams in their own order, where label shift often fails to hold: estimate, alerts and misfit."""

from importlib.resources import files

import numpy as np
import pyarrow.parquet as pq

from benchmarks.tables import print_header, print_row
from benchmarks.trust.real_streams import Outcome, RealStream, Score, load_streams
from benchmarks.trust.setup import Study, matrix
from driftwatch.engine.report import Report

PLANTINGS = 6  # of each stream; they differ in the classes that surge
SCORE_COLUMNS = ["error", "in incidents", "caught", "wrong pages", "between incidents"]
_STORM = "2013-03-08"


def _score(stream: RealStream, reports: list[Report], seed: int) -> Score:
    planted = [stream.planted(PLANTINGS * seed + each) for each in range(PLANTINGS)]
    return Score.of(Outcome.of(stream, reports), [Outcome.of(each, each.reports()) for each in planted])


def _print_scores(streams: list[RealStream], reports: list[list[Report]], seed: int) -> None:
    scores = []
    for stream, own in zip(streams, reports, strict=True):
        scores.append(_score(stream, own, seed))
        print_row(stream.name, *scores[-1])
    print_row("mean", *Score.mean(scores))
    print_row("worst", *np.max(scores, axis=0)[:2], np.nanmin(scores, axis=0)[2], *np.max(scores, axis=0)[3:])


def real_streams(study: Study) -> None:
    streams = load_streams(study.data)
    reports = [stream.reports() for stream in streams]
    print_header("Error over the mean score's, and alerts", ["stream", *SCORE_COLUMNS])
    _print_scores(streams, reports, study.seed)

    errors = ["MLPE", "mean score", "quantified", "prevalence"]
    rates = ["alerting", "misfit", "held", "held or misfit", "width", "widest tolerance", "too wild"]
    print_header("Mean absolute errors, and shares of windows", ["stream", *errors, *rates])
    table = []
    for stream, own in zip(streams, reports, strict=True):
        outcome, lower, upper = Outcome.of(stream, own), matrix(own, "lower"), matrix(own, "upper")
        held = (lower <= outcome.actual + 1e-9) & (outcome.actual <= upper + 1e-9)
        flagged = np.array([report["misfit"] for report in own])
        readings = outcome.baseline, outcome.mean_score, matrix(own, "quantified"), outcome.shares
        shares = outcome.alerts.any(axis=1), flagged, held, held | flagged[:, None], upper - lower
        wild = np.mean([bool(report["too_wild"]) for report in own])
        table.append(
            [*map(outcome.error, readings), *map(np.mean, shares), matrix(own, "tolerance").max(), wild]
        )
        print_row(stream.name, *table[-1])
    print_row("mean", *np.mean(table, axis=0))


def undated(study: Study) -> None:
    streams = [stream.undated() for stream in load_streams(study.data)]
    print_header("The same, with the references' dates removed", ["stream", *SCORE_COLUMNS])
    _print_scores(streams, [stream.reports() for stream in streams], study.seed)


def storm(_: Study) -> None:
    tables = [
        pq.read_table(files("driftwatch") / f"demo_data/{part}.parquet") for part in ("reference", "stream")
    ]
    stream = RealStream.of("demo", *tables, window=1000)
    print_header(
        "The demo's storm: flights on time", ["window ends", "actual", "prevalence", "shifted", "misfit"]
    )
    on_time = str(stream.reference.classes.index("on_time"))
    reports = stream.reports()
    first = next(report["window"] for report in reports if report["end"] >= _STORM)
    for report in reports[first - 1 : first + 4]:
        shares = report["actual"][on_time], report["prevalence"][on_time]
        print_row(report["end"], *shares, on_time in report["shifted"], report["misfit"])
