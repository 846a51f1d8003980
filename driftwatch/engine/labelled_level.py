"""What labels add to a level that the scores have measured, for it to be accepted."""

import numpy as np
from msgspec.structs import replace

from driftwatch.engine.expected.recent import Measured
from driftwatch.engine.labels.reading import SHARES
from driftwatch.engine.memory import Memory


def with_labels(measured: Measured, memory: Memory) -> Measured:
    added, observations = memory.recent.correction, memory.labels.lessons.recent
    if added is None or not observations or memory.latest is None:
        return measured
    alerts = [each["windows"] for each in memory.latest.report["evidence"].values() if "labels" in each]
    if memory.labels.has_lapsed_alert:
        alerts = [memory.labels.alerts.windows]
    observations = observations[-max(alerts, default=0) :]
    worth = np.array([each.worth for each in observations])
    if alerts:  # the correction lags a shift that only labels show
        misses = [each.figures[SHARES] - each.reading.terms.estimated[SHARES] for each in observations]
        added = np.average(misses, axis=0, weights=worth)
    shares = np.clip(measured.level.shares + added, 0, 1)
    by_labels = np.array([added, shares * (1 - shares) / worth.sum()])
    return measured._replace(level=replace(measured.level, by_labels=by_labels))
