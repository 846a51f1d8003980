"""Logging dropped records with their place, without letting a flood of them fill the log."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping

from driftwatch.formats.chunks import Chunk, Reject

log = logging.getLogger(__name__)
_EACH_MINUTE = 20  # for each model and reason
_ENGINE_CAUSES = {
    "future_timestamp": "they are dated more than five years ahead",
    "classes_changed": "they were in an open window when the model's classes changed",
}


class RejectLog:
    def __init__(self) -> None:
        self._logged: Counter[tuple[str, str]] = Counter()
        self._since = time.monotonic()

    def note(self, what: str, model: str, chunk: Chunk, rejects: Iterable[Reject]) -> None:
        for origin, (reason, cause) in rejects:
            if self._has_room(model, reason):
                log.warning(
                    what,
                    extra={"model": model, "place": chunk.place(origin), "reason": reason, "cause": cause},
                )

    def note_engine_drops(self, model: str, where: str, drops: Mapping[str, int]) -> None:
        for reason, count in drops.items():
            if self._has_room(model, reason):
                details = {"model": model, "place": where, "reason": reason, "cause": _ENGINE_CAUSES[reason]}
                log.warning("dropped %d %s", count, "record" if count == 1 else "records", extra=details)

    def _has_room(self, model: str, reason: str) -> bool:
        if time.monotonic() - self._since > 60:
            self._logged, self._since = Counter(), time.monotonic()
        self._logged[model, reason] += 1
        return self._logged[model, reason] <= _EACH_MINUTE
