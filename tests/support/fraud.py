"""A made-up fraud model in several versions, and traffic that follows the clock."""

import numpy as np
from scipy.special import expit, logit

CLASSES = ["ok", "fraud"]
MONDAY = 1_772_409_600  # 2026-03-02T00:00:00Z
HOUR, DAY = 3600, 86400
# The separation of the classes, the share that it was trained on, and the factor on its log odds.
VERSIONS = {
    "v1": (3.5, 0.01, 1.0),
    "v2": (3.8, 0.3, 0.7),
    "weak": (2.0, 0.01, 1.0),
    "downsampled": (3.5, 0.2, 1.0),
}


def scores_of(labels, rng, version="v1"):
    separation, trained_on, sharpness = VERSIONS[version]
    evidence = separation * (rng.normal(size=len(labels)) + separation * (labels - 0.5))
    return expit(sharpness * (evidence + logit(trained_on)))


def draw(share, size, rng, version="v1"):
    """The probability of fraud, and the labels as numbers. `share` may be one for each record."""
    labels = (rng.random(size) < share).astype(int)
    return scores_of(labels, rng, version), labels


def named(labels):
    return np.array(CLASSES)[labels]


def rows(share, size, rng, version="v1", labelled=False, **fields):
    scores, labels = draw(share, size, rng, version)
    return [
        {"p_ok": 1 - score, "p_fraud": score, **fields} | ({"label": CLASSES[label]} if labelled else {})
        for score, label in zip(scores.round(6).tolist(), labels.tolist(), strict=True)
    ]
