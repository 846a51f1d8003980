"""Cases that are made from pools of real predictions: a rare class, a shift that no score shows, and calm."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.isotonic import IsotonicRegression

from benchmarks.audit.loop import (
    DELAY,
    LABELS,
    Sent,
    Study,
    audited,
    error,
    label_nothing,
    label_picks,
    labels_needed,
    print_target,
    run,
)
from benchmarks.pools import Pool, draw_window
from benchmarks.tables import geometric_mean, print_header, print_row
from benchmarks.trust.alerts import moved
from benchmarks.trust.setup import REFERENCE_ROWS, matrix, monitor_of
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.report import Report

WINDOW = 1000
RARE = 0.005
_MOST_CLASSES = 30  # a pool with more has too few rows of each


def trials(study: Study, pool: Pool, times: int = 1) -> Iterator[tuple[Pool, np.random.Generator]]:
    for trial in range(times * study.trials):
        rng = np.random.default_rng([trial, len(pool.labels)])
        yield draw_window(pool, pool.shares, REFERENCE_ROWS, rng), rng


def pools(study: Study) -> list[Pool]:
    return [pool for pool in study.pools() if len(pool.classes) <= _MOST_CLASSES]


def joined(*parts: Pool) -> Pool:
    posteriors, labels = zip(*((part.posteriors, part.labels) for part in parts), strict=True)
    return replace(parts[0], posteriors=np.concatenate(posteriors), labels=np.concatenate(labels))


def _against_the_rest(pool: Pool, k: int) -> Pool:
    scores = pool.posteriors[:, k]
    return Pool(
        pool.name, ("rest", "rare"), np.column_stack([1 - scores, scores]), (pool.labels == k).astype(int)
    )


def rare_class(study: Study) -> None:
    """The pool's rarest class is thinned to 0.5%, and its share wanders. Windows have about 25 of it."""
    window, windows, sizes = 5 * WINDOW, 30, LABELS * np.array([1, 3, 9, 27, 81])
    print_header(
        f"A class of {RARE:.1%}: the uniform labels that match {LABELS} picks, in the audited window",
        ["pool", "error", "a plain sample needs", "a uniform sample with the scores (PPI) needs"],
    )
    needed = []
    for pool in pools(study):
        pool = _against_the_rest(pool, int(pool.shares.argmin()))
        errors, uniform = [], []
        for _, rng in trials(study, pool):
            reference = draw_window(pool, np.array([1 - RARE, RARE]), 4 * REFERENCE_ROWS, rng)
            shares = RARE * np.exp(rng.normal(0, 0.4, windows))
            traffic = joined(
                *(draw_window(pool, np.array([1 - share, share]), window, rng) for share in shares)
            )
            reports = run(monitor_of(reference, window=window, audit=LABELS), traffic, window, label_picks)
            errors.append(error(audited(reports)))
            uniform.append([_uniform_errors(reference, traffic, window, size, rng) for size in sizes])
        ours = float(np.mean(errors))
        needed.append([labels_needed(sizes, each, ours) for each in np.mean(uniform, axis=0).T])
        print_row(pool.name, ours, *map(round, needed[-1]))
    plain, with_scores = map(geometric_mean, zip(*needed, strict=True))
    print_row("mean", "", round(plain), round(with_scores))
    print()
    part = LABELS / min(plain, with_scores)
    print_target("Picks need at most a third of a uniform sample's labels", f"{part:.3f}", part <= 1 / 3)


def _uniform_errors(
    reference: Pool, traffic: Pool, window: int, size: int, rng: np.random.Generator
) -> Floats:
    """Of the labels alone, and of the difference estimator on scores recalibrated on the reference."""
    calibration = IsotonicRegression(out_of_bounds="clip").fit(reference.posteriors[:, 1], reference.labels)
    scores, labels = (
        calibration.predict(traffic.posteriors[:, 1]).reshape(-1, window),
        traffic.labels.reshape(-1, window),
    )
    sample = rng.permutation(window)[:size]
    plain = labels[:, sample].mean(axis=1)
    with_scores = np.maximum(plain + scores.mean(axis=1) - scores[:, sample].mean(axis=1), 0)
    return np.abs([plain, with_scores] - labels.mean(axis=1)).mean(axis=1)


def _with_a_fifth_changed(traffic: Pool, first: int, rng: np.random.Generator) -> tuple[Pool, int]:
    """From row `first` on, a fifth of all records become the rarest class. Their scores stay."""
    k, labels = int(traffic.shares.argmin()), traffic.labels.copy()
    is_changed = (labels != k) & (rng.random(len(labels)) < 0.2 / (1 - traffic.shares[k]))
    labels[is_changed & (np.arange(len(labels)) >= first)] = k
    return replace(traffic, labels=labels), k


def hidden_shift(study: Study) -> None:
    calm, after = 20, 16
    print_header(
        f"A fifth of the records change class after {calm} windows, and no score moves",
        ["pool", "audited windows to the alert: median", "most", "within 5"],
    )
    waits = []
    for pool in pools(study):
        own = []
        for reference, rng in trials(study, pool, 4):
            traffic = draw_window(pool, pool.shares, (calm + after) * WINDOW, rng)
            traffic, k = _with_a_fifth_changed(traffic, calm * WINDOW, rng)
            reports = run(monitor_of(reference, audit=LABELS), traffic, WINDOW, label_picks)
            # The report after `calm + DELAY` is the first to know the labels of a changed window.
            alerts = [str(k) in report["shifted"] for report in reports[calm + DELAY + 1 :]]
            own.append(alerts.index(True) + 1 if any(alerts) else np.inf)
        print_row(pool.name, float(np.median(own)), float(max(own)), float(np.mean(np.array(own) <= 5)))
        waits += own
    within = float(np.mean(np.array(waits) <= 5))
    print()
    measured = f"in {within:.0%} of {len(waits)} trials; the median is {np.median(waits):.0f}"
    print_target(
        "The alert comes within 5 audited windows (taken as: in 90% of trials)", measured, within >= 0.9
    )


def _alerts_by_labels(reports: list[Report]) -> list[bool]:
    return [any("labels" in each for each in report["evidence"].values()) for report in reports]


def false_alarms(study: Study) -> None:
    windows, rates = 300, (0.001, 0.05)
    print_header(
        "Nothing shifts: the share of windows with an alert that rests on labels, and with any alert",
        ["pool", *(f"{kind} at {rate}" for rate in rates for kind in ("labels", "any"))],
    )
    table = []
    for pool in pools(study):
        shares = []
        for reference, rng in trials(study, pool):
            traffic = draw_window(pool, pool.shares, windows * WINDOW, rng)
            for rate in rates:
                reports = run(
                    monitor_of(reference, audit=LABELS, false_alarm_rate=rate), traffic, WINDOW, label_picks
                )
                shares += [
                    np.mean(_alerts_by_labels(reports)),
                    np.mean([bool(each["shifted"]) for each in reports]),
                ]
        table.append(np.reshape(shares, (-1, 2 * len(rates))).mean(axis=0).tolist())
        print_row(pool.name, *table[-1])
    means = np.mean(table, axis=0).tolist()
    print_row("mean", *means)
    print()
    measured = f"{means[1]:.4f} at {rates[0]}, and {means[3]:.4f} at {rates[1]}"
    print_target(
        "Alerts keep to the set false-alarm rate", measured, means[1] <= rates[0] and means[3] <= rates[1]
    )


def _label_all(rows: Ints, picked: Ints) -> list[Sent]:
    return [Sent(rows)]


def quiet_spell(study: Study) -> None:
    sizes, calm = (0.03, 0.1, 0.3), 60
    print_header(
        f"Error in the first {DELAY} windows of a shift after {calm} quiet ones: with labels, over without",
        [
            "pool",
            *(f"{kind}, one class up by {size}" for kind in ("audit", "all labelled") for size in sizes),
        ],
    )
    table = []
    for pool in pools(study):
        errors, k = np.zeros((3, len(sizes))), int(pool.shares.argmin())
        for reference, rng in trials(study, pool, 2):
            quiet = draw_window(pool, pool.shares, calm * WINDOW, rng)
            shifts = [
                draw_window(pool, moved(pool.shares, k, pool.shares[k] + size), DELAY * WINDOW, rng)
                for size in sizes
            ]
            for sums, team in zip(errors, (label_nothing, label_picks, _label_all), strict=True):
                run(
                    monitor := monitor_of(reference, audit=LABELS * (team is label_picks)),
                    quiet,
                    WINDOW,
                    team,
                )
                state = monitor.save()
                for at, shifted in enumerate(shifts):
                    monitor.restore(state)
                    reports = monitor.update(
                        shifted.posteriors, labels=shifted.labels, ids=-1 - np.arange(DELAY * WINDOW)
                    )
                    sums[at] += np.abs(matrix(reports, "prevalence") - matrix(reports, "actual")).mean()
        table.append((errors[1:] / errors[0]).ravel().tolist())
        print_row(pool.name, *table[-1])
    print_row("mean", *map(geometric_mean, zip(*table, strict=True)))
