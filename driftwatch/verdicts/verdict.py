"""The verdict on a model or segment. It is green only if enough records were read and judged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median_low

from driftwatch.engine.report import Report
from driftwatch.verdicts.caveats import Watched
from driftwatch.verdicts.shifts import expected
from driftwatch.verdicts.wording import count

# With fewer, three standard errors of an even split pass 10 points, even for a perfect model.
_FEWEST_RECORDS = 200
# And a typical class must have been due this often, or it could double or vanish unseen.
_FEWEST_CASES = 3


class State(StrEnum):
    """Worst first."""

    SHIFTED = "Shifted"
    UNKNOWN = "Unknown"
    STALE = "Stale"
    UNRELIABLE = "Unreliable"
    TOO_WILD = "Too wild"
    CATCHING_UP = "Catching up"
    GONE = "Gone"
    QUIET = "Quiet"
    WAITING = "Waiting"
    TOO_FEW = "Too few records"
    STEADY = "No shift"


_RANKS = {state: rank for rank, state in enumerate(State)}


@dataclass(frozen=True)
class Verdict:
    model: str
    segment: str
    states: list[State]  # the leading one first
    sentence: str
    brief: str  # for a list
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # why the sentence is not the whole truth
    recalled: list[str] = field(default_factory=list)  # shifts that are over
    runbook: str = ""  # the section that says what to do

    def urgency(self) -> int:
        """0 is the worst. A segment that is merely small, new or quiet comes after all that were judged."""
        rank = min(_RANKS[state] for state in self.states)
        is_minor = self.segment and self.states[0] in (State.QUIET, State.WAITING, State.TOO_FEW)
        return rank + len(State) if is_minor and rank else rank


def worst_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Equals go by name, so that the list holds still while nothing changes."""
    return sorted(verdicts, key=lambda each: (each.urgency(), each.model, each.segment))


def no_shift(verb: str, follows_baseline: bool, watched: Watched) -> str:
    usual = "baseline" if follows_baseline else "expected share"
    return f"No {'watched ' * bool(watched)}class {verb} from its {usual}."


def too_few(records: int, report: Report) -> str | None:
    """Why the absence of an alert over so many records says nothing, if it does not."""
    needed = max(_FEWEST_RECORDS, round(_FEWEST_CASES / max(median_low(expected(report).values()), 1e-4)))
    if records >= needed:
        return None
    return f"{count(records, 'record')} cannot rule out a shift, which takes at least {needed:,}"
