"""When dropped records leave too little to judge by."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftwatch.verdicts.wording import percent

# As in the alert rules.
_WORRYING_SHARE = 0.05
_WORRYING_COUNT = 10
_BURSTS = 64  # kept within a span, which bounds memory however long a window takes


def faults(dropped: Mapping[str, int]) -> Counter[str]:
    """A record for a model that is not monitored is skipped, and is no fault."""
    return Counter(
        {reason: number for reason, number in dropped.items() if number and reason != "other_model"}
    )


@dataclass(frozen=True)
class Tally:
    used: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by reason

    @property
    def share(self) -> float:
        return self.dropped.total() / max(1, self.dropped.total() + self.used)

    @property
    def is_worrying(self) -> bool:
        return self.share > _WORRYING_SHARE and self.dropped.total() >= _WORRYING_COUNT

    def of_segment(self, segment: str, used: int, by_segment: Mapping[str, Counter[str]]) -> Tally:
        """Its own drops, and its part of those too broken to name a segment."""
        nameless = self.dropped - sum(by_segment.values(), Counter())
        part = Counter(
            {reason: round(number * used / max(1, self.used)) for reason, number in nameless.items()}
        )
        return Tally(used, part + by_segment.get(segment, Counter()))

    def describe(self, records: str) -> str:
        reason = "".join(f", most as {reason}" for reason, _ in self.dropped.most_common(1))
        return f"{percent(self.share)} of {records} were dropped{reason}"


@dataclass
class _Burst:
    """Drops that came while the count of used records went from `after` to `until`."""

    after: int
    until: int
    dropped: Counter[str]


class RecentDrops:
    """Follows running totals, in which a long good run would hide that every new record is dropped."""

    def __init__(self, used: int) -> None:
        """Nothing was dropped among the first `used` records."""
        self._used = used
        self._dropped: Counter[str] = Counter()
        self._unbroken: Counter[str] = Counter()  # since the last record that was used
        self._bursts: deque[_Burst] = deque()

    def update(self, used: int, dropped: Mapping[str, int], span: int) -> Tally:
        """The drops among the latest `span` used records; or, if more telling, those since the last one."""
        total = faults(dropped)
        new, bursts = total - self._dropped, self._bursts
        if used != self._used:
            self._unbroken = Counter()
        else:
            self._unbroken += new
        if new and bursts and used - bursts[-1].after <= span / _BURSTS:
            bursts[-1] = _Burst(bursts[-1].after, used, bursts[-1].dropped + new)
        elif new:
            bursts.append(_Burst(self._used, used, new))
        self._used, self._dropped = used, total
        while bursts and bursts[0].until <= used - span and bursts[0].until < used:
            bursts.popleft()
        if self._unbroken.total() >= _WORRYING_COUNT:
            return Tally(0, self._unbroken.copy())
        since = max(0, min(used - span, bursts[0].after if bursts else used))
        return Tally(used - since, sum((burst.dropped for burst in bursts), Counter()))
