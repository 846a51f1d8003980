"""Real streams in their natural order, where label shift often fails to hold, and what late labels do."""

from pathlib import Path

import numpy as np

from benchmarks.pools import draw_window
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.alerts import moved
from benchmarks.trust.setup import Study, matrix, monitor_of
from driftwatch.config.model import ModelConfig
from driftwatch.engine.report import Report
from driftwatch.formats.encodings.content import open_file, read_chunks
from driftwatch.formats.routing import Router
from driftwatch.model import Model

DELAY = 3
# About a day, or a season, of each. Any other stream gets the default.
WINDOWS = {"occupancy": 250, "bike_weather": 250, "electricity": 336, "noaa_rain": 180}


def _replay(stream: Path, name: str, label_delay: int | None) -> list[Report]:
    config = ModelConfig(
        reference=stream.with_name(f"{name}.reference.parquet"), window=WINDOWS.get(name, 1000)
    )
    model = Model(name, config, live=False, label_delay=label_delay)
    router = Router({name: model.decoder}, name)
    with open_file(stream) as file:
        chunks = read_chunks(file, name, model.decoder.fields.is_known)
        parts = (part for chunk in chunks for part in router.decode_in_parts(chunk))
        return [report for part in parts for report in model.feed(part[name])]


def _error_and_held(reports: list[Report]) -> tuple[float, np.ndarray]:
    actual = matrix(reports, "actual")
    held = (matrix(reports, "lower") <= actual + 1e-9) & (actual <= matrix(reports, "upper") + 1e-9)
    return float(np.abs(matrix(reports, "prevalence") - actual).mean()), held


def _points_the_right_way(reports: list[Report]) -> list[bool]:
    """For each shifted class in a window that is not flagged, against that window's own true share."""
    return [
        (each["share"] > report["baseline"][name]) == (report["actual"][name] > report["baseline"][name])
        for report in reports
        if not report["misfit"]
        for name, each in report["evidence"].items()
    ]


def natural_order(study: Study) -> None:
    print_header(
        "Real streams in their natural order, without labels and with labels three windows late",
        [
            "stream",
            "MLPE",
            "error",
            "alerting",
            "misfit",
            "held",
            "held or misfit",
            "late: error",
            "late: held",
        ],
    )
    directions, gains, late_coverage = [], [], []
    for stream in sorted((study.data / "streams").glob("*.stream.parquet")):
        name = stream.name.partition(".")[0]
        reports = _replay(stream, name, None)
        (error, held), (late_error, late_held) = (
            _error_and_held(reports),
            _error_and_held(_replay(stream, name, DELAY)),
        )
        flagged = np.array([report["misfit"] for report in reports])
        mlpe = np.abs(matrix(reports, "baseline") - matrix(reports, "actual")).mean()
        alerting = np.mean([bool(report["shifted"]) for report in reports])
        print_row(
            name,
            mlpe,
            error,
            alerting,
            flagged.mean(),
            held.mean(),
            (held | flagged[:, None]).mean(),
            late_error,
            late_held.mean(),
        )
        directions += _points_the_right_way(reports)
        gains.append(error / late_error)
        late_coverage.append(late_held.mean())
    print(f"\nAlerts not flagged that point the right way: {np.mean(directions):.1%} of {len(directions)}.")
    print(
        f"With late labels: {geometric_mean(gains):.2f} times more exact, {np.mean(late_coverage):.1%} held."
    )


def harm_of_late_labels(study: Study) -> None:
    sizes, window, quiet = (0.03, 0.1, 0.3), 1000, 60
    print_header(
        "Error in the first 3 windows of a label shift after 60 quiet ones: with late labels, over without",
        ["pool", *(f"one class up by {size}" for size in sizes)],
    )
    table = []
    for pool in study.pools():
        errors = np.zeros((len(sizes), 2))
        for reference, rng in study.references(pool, 4 if len(pool.classes) > 30 else None):
            calm, k = draw_window(pool, pool.shares, quiet * window, rng), int(pool.shares.argmin())
            monitors = [monitor_of(reference, window=window) for _ in range(2)]
            monitors[0].update(calm.posteriors, ids=np.arange(quiet * window))
            monitors[0].add_labels(
                np.arange((quiet - DELAY) * window), calm.labels[: (quiet - DELAY) * window]
            )
            states = [monitor.save() for monitor in monitors]
            for size, sums in zip(sizes, errors, strict=True):
                shares = moved(pool.shares, k, pool.shares[k] + size)
                shifted = draw_window(pool, shares, DELAY * window, rng)
                for at, (monitor, state) in enumerate(zip(monitors, states, strict=True)):
                    monitor.restore(state)
                    sums[at] += np.abs(
                        matrix(monitor.update(shifted.posteriors), "prevalence") - shares
                    ).mean()
        table.append(errors[:, 0] / errors[:, 1])
        print_row(pool.name, *table[-1])
    print_row("worst", *np.max(table, axis=0))
