"""One model from its config to its reports: what `replay`, `run` and `check` share."""

import logging
from collections import Counter
from time import monotonic

from driftwatch import limits
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import Batch, Segments
from driftwatch.engine.checkpoint.codec import Saved
from driftwatch.engine.engine import Engine
from driftwatch.engine.step import Step
from driftwatch.engine.versions import VersionRecords
from driftwatch.engine.windowing.windower import IN_ORDER, Arrival
from driftwatch.errors import InputError
from driftwatch.formats.advice.for_stream import flags_for_stream, with_advice
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.references.files import load_reference
from driftwatch.formats.values.segment_spellings import SegmentSpellings

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_ADVICE = 10  # since finding it reads a sample many times over


class Model:
    def __init__(self, name: str, config: ModelConfig, *, live: bool, label_delay: int | None = None) -> None:
        """Only a `live` model joins late labels and looks for change points."""
        self.name, self.given = name, config
        reference, self.config = load_reference(config)
        try:
            self.decoder = Decoder(self.config, reference.classes, ids=live)
            self.decoder.hold_to(reference)
            self.engine = Engine(
                reference,
                self.config,
                model=name,
                segment_by=config.segment_by,
                label_delay=label_delay,
                change_points=live,
            )
        except InputError as error:
            raise InputError(f"{', '.join(map(str, config.reference_files))}: {error}") from None
        self._next_advice = 0.0
        self.records = 0
        self.version_records = VersionRecords(reference.versions)
        self.dropped: Counter[str] = Counter()
        self.dropped_by_segment: dict[str, Counter[str]] = {}  # of the records that name one
        self.invalid_labels = 0
        self._live = live
        in_reference = sorted(self.engine.streams.reference_segments)
        self.segment_spellings = SegmentSpellings(in_reference, 3 * self.config.max_segments)

    def feed(self, decoded: Decoded, now: float, arrival: Arrival) -> Step:
        self.count_faults(decoded)
        return self.add(decoded.batch, decoded.segments, now, arrival)

    def advise(self, chunk: Chunk, decoded: Decoded) -> None:
        """Until a record has been used, add advice to a chunk's first fault, now and then."""
        if self.records or len(decoded.batch) or monotonic() < self._next_advice:
            return
        if decoded.rejects:
            origin, fault = decoded.rejects[0]
            decoded.rejects[0] = origin, with_advice(fault, chunk, self.decoder)
        elif not decoded.skipped:
            return
        elif advice := flags_for_stream(chunk, self.decoder)[1]:  # a log's other lines are no drops
            place = chunk.place(decoded.skipped[0][0])
            log.warning(
                "no line of the log is a record; %s", advice, extra={"model": self.name, "place": place}
            )
        self._next_advice = monotonic() + _SECONDS_BETWEEN_ADVICE

    def count_faults(self, decoded: Decoded) -> None:
        self.dropped.update(fault.reason for _, fault in decoded.rejects)
        self.invalid_labels += len(decoded.bad_labels)
        for (segment, reason), records in decoded.segment_drops.items():
            if 0 < len(segment) <= limits.NAME_LENGTH:
                self.dropped_by_segment.setdefault(segment, Counter())[reason] += records
        if len(self.dropped_by_segment) > 3 * self.config.max_segments:
            self._forget_junk_segments()

    def _forget_junk_segments(self) -> None:
        """Broken records may each name another. Those with a stream stay, and those with most drops."""
        drops, live = self.dropped_by_segment, {stream.segment for stream in self.engine.streams}
        worst = sorted(drops.keys() - live, key=lambda name: (-drops[name].total(), name))
        for name in worst[self.config.max_segments :]:
            del drops[name]

    def add(self, batch: Batch, segments: Segments | None, now: float, arrival: Arrival = IN_ORDER) -> Step:
        for note in self.segment_spellings.see(segments.names if segments else ()):
            if self._live:  # `replay` says it with its results
                log.warning(note, extra={"model": self.name})
        step = self.engine.update(batch, segments, now, arrival)
        self.records += len(batch)
        return self._with_drops_counted(step)

    def flush(self, now: float) -> Step:
        return self._with_drops_counted(self.engine.flush(now))

    def feed_labels(self, decoded: Decoded) -> Step:
        self.invalid_labels += len(decoded.rejects)
        if decoded.batch.ids is None or decoded.batch.labels is None:
            return Step()
        return self.engine.add_labels(decoded.batch, decoded.chances)

    def restore(self, saved: Saved, now: float) -> Step:
        step = self.engine.restore(saved, now)
        self.dropped.update(step.drops)
        return step

    def _with_drops_counted(self, step: Step) -> Step:
        self.records -= sum(step.drops.values())
        self.dropped.update(step.drops)
        return step
