"""A reason for a verdict of less than yes."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from driftwatch.arrays import Bools
from driftwatch.verdicts.wording import listing, named

Verdict = Literal["yes", "limits", "no"]
BEST_FIRST: tuple[Verdict, ...] = ("yes", "limits", "no")


class Concern(NamedTuple):
    verdict: Verdict
    text: str


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=BEST_FIRST.index, default="yes")


def listed(classes: list[str], chosen: Bools) -> str:
    return listing([named(classes[k]) for k in np.flatnonzero(chosen).tolist()])


def points(share: float) -> str:
    return f"{100 * share:.2g}" if share < 0.1 else f"{100 * share:.0f}"
