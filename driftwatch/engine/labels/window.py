"""A closed window that waits for labels, and those that have come."""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.labels.observation import Sample
from driftwatch.engine.labels.picking import Picks
from driftwatch.engine.labels.reading import HITS, SHARES, Reading, ScoredWindow
from driftwatch.engine.labels.sketch import sketched_posteriors

NOT_DRAWN = 0.0  # as a label's chance: nothing says that it is of a random sample
UNIFORM = -1.0  # it is of a uniform sample, whose size gives the chance
LEAST_CHANCE = 1e-12


class Labels(Struct, gc=False):
    """Labels of one window's records, each with the sketch of its record's scores."""

    labels: Ints
    top: Ints
    doubts: Ints | None = None
    chances: Floats | None = None  # None if none is of the team's own sample


class Answers(NamedTuple):
    """Labels of one window's picks."""

    places: Ints
    labels: Ints


class OwnSample(Struct, gc=False):
    """The labels of a window that the team drew at random."""

    labels: Ints
    top: Ints
    doubts: Ints
    chances: Floats
    tilt: Floats | None = None  # by class, how far its mean posterior is from the window's
    worth: float = 0.0  # in labels of a uniform sample
    heaviest: float = 0.0
    is_skewed: bool = False

    def weighted(self, records: int, baseline: Floats) -> Sample:
        is_uniform = self.chances == UNIFORM
        weights = 1 / np.where(is_uniform, np.count_nonzero(is_uniform) / records, self.chances)
        posteriors = sketched_posteriors(self.top, self.doubts, baseline)
        return Sample(weights / weights.sum(), posteriors, self.top, self.labels)


class LabelledWindow(Struct, gc=False):
    reading: Reading
    methods: Floats  # the shares by each of scoring.METHODS
    counts: Ints  # figures, in labelled records
    sketch: Floats | None = None  # the `sketch_totals` of its records
    picks: Picks | None = None
    sample: OwnSample | None = None
    labels: int = 0
    drawn: int = 0  # how many of those are of picks or of the team's own sample
    is_audited: bool = False
    learnt_for_good: int = 0  # how many labels it had when the correction took it in for good
    expires: int = 0  # by when, in records that have waited for labels, its own are forgotten

    @classmethod
    def of(cls, scored: ScoredWindow) -> Self:
        counts = np.zeros((2, len(scored.baseline)), np.int32)
        return cls(scored.reading, scored.methods.astype(np.float32, order="C"), counts)

    @property
    def unlabelled(self) -> float:
        return max(0.0, 1 - self.labels / self.reading.records)

    def count(self, new: Labels) -> None:
        classes = self.counts.shape[1]
        self.counts[SHARES] += np.bincount(new.labels, minlength=classes)
        self.counts[HITS] += np.bincount(new.labels[new.labels == new.top], minlength=classes)
        self.labels += len(new.labels)
        if new.chances is not None and new.doubts is not None and (drawn := new.chances != NOT_DRAWN).any():
            self._add_to_sample(new.labels[drawn], new.top[drawn], new.doubts[drawn], new.chances[drawn])

    def answer_picks(self, places: Ints, labels: Ints) -> Labels:
        assert self.picks
        self.picks.answer(places, labels)
        self.drawn += len(labels)
        self.count(new := Labels(labels, self.picks.top[places]))
        return new

    def _add_to_sample(self, labels: Ints, top: Ints, doubts: Ints, chances: Floats) -> None:
        self.drawn += len(labels)
        if old := self.sample:
            labels, top = np.append(old.labels, labels), np.append(old.top, top)
            doubts, chances = np.append(old.doubts, doubts), np.append(old.chances, chances)
        order = np.lexsort((labels, top, doubts, chances))  # so that no sum depends on how they came
        self.sample = OwnSample(labels[order], top[order], doubts[order], chances[order])
