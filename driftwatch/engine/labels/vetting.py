"""Which labels may be believed.

Labels that come by themselves say little of the records that have none: a tenth that is missing can be
the whole of a rare class. And a window that is complete early may be so only because the slow class is not
in it. So each window is judged together with its *neighbours*, the windows just before it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import NO_LABEL
from driftwatch.engine.estimate.cuts import Cuts
from driftwatch.engine.labels.observation import Observation, Sample, combined, of_counts, of_sample, surprise
from driftwatch.engine.labels.picking import Picks
from driftwatch.engine.labels.problems import NOT_RANDOM, PICKS_UNANSWERED, SAMPLE_SKEWED
from driftwatch.engine.labels.reading import SHARES
from driftwatch.engine.labels.sketch import sketched_figures
from driftwatch.engine.labels.window import LabelledWindow, OwnSample

NEIGHBOURS = 16

# Missing labels are negligible if they could move no share by more than this, nor by this part of itself.
_NEGLIGIBLE, _NEGLIGIBLE_PART = 0.02, 0.1
# Where the estimate is provably wrong by this many times the unlabelled part, the worst that the missing
# labels can do adds less than a tenth to its error.
_OUTWEIGHS = 1.5
_RECENT = 4  # labelled windows
_MOST_SKIPPED = 0.3  # of a window's picks, by weight
_AGAINST_ONE_CLASS = 3.0  # log odds, 20 to 1
# A class with fewer picks than these may be absent by chance, or can be few of the skipped ones.
_FEWEST_TO_SHOW, _PART_OF_SKIPPED = 3.0, 0.25
_UNLIKE = 3.0  # standard deviations, between the scores of skipped picks and of all picks
_SKEWED = 3.5  # standard deviations. A fair sample is this far off once in 2,000.


class Vetted(NamedTuple):
    observation: Observation | None
    is_used: dict[str, bool]  # for each kind of label that the window has, by the reason to set it aside


def are_complete(counts: Ints, records: int, expected: Floats) -> bool:
    """Whether the labels that a window lacks could not change any of its shares much."""
    gap = 1 - sum(counts.tolist()) / records
    return gap <= 0 or (gap <= _NEGLIGIBLE + 1e-12 and gap <= _negligible_gap(counts / records, expected))


def is_complete(window: LabelledWindow) -> bool:
    return are_complete(window.counts[SHARES], window.reading.records, window.reading.terms.expected)


def vet(window: LabelledWindow, awaiting: Mapping[int, LabelledWindow], baseline: Floats) -> Vetted:
    number, is_used = window.reading.window, {}
    # One that no longer waits has had all its labels, and stands here as None.
    neighbours = [awaiting.get(each) for each in range(max(0, number - NEIGHBOURS), number)]
    if window.labels > window.drawn or is_complete(window):
        is_used[NOT_RANDOM] = _covers_enough(window, neighbours)
        if is_used[NOT_RANDOM]:
            whole = of_counts(window.reading, window.counts, window.unlabelled)
            return Vetted(whole, dict.fromkeys((NOT_RANDOM, PICKS_UNANSWERED, SAMPLE_SKEWED), True))
    observation = None
    if window.picks and window.picks.unanswered < 1:
        is_used[PICKS_UNANSWERED] = _is_answered(window, window.picks, neighbours)
        observation = _of_picks(window, window.picks) if is_used[PICKS_UNANSWERED] else None
    if window.sample:
        own = _of_own_sample(window, window.sample, neighbours, baseline)
        is_used[SAMPLE_SKEWED] = own is not None
        observation = combined(observation, own) if observation and own else observation or own
    return Vetted(observation, is_used)


def _negligible_gap(counted: Floats, expected: Floats) -> float:
    return min(_NEGLIGIBLE, _NEGLIGIBLE_PART * float(np.maximum(counted, expected).min())) + 1e-12


def _negligible(window: LabelledWindow) -> float:
    return _negligible_gap(window.counts[SHARES] / window.reading.records, window.reading.terms.expected)


def _are_negligible(window: LabelledWindow, gaps: list[float]) -> bool:
    """Of the neighbours' gaps. The worst is left out: one abandoned window is no pattern."""
    rest = sum(gaps) - max(gaps, default=0.0)
    return rest == 0 or rest <= len(gaps) * _negligible(window)


def _covers_enough(window: LabelledWindow, neighbours: list[LabelledWindow | None]) -> bool:
    labelled = [each for each in neighbours if each is None or each.labels > each.drawn]
    gaps = [each.unlabelled if each else 0.0 for each in labelled]
    if is_complete(window) and _are_negligible(window, gaps):
        return True
    if _OUTWEIGHS * window.unlabelled >= 1 - window.unlabelled:
        return False
    # To learn only from the windows that lack least would teach that the missing class is rarer than it is.
    if any(each and each.is_audited and not is_complete(each) for each in labelled[-_RECENT:]):
        return True
    # An estimate is provably wrong by as much as it is under the labels already counted.
    alike = [window, *(each for each in labelled if each and each.unlabelled < 0.5)]
    counted = np.array([each.counts[SHARES] / each.reading.records for each in alike])
    shortfall = counted - np.array([each.reading.terms.estimated[SHARES] for each in alike])
    gap = max(window.unlabelled, sum(each.unlabelled for each in alike) / len(alike))
    return len(alike) > 1 and float(np.maximum(shortfall.mean(axis=0), 0).sum()) > _OUTWEIGHS * gap


def _is_answered(window: LabelledWindow, picks: Picks, neighbours: list[LabelledWindow | None]) -> bool:
    if picks.unanswered > _MOST_SKIPPED:
        return False
    begun = [each.picks for each in neighbours if each and each.picks and each.picks.unanswered < 1]
    gaps = [each.unanswered for each in begun] + [0.0] * neighbours.count(None)
    if (not picks.unanswered or picks.unanswered <= _negligible(window)) and _are_negligible(window, gaps):
        return True
    return _are_skipped_at_random([each for each in (*begun, picks) if each.unanswered])


def _are_skipped_at_random(audits: list[Picks]) -> bool:
    """By their scores, the picks with no label must be like the rest, and plainly not all of one class."""
    posteriors = np.concatenate([each.posteriors for each in audits], axis=1)
    labels, cuts = np.concatenate([each.labels for each in audits]), Cuts([len(each.rows) for each in audits])
    usual, is_skipped = cuts.to_records(cuts.means(posteriors)), labels == NO_LABEL
    # If just class k were skipped, a pick would be so in proportion to its posterior of k. The floor
    # leaves room for a model that is now and then confidently wrong.
    odds = np.log(0.05 + 0.95 * posteriors / np.maximum(usual, 1e-9))
    if odds.dot(is_skipped).max() >= -_AGAINST_ONE_CLASS:
        return False
    # That holds only if the scores do point to class k, which its labels must show, if it is large enough.
    is_shown = np.vecdot(odds, labels == np.arange(len(odds))[:, None]) > 0
    is_small = posteriors.sum(axis=1) < max(_FEWEST_TO_SHOW, _PART_OF_SKIPPED * is_skipped.sum())
    apart, highest = posteriors - usual, posteriors[:, is_skipped].max(axis=1)
    scatter = cuts.to_records(cuts.means(apart * apart)).dot(is_skipped)
    unlike = surprise(apart.dot(is_skipped), scatter + 1e-9, highest / 2)
    return bool((is_shown | is_small).all() and np.abs(unlike).max() < _UNLIKE)


def _of_picks(window: LabelledWindow, picks: Picks) -> Observation:
    reading, variance = window.reading, picks.variance
    sample = Sample(1 / reading.records / picks.chances, picks.posteriors, picks.top, picks.labels)
    if picks.unanswered:
        come, answered = picks.labels != NO_LABEL, 1 - picks.unanswered
        weights = sample.weights[come] / answered
        sample = Sample(weights, picks.posteriors[:, come], picks.top[come], picks.labels[come])
        variance = (variance + picks.unanswered * reading.terms.spread / len(picks.rows)) / answered
    return of_sample(reading, sample, reading.terms.claimed, variance)


def _of_own_sample(
    window: LabelledWindow, own: OwnSample, neighbours: list[LabelledWindow | None], baseline: Floats
) -> Observation | None:
    """None if the sample's scores show that it was not drawn as its labels say."""
    if window.sketch is None or own.is_skewed:
        return None
    reading, claimed = window.reading, sketched_figures(window.sketch, baseline)
    sample = own.weighted(reading.records, baseline)
    squares = float(sample.weights.dot(sample.weights))
    own.tilt = sample.posteriors.dot(sample.weights) - claimed[SHARES]
    own.worth, own.heaviest = 1 / squares, float(sample.weights.max())
    sampled = [each for each in (*neighbours, window) if each and each.sample]
    if _is_skewed(sampled):
        for each in sampled:
            assert each.sample
            each.sample.is_skewed = True
        return None
    return of_sample(reading, sample, claimed, reading.terms.spread * max(0.0, squares - 1 / reading.records))


def _is_skewed(windows: list[LabelledWindow]) -> bool:
    classes = windows[0].counts.shape[1]
    tilt, variance, jump = np.zeros(classes), np.full(classes, 1e-9), 0.0
    for window in windows:
        own, reading = window.sample, window.reading
        if own and own.tilt is not None:
            # Each window counts by its labels, since one label's own weight says nothing by itself.
            labels, shares = len(own.labels), reading.terms.claimed[SHARES]
            tilt += labels * own.tilt
            scatter = np.maximum(shares * (1 - shares) - reading.terms.spread, reading.terms.spread / 20)
            variance += labels * labels / own.worth * scatter
            jump = max(jump, labels * own.heaviest)
    # A rare class's scores jump up, and never down.
    towards_rare = (tilt > 0) == (windows[-1].reading.terms.claimed[SHARES] < 0.5)
    return bool(np.abs(surprise(tilt, variance, jump * towards_rare)).max() > _SKEWED)
