import numpy as np
from river.drift import ADWIN

from driftwatch.engine.alerts.change_points import ChangeDetector, ChangeHistory


def test_they_are_those_of_rivers_public_adwin():
    signal = np.repeat([0, 2, -1, 0.5, 3], 200) + np.random.default_rng(0).normal(size=1000)
    ours, theirs, changes = ChangeDetector(ChangeHistory(), spread=1, block=1), ADWIN(clock=4), 0
    for value in signal:
        ours.add(np.array([value]))
        theirs.update(value)
        changes += theirs.drift_detected
        assert ours.changes == changes
    assert changes >= 4
