"""Which segments have gone quiet, as a rolled-back canary does, followed from one snapshot to the next.

A segment's last report stands until it is stale, which takes an hour. Silence is therefore measured in the
model's other records, and against the segment's own habit, so that one that is merely rare, or comes in
batches, is not taken for gone.
"""

from collections.abc import Set
from dataclasses import dataclass

from driftwatch.web.drop_watch import Key
from driftwatch.web.snapshot import Snapshot

_MISSED = 20  # records that the segment would ordinarily have had; by chance, 2 times in a billion
_LONGEST_SILENCES = 2
# The order within one snapshot is not known. So many records of other segments may have come in a row, but
# a whole backlog must not pass for a silence.
_BURST = 500
_UNKNOWN_SHARE = 0.01  # of a segment that has had no record since the daemon started


@dataclass(slots=True)
class _Habit:
    """Places and silences are counts of the model's records."""

    records: int
    last_heard: int
    heard: int = 0  # its records over the stretch that has been watched
    stretch: int = 0
    silence: int = 0  # as of the last snapshot
    longest_silence: int = 0

    def is_quiet(self, records: int, place: int) -> bool:
        silence = place - self.last_heard
        if records != self.records or silence < 0:  # a reload may count anew
            new, silence = max(0, records - self.records), max(0, silence)
            self.heard, self.stretch = self.heard + new, self.stretch + silence
            self.longest_silence = max(self.longest_silence, self.silence, min(silence - new, _BURST))
            self.records, self.last_heard, self.silence = records, place, 0
            return False
        self.silence = silence
        share = self.heard / self.stretch if self.heard and self.stretch else _UNKNOWN_SHARE
        return silence > max(_MISSED / share, _LONGEST_SILENCES * self.longest_silence)


class QuietWatch:
    def __init__(self) -> None:
        self._habits: dict[Key, _Habit] = {}

    def update(self, snapshot: Snapshot) -> Set[Key]:
        models = {model.name: model for model in snapshot.models}
        earlier, self._habits, quiet = self._habits, {}, set()
        for stream in snapshot.streams:
            if stream.segment:
                key, model = (stream.model, stream.segment), models[stream.model]
                records = stream.windowed_records + model.open_records.get(stream.segment, 0)
                habit = self._habits[key] = earlier.get(key) or _Habit(records, model.records)
                if habit.is_quiet(records, model.records):
                    quiet.add(key)
        return quiet
