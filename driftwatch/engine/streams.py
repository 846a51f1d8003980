"""The streams of one model, each with the reference that it is read against."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from driftwatch.engine.batch import WHOLE
from driftwatch.engine.checkpoint.codec import Part, Saved, unpack, unpack_all
from driftwatch.engine.expected.expectations import Expectations
from driftwatch.engine.labels.join import STREAM_BITS
from driftwatch.engine.memory import StreamState
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.engine.stream import ModelFacts, Stream
from driftwatch.engine.stream_references import StreamReferences


class _SavedStreams(Struct):
    enrolled: int


class Streams:
    def __init__(self, model: ModelFacts, reference: Reference, settings: Settings) -> None:
        self._model = model
        self._references = StreamReferences(reference, settings)
        self.reference_segments = self._references.segments
        self.expectations = Expectations(settings, self._references.usual, self.number_of)
        self._by_segment: dict[str, Stream] = {}
        self._segment_of: dict[int, str] = {}  # by a stream's number
        self._revisions: Counter[str] = Counter()
        self._lapsed: set[str] = set()
        self._enrolled = 0
        self.enrol(WHOLE)

    def __iter__(self) -> Iterator[Stream]:
        """To look at, in the order of their names, the whole first."""
        return iter([self._by_segment[name] for name in sorted(self._by_segment)])

    def __len__(self) -> int:
        return len(self._by_segment)

    @property
    def whole(self) -> Stream:
        return self._by_segment[WHOLE]

    @property
    def has_lapsed_alert(self) -> bool:
        return any(self._by_segment[each].state.memory.labels.has_lapsed_alert for each in self._lapsed)

    def note_lapse(self, stream: Stream) -> None:
        """After each of its windows, so that there is no need to look through thousands of streams."""
        if stream.state.memory.labels.alerts.lapsed:
            self._lapsed.add(stream.segment)
        else:
            self._lapsed.discard(stream.segment)

    def find(self, segment: str) -> Stream | None:
        """To look at."""
        return self._by_segment.get(segment)

    def to_change(self, segment: str) -> Stream:
        """The only way to a stream that is to be changed, so that the next checkpoint cannot miss it."""
        self._revisions[segment] += 1
        return self._by_segment[segment]

    def segment_of(self, number: int) -> str | None:
        return self._segment_of.get(number)

    def number_of(self, segment: str) -> int:
        """-1 if it has no stream."""
        stream = self._by_segment.get(segment)
        return stream.state.number if stream else -1

    def enrol(self, segment: str) -> None:
        self._add(segment, StreamState(self._enrolled % 2**STREAM_BITS, self._model.fresh_memory()))
        self._enrolled += 1

    def remove(self, segment: str) -> None:
        del self._segment_of[self._by_segment.pop(segment).state.number], self._revisions[segment]
        self._lapsed.discard(segment)
        self.expectations.leave(segment, self._by_segment)

    def parts(self) -> dict[str, Part]:
        streams = self._by_segment.items()
        parts = {f"stream/{name}": Part(stream.state, self._revisions[name]) for name, stream in streams}
        return parts | self.expectations.parts() | {"streams": Part(_SavedStreams(self._enrolled))}

    def restore(self, saved: Saved) -> None:
        self._enrolled = unpack(saved["streams"], _SavedStreams).enrolled
        self.remove(WHOLE)
        for segment, state in unpack_all(saved, "stream/", StreamState):
            self._add(segment, state)

    def _add(self, segment: str, state: StreamState) -> None:
        versions = self._references.of(segment)
        self._by_segment[segment] = Stream(self._model, segment, versions, self.expectations, state)
        self._segment_of[state.number] = segment
        self.note_lapse(self._by_segment[segment])
