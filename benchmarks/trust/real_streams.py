"""Real classifiers' predictions in their own order, with incidents planted in them, and how to score both."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.pools import Pool, pool_of
from benchmarks.trust.setup import matrix
from driftwatch import Monitor
from driftwatch.arrays import Floats
from driftwatch.engine.report import Report

# About a day, or a season, of each. Any other stream is cut into about fifty windows.
WINDOWS = {
    "airline_tweets": 300,
    "bike_weather": 250,
    "census_employment": 1000,
    "electricity": 336,
    "flights": 1000,
    "hotel_segment": 300,
    "noaa_rain": 180,
    "occupancy": 250,
    "rodents": 500,
    "storms": 400,
    "traffic_stops": 500,
}
ODDS = 5.0  # by which an incident multiplies a class's odds
FIRST, LENGTH, EVERY = 6, 3, 10  # windows


class Incident(NamedTuple):
    windows: slice
    k: int


@dataclass(frozen=True)
class RealStream:
    name: str
    window: int
    reference: Pool
    reference_times: Floats | None
    traffic: Pool
    times: Floats | None
    incidents: tuple[Incident, ...] = ()

    @classmethod
    def of(cls, name: str, reference: pa.Table, traffic: pa.Table, window: int) -> Self:
        return cls(
            name, window, pool_of(name, reference), _times(reference), pool_of(name, traffic), _times(traffic)
        )

    def undated(self) -> Self:
        return replace(self, reference_times=None)

    def monitor(self, **settings: Any) -> Monitor:
        rows = self.reference
        return Monitor(
            rows.posteriors, rows.labels, timestamps=self.reference_times, window=self.window, **settings
        )

    def reports(self, **settings: Any) -> list[Report]:
        rows = self.traffic
        return self.monitor(**settings).update(rows.posteriors, timestamps=self.times, labels=rows.labels)

    def planted(self, seed: int) -> Self:
        """An incident redraws each window from that one and its neighbours, so it sits on the drift."""
        rng, labels, size = np.random.default_rng(seed), self.traffic.labels, self.window
        rows, incidents = np.arange(len(labels)), []
        for first in range(FIRST, len(labels) // size - LENGTH, EVERY):
            shares = np.bincount(labels[first * size : (first + LENGTH) * size]) / (LENGTH * size)
            if len(able := np.flatnonzero((shares > 0.03) & (shares < 0.6))):
                incidents.append(Incident(slice(first, first + LENGTH), k := int(rng.choice(able))))
                for start in range(first * size, (first + LENGTH) * size, size):
                    weights = np.where(labels[start - size : start + 2 * size] == k, ODDS, 1)
                    drawn = rng.choice(3 * size, size, p=weights / weights.sum())
                    rows[start : start + size] = start - size + drawn
        return replace(self, traffic=self.traffic.take(rows), incidents=tuple(incidents))


def load_streams(data: Path) -> list[RealStream]:
    streams = []
    for path in sorted((data / "streams").glob("*.stream.parquet")):
        name = path.name.partition(".")[0]
        reference, traffic = pq.read_table(path.with_name(f"{name}.reference.parquet")), pq.read_table(path)
        window = WINDOWS.get(name, max(200, len(traffic) // 50))
        streams.append(RealStream.of(name, reference, traffic, window))
    return streams


def _times(table: pa.Table) -> Floats | None:
    if "timestamp" not in table.column_names:
        return None
    return (table["timestamp"].to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


class Outcome(NamedTuple):
    """One run over a stream. Arrays are (windows, classes)."""

    actual: Floats
    baseline: Floats
    mean_score: Floats
    shares: Floats
    alerts: Floats  # 1 up, -1 down, or 0
    incidents: tuple[Incident, ...]

    @classmethod
    def of(cls, stream: RealStream, reports: list[Report]) -> Self:
        alerts = np.zeros((len(reports), len(stream.traffic.classes)))
        for row, report in zip(alerts, reports, strict=True):
            for name, evidence in report["evidence"].items():
                row[int(name)] = np.sign(evidence["share"] - report.get("expected", report["baseline"])[name])
        scores = stream.traffic.posteriors[: len(reports) * stream.window]
        mean_score = scores.reshape(len(reports), stream.window, -1).mean(axis=1)
        actual, baseline, shares = (matrix(reports, key) for key in ("actual", "baseline", "prevalence"))
        return cls(actual, baseline, mean_score, shares, alerts, stream.incidents)

    @property
    def floor(self) -> Floats:
        """How far the true share must be from the baseline for an alert to be right."""
        return np.minimum(0.05, np.minimum(self.baseline, 1 - self.baseline) / 4)

    def error(self, shares: Floats) -> float:
        """In the incidents, if there are any."""
        errors = np.abs(shares - self.actual)
        return float(np.mean([errors[each.windows] for each in self.incidents] or errors))

    def caught(self) -> list[bool]:
        """For each incident that took the true share twice the floor above the baseline."""
        beyond = self.actual - self.baseline - 2 * self.floor
        return [bool((self.alerts[at, k] > 0).any()) for at, k in self.incidents if beyond[at, k].mean() > 0]

    def wrong_pages(self) -> float:
        """The share of windows that alert with no class rightly, leaving out incidents and the one after."""
        right = self.alerts * (self.actual - self.baseline) > self.floor
        counted = np.ones(len(right), bool)
        for windows, _ in self.incidents:
            counted[windows.start : windows.stop + 1] = False
        return float((self.alerts.any(axis=1) & ~right.any(axis=1))[counted].mean())


class Score(NamedTuple):
    """Errors are over the mean score's."""

    error: float
    incident_error: float
    caught: float
    wrong_pages: float
    wrong_pages_between_incidents: float

    @classmethod
    def of(cls, natural: Outcome, planted: list[Outcome]) -> Self:
        caught = [hit for each in planted for hit in each.caught()]
        return cls(
            natural.error(natural.shares) / natural.error(natural.mean_score),
            sum(each.error(each.shares) for each in planted)
            / sum(each.error(each.mean_score) for each in planted),
            float(np.mean(caught)) if caught else np.nan,
            natural.wrong_pages(),
            float(np.mean([each.wrong_pages() for each in planted])),
        )

    @classmethod
    def mean(cls, scores: list[Self]) -> Self:
        """Geometric for the ratios, and plain for the rates."""
        table = np.array(scores)
        return cls(
            *np.exp(np.log(table[:, :2]).mean(axis=0)).tolist(), *np.nanmean(table[:, 2:], axis=0).tolist()
        )
