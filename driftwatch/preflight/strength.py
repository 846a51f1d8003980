"""Whether a reference is large enough, and its model sharp and steady enough, for the tolerance.

However long the stream, its shares are no surer than the reference. With v the variance that one record
adds to a class's reading and n the reference's rows, a shift under z √(v / n) cannot be told from the
reference's own error. A weak model has a large v.
"""

from collections.abc import Iterator

import numpy as np

from driftwatch.arrays import Bools, Floats, Ints
from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.preflight.concerns import Concern, listed, points

# Areas under the curve. Between two even classes, the first takes 8 records to tell as much as one
# label and the second 14, and any change in the inputs is magnified as much as sampling is.
_WEAK, _TOO_WEAK = 0.7, 0.66
_BLURRED, _TOO_BLURRED = 2.5, 4.0  # tolerances
_ENOUGH = 2.0  # tolerances: the shift that the advice aims to show
_HUGE = 0.15  # a shift that no useful monitor misses


def areas_under_curve(scores: Floats, labels: Ints) -> Floats:
    """For each class, the chance that one of its rows outscores one of another's. A tie counts half."""
    areas = np.empty(len(scores))
    for k, row in enumerate(scores):
        own, others = row[labels == k], np.sort(row[labels != k])
        beaten = others.searchsorted(own, "left") + others.searchsorted(own, "right")
        areas[k] = beaten.mean() / (2 * len(others))
    return areas


def shortcomings(
    reference: Reference, whole: FittedReference, areas: Floats, window: int
) -> Iterator[Concern]:
    """Only of the classes that may alert."""
    watched = whole.rule.alerts_up | whole.rule.alerts_down
    if (weak := watched & (areas < _WEAK)).any():
        yield Concern(
            "no" if _most(areas < _TOO_WEAK, watched) else "limits",
            f"The model is too weak for {listed(reference.classes, weak)}: an area under the ROC curve of "
            f"{areas[weak].min():.2f} leaves its share to noise and drift. Label a sample, with --audit.",
        )
    yield from _too_small(reference, whole, window, watched & (areas >= _TOO_WEAK))
    if (wild := watched & np.isin(np.arange(len(areas)), whole.too_wild)).any():
        yield Concern(
            "no" if _most(wild, watched) else "limits",
            f"The traffic is too wild to watch for {listed(reference.classes, wild)}: ordinary windows "
            "swing so far that an incident can hide in them. Try a longer --window.",
        )


def _too_small(
    reference: Reference, whole: FittedReference, window: int, watched: Bools
) -> Iterator[Concern]:
    chance = whole.rule.chance
    # A later version has the first one's baseline, and its own error within each class.
    within = whole.estimator.unmixer.at_baseline.reference_error.dot(whole.baseline**2)
    blur = chance.threshold(window) * np.sqrt(np.maximum(chance.variance / chance.reference_rows, within))
    # A tolerance of 0 asks for whatever can be seen.
    tolerances = np.divide(blur, chance.tolerance, out=np.zeros(len(blur)), where=chance.tolerance > 0)
    is_huge = blur > np.maximum(_HUGE, chance.tolerance)
    if not (blurred := watched & (is_huge | (tolerances > _BLURRED))).any():
        return
    excess = np.maximum(tolerances / _ENOUGH, is_huge * blur / (_HUGE / _ENOUGH))
    k = int(np.argmax(excess * blurred))
    rows = float(f"{len(reference.labels) * excess[k] ** 2:.1g}")
    yield Concern(
        "no" if _most(is_huge | (tolerances > _TOO_BLURRED), watched) else "limits",
        f"The reference is too small for {listed(reference.classes, blurred)}: its own error can hide "
        f"a {points(blur[k])}-point shift, where the tolerance is {points(chance.tolerance[k])}. "
        f"Give it about {rows:,.0f} rows{', or raise --tolerance' * (not is_huge[k])}.",
    )


def _most(chosen: Bools, watched: Bools) -> bool:
    return bool(chosen[watched].mean() >= 0.5)
