"""One model's predictions, to be written in any layout, and the shares that must be read from them."""

import numpy as np
import pytest

from tests.support.model import draw

PETS, RISKS = ["dog", "cat", "fox"], ["good", "bad"]  # neither is in sorted order
_SHARES = {2: ([0.75, 0.25], [0.35, 0.65]), 3: ([0.55, 0.3, 0.15], [0.2, 0.2, 0.6])}


def written(layout, classes, label="label", shifted=True):
    """A stream and a reference. `layout` gets a row's probabilities and the class on top."""

    def rows(shares, size, seed):
        posteriors, labels = draw(shares, size, seed)
        fields = [layout(row, classes[np.argmax(row)]) for row in posteriors.round(5).tolist()]
        return fields, [classes[each] for each in labels]

    usual, later = _SHARES[len(classes)]
    reference = [row | {label: true} for row, true in zip(*rows(usual, 800, 0), strict=True)]
    return rows(later if shifted else usual, 600, 1)[0], reference


def columns(classes, pattern="p_{}"):
    return lambda row, _: {pattern.format(name): p for name, p in zip(classes, row, strict=True)}


def assert_right(outcome, classes, shifted=True):
    (report,) = outcome.reports
    expected = dict(zip(map(str, classes), _SHARES[len(classes)][shifted], strict=True))
    assert report["records"] == 600
    assert report["quantified"] == pytest.approx(expected, abs=0.07)
    assert report["actual"] is None
