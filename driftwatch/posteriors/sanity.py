"""The sanity check: signs that scores are not what they were read as. No shift in the classes brings any.

Another order. With q a row's scores over their class-balanced means, rescaled to sum to 1, the order that
maximises the sum over classes k of  mean(q[order[k]] | label k)  is found on half of the rows (Kuhn, 1955)
and tested on the other half, both ways round. Each class counts alike, whatever its share.

Sorted scores, of which the top class's confidence is the case of two classes. Every row falls, or every
row rises, from column to column. So may a rare class's honest scores, but those thin out before the tie,
where sorted ones are cut off at it; and their log odds predict the label with a slope near 1.

Without labels, all n rows near a tie fall on one side of it. If r is the largest share of any class's near
rows that do so in the reference, a mixture of the classes gives that with a chance of at most r^n. The same
bound holds of all the rows, but ordinary drift can break that one, so it only adds to the first.
"""

from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from driftwatch.arrays import Bools, Floats, Ints

_ROWS_USED = 20_000  # shared among the classes, so that a large reference takes no longer
_FEWEST_OF_A_CLASS = 4  # two for each half
_CERTAIN = 4.0  # standard errors, which chance gives once in 30,000 times
_FAR_BETTER = 0.15  # in standard deviations of one row; for two classes, an AUC under about 0.42
_NEAR_TIE = np.log(0.7 / 0.3)  # in log odds
_SURE = np.log(0.9 / 0.1)
# As many rows would lie just beyond the tie as just before it. With 12 there, none is a 1 in 4,000 chance.
_ROWS_AT_THE_TIE = 12
_UNLABELLED_AT_THE_TIE = 8  # fewer, since the reference has shown that rows cross it
BY_CHANCE, _SUSPECT = 1e-6, 1e-2
_REPEATS_COUNTED = 3  # a tree's leaf or a stuck model gives one score many times
_LEAST_SLOPE = 1 / 3  # a model three times too sure of itself still passes


class Misreading(NamedTuple):
    kind: Literal["order", "backwards", "confidence", "probability", "sorted", "predicted"]
    cause: str
    order: tuple[int, ...] = ()  # for each column as it was read, the class that it really holds

    def read_as(self, form: str) -> Misreading:
        """One class's probability, taken for a confidence, shows the same signs as the reverse."""
        if self.kind == form == "confidence":
            cause = "the confidence is one class's probability: it is low wherever the other is predicted"
            return Misreading("probability", cause)
        return self


def misreading(
    scores: Floats, labels: Ints, classes: list[str], evidence: str = "the labels"
) -> Misreading | None:
    """What is wrong with scores (classes, rows) beside their labels, if anything is."""
    rows = some_of_each_class(labels, len(classes))
    scores, labels = scores[:, rows], labels[rows]
    if are_sorted(scores, labels):
        return sorted_scores(len(classes))
    # Only classes that have rows can show which column is theirs, and only beside one another.
    shown = np.flatnonzero(np.bincount(labels) >= _FEWEST_OF_A_CLASS)
    rows = np.flatnonzero(np.isin(labels, shown))
    if len(shown) < 2 or not (
        among := _better_order(scores[shown][:, rows], shown.searchsorted(labels[rows]))
    ):
        return None
    order = np.arange(len(classes))
    order[shown] = shown[list(among)]
    return other_order(tuple(order.tolist()), classes, evidence)


def are_sorted(scores: Floats, labels: Ints) -> bool:
    return _is_sorted(scores, labels == 0) or _is_sorted(scores[::-1], labels == len(scores) - 1)


def are_sorted_unlike(reference: Floats, labels: Ints, scores: Floats) -> bool:
    """For scores that have no labels. `labels` are the reference's."""
    return any(_is_sorted_unlike(reference[::step], labels, scores[::step]) for step in (1, -1))


def sorted_scores(n_classes: int) -> Misreading:
    if n_classes == 2:
        cause = "the score is the top class's confidence, not one class's probability: it never crosses 0.5"
        return Misreading("confidence", cause)
    return Misreading("sorted", "each row's scores are sorted by size, so their places do not name a class")


def other_order(order: tuple[int, ...], classes: list[str], evidence: str) -> Misreading:
    if len(classes) == 2:
        first, second = classes
        cause = f"the scores run backwards: by {evidence}, what was read as {second!r} is {first!r}"
        return Misreading("backwards", cause, order)
    moved = [f"{classes[read]!r} is {classes[real]!r}" for read, real in enumerate(order) if read != real]
    listed = ", ".join(moved[:3]) + ", and so on" * (len(moved) > 3)
    cause = f"another order of the columns fits {evidence} far better: what was read as {listed}"
    return Misreading("order", cause, order)


def _margins(scores: Floats) -> Floats:
    """For each row, the least fall in log score from one column to the next. Ties are passed over."""
    logs = np.log(np.maximum(scores, 1e-12))
    falls = logs[:-1] - logs[1:]
    return np.where(np.abs(falls) < 1e-9, np.inf, falls).min(axis=0)


def _counted(values: Floats) -> int:
    """How many there are, where one value counts only a few times."""
    return int(np.minimum(np.unique(values, return_counts=True)[1], _REPEATS_COUNTED).sum())


def _is_cut_off_at_the_tie(scores: Floats, fewest: int) -> bool:
    """Whether scores that all fall from column to column range from sure ones right up to a tie."""
    margin = _margins(scores)
    near, at_the_tie = _counted(margin[margin < _NEAR_TIE]), _counted(margin[margin < _NEAR_TIE / 4])
    return at_the_tie >= max(fewest, near / 8) and _has_sure_rows(scores)


def _has_sure_rows(scores: Floats) -> bool:
    """A sigmoid applied twice also starts at 0.5, and can be calibrated. It never passes 0.73."""
    return len(scores) > 2 or bool((_top_log_odds(scores) > _SURE).mean() > 0.05)


def _top_log_odds(scores: Floats) -> Floats:
    return np.log(np.maximum(scores[0], 1e-4) / np.maximum(scores[1], 1e-4))


def _all_fall(scores: Floats) -> bool:
    """The first rows nearly always settle it."""
    return not any(np.count_nonzero(part[:-1] < part[1:]) for part in (scores[:, :64], scores))


def _is_sorted_unlike(reference: Floats, labels: Ints, scores: Floats) -> bool:
    if not _all_fall(scores) or not _is_cut_off_at_the_tie(scores, _UNLABELLED_AT_THE_TIE):
        return False
    usual, margin = _margins(reference), _margins(scores)

    def chance(reach: float) -> float:
        near = np.abs(usual) < reach
        same_side, all_near = (np.bincount(labels, rows) for rows in (near & (usual > 0), near))
        return ((same_side + 1) / (all_near + 2)).max() ** _counted(margin[margin < reach])

    return chance(_NEAR_TIE) < (_SUSPECT if chance(np.inf) < BY_CHANCE else BY_CHANCE)


def _is_sorted(scores: Floats, is_first_class: Bools) -> bool:
    if not _all_fall(scores) or is_first_class.all() or not is_first_class.any():
        return False
    if _is_cut_off_at_the_tie(scores, _ROWS_AT_THE_TIE):
        return True
    log_odds = _top_log_odds(scores)
    if log_odds.min() > _NEAR_TIE or not _has_sure_rows(scores):
        return False
    # Calibrated log odds differ between two classes by their variance within one.
    own, others = log_odds[is_first_class], log_odds[~is_first_class]
    error = np.sqrt(log_odds.var() * (1 / len(own) + 1 / len(others)))
    return bool(own.mean() - others.mean() + 2 * error < _LEAST_SLOPE * (own.var() + others.var()) / 2)


def some_of_each_class(labels: Ints, n_classes: int) -> Ints:
    """Rows spread evenly over each class, one class after another."""
    by_class = np.split(labels.argsort(kind="stable"), np.bincount(labels, minlength=n_classes).cumsum()[:-1])
    most = max(10, min(_ROWS_USED, 100 * _ROWS_USED // n_classes) // n_classes)
    return np.concatenate([rows[:: 1 + len(rows) // most] for rows in by_class])


def _better_order(scores: Floats, labels: Ints) -> tuple[int, ...] | None:
    """The labels are sorted, and every class has rows."""
    n_classes, rows = len(scores), np.arange(len(labels))
    relative = scores / np.maximum(_class_means(scores, labels).mean(axis=1, keepdims=True), 1e-300)
    relative /= np.maximum(relative.sum(axis=0), 1e-300)
    columns = _best_columns(relative, labels)
    if (columns == np.arange(n_classes)).all():
        return None
    moved_to = np.empty_like(labels)
    for parity in (0, 1):
        seen = rows % 2 == parity
        moved_to[~seen] = _best_columns(relative[:, seen], labels[seen])[labels[~seen]]
    moved = moved_to != labels
    gains = (relative[moved_to, rows] - relative[labels, rows])[moved]
    if not gains.any():
        return None
    _, codes, counts = np.unique(labels[moved], return_inverse=True, return_counts=True)
    mean, square = np.bincount(codes, gains) / counts, np.bincount(codes, gains**2) / counts
    variance = square - mean**2 + square / counts  # the last term, since a few rows can agree by chance
    is_certain = mean.sum() > _CERTAIN * np.sqrt((variance / counts).sum())
    is_large = mean.mean() > _FAR_BETTER * np.sqrt(variance.mean())
    return tuple(columns.argsort().tolist()) if is_certain and is_large else None


def _class_means(values: Floats, labels: Ints) -> Floats:
    """(columns, classes), from sorted labels."""
    counts = np.bincount(labels)
    return np.add.reduceat(values, counts.cumsum() - counts, axis=1) / counts


def _best_columns(relative: Floats, labels: Ints) -> Ints:
    """The column that suits each class."""
    means = _class_means(relative, labels) + 1e-9 * np.eye(len(relative))  # a tie changes nothing
    if ((columns := means.argmax(axis=0)) == np.arange(len(means))).all():
        return columns
    return linear_sum_assignment(means.T, maximize=True)[1]
