"""A calibrated model of two classes whose inputs can drift, and whose classes can shift on top of that."""

import numpy as np
from scipy.special import expit

from driftwatch import Monitor
from tests.support.model import MARCH

WINDOW = 1000


def window(rng, centre=0.0, odds=1.0, spread=2.0, unseen=0.0, size=WINDOW):
    """Scores and labels. `centre` moves the inputs, `odds` the classes, and `unseen` what the scores mean."""
    logits = rng.normal(centre - 0.5, spread, 4 * size)
    labels = (rng.random(4 * size) < expit(logits + unseen)).astype(int)
    weights = np.where(labels, odds, 1)
    rows = rng.choice(4 * size, size, replace=False, p=weights / weights.sum())
    return expit(logits[rows]), labels[rows]


def traffic(seed, count, **moves):
    """Each of the `moves` of `window` is one value, or one for each window."""
    rng, moves = np.random.default_rng(seed), {key: np.resize(each, count) for key, each in moves.items()}
    parts = [window(rng, **{key: each[at] for key, each in moves.items()}) for at in range(count)]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def swings(count, size):
    """They have no trend, and a standard deviation of about 0.7 of `size`."""
    return size * np.sin(2.4 * np.arange(count))


def dated(reference, **settings):
    return Monitor(*reference, timestamps=MARCH + np.arange(len(reference[1])), **settings)


def watch(monitor, seed, count, **moves):
    scores, labels = traffic(seed, count, **moves)
    return monitor.update(scores, labels=labels)


def column(reports, key):
    return np.array([report[key]["1"] for report in reports])


def error(reports, key="prevalence"):
    return np.abs(column(reports, key) - column(reports, "actual")).mean()


def held(reports):
    actual = column(reports, "actual")
    return np.mean((column(reports, "lower") <= actual) & (actual <= column(reports, "upper")))


def alerting(reports):
    return [bool(report["shifted"]) for report in reports]
