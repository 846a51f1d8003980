"""A chunk's records as a batch, with those that could not be used."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import Batch, Segments
from driftwatch.formats.chunks import Faults, Reject


@dataclass
class Decoded:
    batch: Batch
    origins: Ints  # for each record, its place in the chunk
    segments: Segments | None = None
    rejects: list[Reject] = field(default_factory=list)  # dropped
    bad_labels: list[Reject] = field(default_factory=list)  # kept, without their label
    skipped: list[Reject] = field(default_factory=list)  # JSON in a log that is no record, and so no drop
    # Of the rejects that still name a segment: how many, by segment and reason.
    segment_drops: Counter[tuple[str, str]] = field(default_factory=Counter)
    chances: Floats | None = None  # of late labels, if any is of the team's own random sample

    def drop(self, faults: Faults) -> Decoded:
        """Make rejects of these records."""
        if not faults:
            return self
        kept = np.ones(len(self.origins), bool)
        kept[list(faults)] = False
        origins = self.origins.tolist()
        self.rejects = sorted([*self.rejects, *((origins[row], fault) for row, fault in faults.items())])
        self.batch, self.origins = self.batch[kept], self.origins[kept]
        if self.chances is not None:
            self.chances = self.chances[kept]
        if self.segments:
            names, codes = self.segments.names, self.segments.codes
            named = zip(codes[list(faults)].tolist(), faults.values(), strict=True)
            self.segment_drops.update((names[code], fault.reason) for code, fault in named)
            self.segments = Segments(names, codes[kept])
        return self
