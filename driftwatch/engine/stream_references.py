"""Which fitted reference each segment and version of a model is read against."""

from contextlib import suppress
from functools import partial

from driftwatch.engine.batch import WHOLE
from driftwatch.engine.expected.expected import Usual
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.reference.segments import SegmentReferences
from driftwatch.engine.settings import Settings
from driftwatch.engine.versions import Versions
from driftwatch.errors import InputError


class StreamReferences:
    """The whole's are fitted at once, so that a poor one is refused; a segment's when it is first needed."""

    def __init__(self, reference: Reference, settings: Settings) -> None:
        self._settings = settings
        self._by_version = reference.versions or {"": reference}
        self._segments = {
            name: SegmentReferences(each, settings.max_segments) for name, each in self._by_version.items()
        }
        self._first = next(iter(self._by_version))
        self.segments = self._segments[self._first].numbers.keys()  # that have a baseline of their own
        wholes = {name: self._fit_whole(name) for name in self._by_version}
        self._fitted = {WHOLE: Versions(wholes, wholes.__getitem__)}

    def of(self, segment: str) -> Versions:
        if segment in self.segments and segment not in self._fitted:
            self._fitted[segment] = Versions(self._by_version, partial(self._fit_segment, segment))
        return self._fitted.get(segment) or self._fitted[WHOLE]

    def usual(self, segment: str) -> Usual:
        first = self.of(segment).first
        is_own = segment in self._fitted
        return Usual(
            first.baseline, first.baseline_variance, first.cycle, first.noise, first.reading_error, is_own
        )

    def _fit_whole(self, version: str) -> FittedReference:
        try:
            return FittedReference(self._by_version[version], self._settings)
        except InputError as error:
            raise InputError(f"version {version!r}: {error}" if version else str(error)) from None

    def _fit_segment(self, segment: str, version: str) -> FittedReference:
        segments, whole = self._segments[version], self._by_version[version]
        if segment in segments.numbers:
            with suppress(InputError):  # the segment's own rows may be too poor to calibrate on
                return self._fit(segment, version, segments.with_own_rows(segment))
            whole = segments.with_all_rows(segment)
        return self._fit(segment, version, whole)

    def _fit(self, segment: str, version: str, reference: Reference) -> FittedReference:
        if version != self._first:
            reference = reference.with_baseline_of(self._segments[self._first].with_all_rows(segment))
        return FittedReference(reference, self._settings, self._fitted[WHOLE].first.cycle)
