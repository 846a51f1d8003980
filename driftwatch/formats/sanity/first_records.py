"""The sanity check of a stream's first records, which seldom have labels and are held to the reference.

Under any shift in the classes, a stream is a mixture of the reference's classes. Records are refused only
if no mixture could give them, and a way of misreading them would:

Sorted. See `posteriors.sanity`.

Predicted classes. All n rows are exactly 0 or 1. If r is the largest share of any class's rows that
would be so if they were rounded, a mixture gives that with a chance of at most r^n.

Another order. Over cells of top class and confidence, the records are far from every mixture in total
variation, and with their columns reordered they look like the reference's ordinary traffic.

Records that do have labels are checked as a reference is. So are those with a predicted class beside their
scores, which agrees with them at least as well as the truth does.
"""

from functools import cached_property

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import NO_LABEL, top_class
from driftwatch.posteriors.sanity import (
    BY_CHANCE,
    Misreading,
    are_sorted_unlike,
    misreading,
    other_order,
    some_of_each_class,
    sorted_scores,
)
from driftwatch.quantifiers.quadratic import simplex_least_squares

_FEWEST, _MOST = 50, 4000  # records that are judged; they are judged again each time their number doubles
_ROUNDS_TO_1 = 0.995
_ROWS_IN_A_CELL, _CELLS = 15, 16  # the least rows in each, and the most cells in all, or one for each class
_FAR, _ALIKE = 0.2, 0.1  # in total variation, beyond sampling noise


class FirstRecords:
    """Judges a stream until it has passed. A refusal stands until later records are clearly different."""

    def __init__(self, scores: Floats, labels: Ints, classes: list[str]) -> None:
        self.passed = False
        self._classes = classes
        rows = some_of_each_class(labels, len(classes))
        self._reference, self._labels = scores.take(rows, axis=1), labels[rows]
        self._counts = np.bincount(self._labels)
        self._shares = np.bincount(labels) / len(labels)
        self._refusal: Misreading | None = None
        self._held: list[tuple[Floats, Ints]] = []  # scores, and (2, records): labels and predicted classes
        self._count, self._next_look = 0, _FEWEST

    @property
    def room(self) -> int:
        """How many more records are sure to pass."""
        return 0 if self._refusal else self._next_look - self._count - 1

    def check(self, scores: Floats, labels: Ints | None, predicted: Ints | None = None) -> Misreading | None:
        """Why these records (classes, records) must not be used, if there is a reason."""
        count = min(_MOST - self._count, scores.shape[1])
        named = np.array([_first(count, labels), _first(count, predicted)])
        self._held.append((scores[:, :count].copy(), named))
        self._count += count
        if self._count < self._next_look:
            return self._refusal
        scores, named = (np.concatenate(parts, axis=1) for parts in zip(*self._held, strict=True))
        either = np.where(named[0] == NO_LABEL, named[1], named[0])
        if not (self._refusal and self._is_still_so(self._refusal, scores, either)):
            self._refusal = self._misreading(scores, named)
        if self._refusal:
            self._held, self._count, self._next_look = [], 0, _FEWEST
        else:
            self.passed, self._next_look = self._count == _MOST, min(2 * self._count, _MOST)
            self._held = [] if self.passed else [(scores, named)]
        return self._refusal

    def _misreading(self, scores: Floats, named: Ints) -> Misreading | None:
        if are_sorted_unlike(self._reference, self._labels, scores):
            return sorted_scores(len(scores))
        if self._are_predicted_classes(scores):
            return Misreading("predicted", "every score is exactly 0 or 1, unlike the reference's")
        for labels, evidence in zip(named, ("the labels", "the predicted classes"), strict=True):
            labelled = labels != NO_LABEL
            known = scores[:, labelled], labels[labelled]
            is_suspect = labelled.sum() >= _FEWEST and self._labels_disagree(*known)
            if is_suspect and (found := misreading(*known, self._classes, evidence)):
                return found
        order = self._order_like_the_reference(scores)
        return other_order(order, self._classes, "the reference") if order else None

    def _is_still_so(self, refusal: Misreading, scores: Floats, labels: Ints) -> bool:
        if refusal.kind == "predicted":
            return _are_whole(scores)
        if not refusal.order:
            return any((scores[:-1] * sign >= scores[1:] * sign).all() for sign in (1, -1))
        mended = scores[np.argsort(refusal.order)]
        if len(rows := np.flatnonzero(labels != NO_LABEL)):
            return bool(mended[labels[rows], rows].sum() > scores[labels[rows], rows].sum())
        usual = self._reference.dot(self._weights)
        return bool(np.abs(mended.mean(axis=1) - usual).sum() < np.abs(scores.mean(axis=1) - usual).sum())

    def _are_predicted_classes(self, scores: Floats) -> bool:
        if not _are_whole(scores):
            return False
        confidence = self._reference.max(axis=0)
        chance = ((np.bincount(self._labels, confidence >= _ROUNDS_TO_1) + 1) / (self._counts + 1)).max()
        # A model that can be wholly sure, as trees are, is so for long stretches. Each counts once.
        stretches = np.count_nonzero(np.diff(scores.argmax(axis=0)))
        return bool(chance ** (stretches if (confidence == 1).any() else scores.shape[1]) < BY_CHANCE)

    @cached_property
    def _weights(self) -> Floats:
        """What each kept row of the reference stands for."""
        return (self._shares / self._counts)[self._labels]

    @cached_property
    def _cells(self) -> tuple[_Cells, Floats]:
        """With the reference's share in each."""
        cells = _Cells(self._reference)
        return cells, cells.shares(self._reference, self._weights)

    @cached_property
    def _cells_by_class(self) -> Floats:
        own_rows = np.split(self._reference, self._counts.cumsum()[:-1], axis=1)
        return np.array([self._cells[0].shares(own) for own in own_rows]).T

    def _labels_disagree(self, scores: Floats, labels: Ints) -> bool:
        """Whether the model is wrong far more often than its reference says. Drift alone can do that too."""
        recall = np.bincount(self._labels, self._reference.argmax(axis=0) == self._labels) / self._counts
        return bool((scores.argmax(axis=0) == labels).mean() < recall[labels].mean() - _ALIKE)

    def _order_like_the_reference(self, scores: Floats) -> tuple[int, ...]:
        weights, count = self._weights, scores.shape[1]
        order = np.empty(len(scores), np.intp)
        order[scores.mean(axis=1).argsort()] = self._reference.dot(weights).argsort()
        if (order == np.arange(len(order))).all():
            return ()
        cells, usual = self._cells
        noise = np.sqrt(usual * (1 / count + weights.dot(weights))).sum() / 2
        if noise > _FAR or _distance(cells.shares(scores[order.argsort()]), usual) > _ALIKE + noise:
            return ()
        by_class, as_read = self._cells_by_class, cells.shares(scores)
        mixture = simplex_least_squares(by_class, as_read).weights
        fitted = by_class.dot(mixture)
        # A cell that a small class has not shown may still hold a row or so of it.
        variance = fitted / count + (by_class + 1 / self._counts).dot(mixture**2 / self._counts)
        return (
            tuple(order.tolist()) if _distance(as_read, fitted) > _FAR + np.sqrt(variance).sum() / 2 else ()
        )


class _Cells:
    """Each top class, cut at quantiles of its confidence in the reference."""

    def __init__(self, reference: Floats) -> None:
        top, confidence = top_class(reference)
        edges = []
        for k in range(len(reference)):
            own = confidence[top == k]
            parts = min(len(own) // _ROWS_IN_A_CELL, _CELLS // len(reference))
            inner = np.quantile(own, np.arange(1, parts) / parts) if parts > 1 else np.empty(0)
            edges += [2.0 * k, *(2 * k + inner + 1e-9)]
        self._edges = np.unique(edges)

    def shares(self, scores: Floats, weights: Floats | None = None) -> Floats:
        top, confidence = top_class(np.ascontiguousarray(scores))
        cells = self._edges.searchsorted(2 * top + confidence) - 1
        counts = np.bincount(cells, weights, len(self._edges))
        return counts / counts.sum()


def _first(count: int, classes: Ints | None) -> Ints:
    return np.full(count, NO_LABEL) if classes is None else classes[:count]


def _are_whole(scores: Floats) -> bool:
    return bool(scores.max(axis=0).min() == 1)


def _distance(first: Floats, second: Floats) -> float:
    return float(np.abs(first - second).sum() / 2)
