"""Signs, in a reference alone, that it is not a plain sample of traffic that the model had not seen.

Each is only a sign, which a sample of real traffic settles either way. `python -m benchmarks.trust check`
tries the constants on honest references and on spoilt ones.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit

from driftwatch.arrays import Floats
from driftwatch.engine.reference.reference import Reference
from driftwatch.preflight.concerns import Concern
from driftwatch.quantifiers.calibration import Calibration
from driftwatch.verdicts.wording import named, percent

_CERTAIN = 4.0  # standard errors
# How many rows of other classes outscore a row, if there is one of each.
_FLAWLESS, _NEARLY_FLAWLESS = 0.0005, 0.02
_TIMID = 1.5  # the factor by which calibration has to sharpen the log odds
_MISTAKES_OWED = 10  # that the scores claim; a model that makes none of them has seen the rows
_OVERSAMPLED = np.log(2.5)  # in log odds; honest models that are merely miscalibrated stay under it
_HIGH_FLOOR = 0.03  # of a score's mean
_ROWS_FOR_AN_EDGE, _VALUES_FOR_AN_EDGE = 200, 30
# Rows at the floor, over what an even spread would put there. A tail has fewer, and a tree's leaf more.
_EVEN = (0.7, 2.5)


def signs_of_a_poor_sample(
    reference: Reference, calibration: Calibration, areas: Floats, has_traffic: bool
) -> Iterator[Concern]:
    """`areas` are those under each class's ROC curve."""
    signs = (
        _chosen_by_score(reference) or _training_rows(reference, calibration, areas),
        _resampled(reference, calibration) if reference.sampled_rows else None,
    )
    for verdict, text in filter(None, signs):
        yield Concern(verdict, text + " Pass --traffic to settle it." * (not has_traffic))


def _training_rows(reference: Reference, calibration: Calibration, areas: Floats) -> Concern | None:
    """On rows that it was fitted to, a flexible model ranks almost without fault, and beats its claims."""
    scores = reference.scores
    outscored = (1 - areas).mean() * (len(scores) - 1)
    is_timid = calibration.scale.mean() > _TIMID
    if outscored > (_NEARLY_FLAWLESS if is_timid else _FLAWLESS):
        return None
    owed = (1 - scores.max(axis=0)).sum()
    is_plain = outscored <= _FLAWLESS and is_timid and owed >= _MISTAKES_OWED
    return Concern(
        "no" if is_plain else "limits",
        f"The reference {'looks like' if is_plain else 'may be'} training rows: the scores tell its classes "
        f"apart almost without fault{', and better than they claim to' * bool(is_timid)}. "
        "Use rows that the model has not seen.",
    )


def _chosen_by_score(reference: Reference) -> Concern | None:
    for name, row in zip(reference.classes, reference.scores, strict=True):
        if _is_cut_off_below(row):
            return _only_reviewed(f"the score of {named(name)} is cut off below {row.min():.3g}")
    if _is_cut_off_below(1 - reference.scores.max(axis=0)):
        return _only_reviewed(f"the top score is cut off above {reference.scores.max():.3g}")
    return None


def _only_reviewed(edge: str) -> Concern:
    return Concern(
        "no",
        f"The reference looks chosen by its scores, as reviewed rows are: {edge}. "
        "Use a random sample of all traffic.",
    )


def _is_cut_off_below(scores: Floats) -> bool:
    """Whether the lowest fifth of the scores, in log odds, is as dense at its very start as elsewhere."""
    if len(scores) < _ROWS_FOR_AN_EDGE or scores.min() <= _HIGH_FLOOR * scores.mean():
        return False
    if len(np.unique(scores)) < _VALUES_FOR_AN_EDGE:
        return False
    log_odds = logit(np.sort(scores).clip(max=1 - 1e-9))
    width = log_odds[len(scores) // 5] - log_odds[0]
    density = 25 * np.mean(log_odds <= log_odds[0] + width / 5)
    return bool(_EVEN[0] < density < _EVEN[1])


def _resampled(reference: Reference, calibration: Calibration) -> Concern | None:
    """A minor class is far commoner than its scores say, with and without allowing for their temperature.

    The opposite is no sign: a model that was trained on balanced classes overstates its rare ones.
    """
    shares, bias = reference.baseline, calibration.bias
    biases = (bias - bias.dot(shares)) / (1 - shares)  # against the other classes' mean
    for k in np.flatnonzero(biases > _OVERSAMPLED).tolist():
        row, is_own = reference.scores[k], reference.labels == k
        raised = expit(logit(row.clip(1e-9, 1 - 1e-9)) + _OVERSAMPLED)
        error = (is_own - row).std() / np.sqrt(len(row))
        if row.mean() < 1 / len(shares) and shares[k] > max(raised.mean(), row.mean() + _CERTAIN * error):
            name = named(reference.classes[k])
            return Concern(
                "limits",
                f"The reference looks resampled: {name} is {percent(shares[k])} of its rows, where its "
                f"scores average {percent(row.mean())}. If it is, ordinary traffic would alert: give the "
                f"true shares with --baseline {name}=SHARE.",
            )
    return None
