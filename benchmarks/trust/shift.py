"""Single windows under pure label shift, with shares drawn from Dirichlet(1)."""

import numpy as np

from benchmarks.pools import Pool, draw_window
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.setup import Study, ask_monitors, matrix, monitor_of
from driftwatch.arrays import Floats

WINDOWS = 5  # for each reference


def _shifted(pool: Pool, size: int, rng: np.random.Generator) -> tuple[Floats, list[Pool]]:
    shares = rng.dirichlet(np.ones(len(pool.classes)), WINDOWS)
    return shares, [draw_window(pool, each, size, rng) for each in shares]


def _joined(windows: list[Pool]) -> Floats:
    return np.concatenate([window.posteriors for window in windows])


def error(study: Study) -> None:
    from benchmarks.quantifiers.peers import PEERS, load_peers

    load_peers()
    print_header(
        "Mean absolute error of the shares in windows of 5,000",
        ["pool", "driftwatch", "`--assume label-shift`", "QuaPy EMQ", "QuaPy EMQ+BCTS"],
    )
    table = []
    for pool in study.pools():
        errors = []
        for reference, rng in study.references(pool):
            _, windows = _shifted(pool, 5000, rng)
            reports = monitor_of(reference, window=5000).update(_joined(windows))
            estimates = [matrix(reports, "prevalence"), matrix(reports, "quantified")]
            for method in ("emq", "emq_bcts"):
                predict = PEERS["quapy"][method](reference.posteriors, reference.labels)
                estimates.append([predict(window.posteriors) for window in windows])
            errors.append(
                np.abs(np.array(estimates) - [window.shares for window in windows]).mean(axis=(1, 2))
            )
        table.append(np.mean(errors, axis=0))
        print_row(pool.name, *table[-1])
    print_row(
        "times more exact",
        "",
        *(geometric_mean([each[peer] / each[0] for each in table]) for peer in (1, 2, 3)),
    )


def intervals(study: Study) -> None:
    print_header(
        "How often the label-shift interval holds, and its width over the width that the errors require",
        ["pool", "held, 500", "width, 500", "held, 20,000", "width, 20,000"],
    )
    table = []
    for pool in study.pools():
        table.append([])
        for size in (500, 20_000):
            held, errors, halves = [], [], []
            for reference, rng in study.references(pool):
                shares, windows = _shifted(pool, size, rng)
                reports = monitor_of(reference, window=size, assume="label-shift").update(_joined(windows))
                estimate, lower, upper = (matrix(reports, key) for key in ("prevalence", "lower", "upper"))
                held.append((lower <= shares) & (shares <= upper))
                errors.append(np.abs(estimate - shares))
                halves.append((upper - lower) / 2)
            # The required half-width is the one constant that would cover 95% of the errors.
            table[-1] += [float(np.mean(held)), float(np.mean(halves) / np.quantile(errors, 0.95))]
        print_row(pool.name, *table[-1])
    print_row("mean", *np.mean(table, axis=0))


def misfit(study: Study) -> None:
    print_header(
        "Share of windows of 1,000 flagged as misfit: label shift alone, then with the logits rescaled too",
        ["pool", "label shift", "logits x 0.5", "logits x 2"],
    )
    table = []
    for pool in study.pools():
        flagged = []
        for reference, rng in study.references(pool):
            monitor = monitor_of(reference)
            fresh = monitor.save()
            stream = _joined([window for _ in range(4) for window in _shifted(pool, 1000, rng)[1]])
            flagged.append([np.mean([report["misfit"] for report in monitor.update(stream)])])
            for power in (0.5, 2):
                rescaled, first_windows = stream**power / (stream**power).sum(axis=1, keepdims=True), []
                for window in np.split(rescaled[: 1000 * WINDOWS], WINDOWS):
                    monitor.restore(fresh)  # so that no flag is carried over from the window before
                    first_windows += monitor.update(window)
                flagged[-1].append(np.mean([report["misfit"] for report in first_windows]))
        table.append(np.mean(flagged, axis=0))
        print_row(pool.name, *table[-1])
    print_row("mean", *np.mean(table, axis=0))


def accuracy(study: Study) -> None:
    print_header(
        "Error of the estimated accuracy in windows of 5,000, against NannyML's CBPE",
        ["pool", "driftwatch", "CBPE"],
    )
    ratios = []
    for pool in study.pools():
        truth, ours, jobs = [], [], []
        for reference, rng in study.references(pool, 2 if len(pool.classes) > 30 else 6):
            _, windows = _shifted(pool, 5000, rng)
            truth.append([np.mean(window.posteriors.argmax(axis=1) == window.labels) for window in windows])
            ours.append(
                [each["accuracy"] for each in monitor_of(reference, window=5000).update(_joined(windows))]
            )
            jobs.append(("cbpe", reference, [window.posteriors for window in windows]))
        own = float(np.abs(np.subtract(ours, truth)).mean())
        if study.monitors_python is None:
            print_row(pool.name, own, "needs --monitors-python")
            continue
        theirs = float(np.abs(np.subtract(ask_monitors(study.monitors_python, jobs), truth)).mean())
        ratios.append((own, theirs))
        print_row(pool.name, own, theirs)
    if ratios:
        print_row(
            "ours over CBPE's, geometric mean", geometric_mean([own / theirs for own, theirs in ratios]), ""
        )
        print_row("ours over CBPE's, of the means", float(np.divide(*np.mean(ratios, axis=0))), "")
