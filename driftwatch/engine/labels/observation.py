"""What a window's labels say by themselves, whether they are of a sample or of all its records.

For a sample, with weights w in inverse proportion to the chances and summing to 1,

    figures = the window's mean posterior + sum of w (onehot(label) - posterior)

This is the difference estimator of survey sampling, and prediction-powered inference (Angelopoulos, Bates,
Fannjiang, Jordan and Zrnic, 2023). It is right however wrong the posteriors are. A fully labelled window
is the sample in which every chance is 1.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.estimate.unmixing import onto_simplex
from driftwatch.engine.labels.reading import HITS, SHARES, Reading

ABOVE, BELOW = 0, 1  # rows of `Observation.squares`


class Sample(NamedTuple):
    weights: Floats
    posteriors: Floats  # (classes, labels)
    top: Ints
    labels: Ints


class Observation(Struct, gc=False):
    reading: Reading
    labels: int
    figures: Floats
    variance: Floats  # by class, that sampling gives the share if the posteriors are right
    squares: Floats  # the same as the labels show it: from those ABOVE their posterior, and those BELOW
    worth: float  # in labels of a uniform sample (Kish's effective size)
    heaviest: float  # the most that one label can move a share
    unknown: float = 0.0  # the part of the window that has no label, and may be of any class


def of_counts(reading: Reading, counts: Ints, unknown: float) -> Observation:
    """`counts` are figures, in records.

    The records with no label go to the classes whose estimate exceeds their count, and mostly to one that
    it exceeds many times over, as it does a class whose labels never come.
    """
    labels, classes = int(counts[SHARES].sum()), counts.shape[1]
    figures = counts / labels
    if unknown:
        counted, estimated = counts[SHARES] / reading.records, reading.terms.estimated[SHARES]
        excess = np.maximum(estimated - counted, 0)
        figures[SHARES] = counted + unknown * onto_simplex(excess * excess / (estimated + 1e-12))
    no_error = np.zeros(classes), np.zeros((2, classes))
    return Observation(reading, labels, figures, *no_error, labels, 1 / labels, unknown)


def of_sample(reading: Reading, sample: Sample, claimed: Floats, variance: Floats) -> Observation:
    """`claimed` are the window's figures by the same posteriors as the sample's."""
    weights, posteriors, top, labels = sample
    classes = np.arange(len(posteriors))[:, None]
    is_class = labels == classes
    residuals = (is_class - posteriors) * weights
    figures = claimed.copy()
    figures[SHARES] += residuals.sum(axis=1)
    figures[HITS] += np.vecdot(residuals, top == classes)
    # A label that was certain to be drawn adds no error.
    squares = residuals * residuals * np.maximum(1 - 1 / reading.records / weights, 0)
    by_side = np.array([np.vecdot(squares, is_class), np.vecdot(squares, ~is_class)])
    worth = 1 / float(weights.dot(weights))
    return Observation(reading, len(labels), figures, variance, by_side, worth, float(weights.max()))


def combined(first: Observation, second: Observation) -> Observation:
    """Two samples of one window, each counted by its worth."""
    worth = first.worth + second.worth
    a, b = first.worth / worth, second.worth / worth
    return Observation(
        first.reading,
        first.labels + second.labels,
        a * first.figures + b * second.figures,
        a * a * first.variance + b * b * second.variance,
        a * a * first.squares + b * b * second.squares,
        worth,
        max(a * first.heaviest, b * second.heaviest),
    )


def surprise(deviation: Floats, variance: Floats, jump: Floats | float) -> Floats:
    """A sum's deviation in standard deviations, discounted where a few jumps of this size would explain it.

    It is the root of a Poisson deviance, as in Bennett's inequality (1962), and tends to
    deviation / sqrt(variance) as the jumps get small.
    """
    jumps = np.maximum(np.abs(deviation) * jump / variance, 1e-4)
    discount = 2 * ((1 + jumps) * np.log1p(jumps) - jumps) / (jumps * jumps)
    return deviation * np.sqrt(discount / variance)
