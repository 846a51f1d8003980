"""Get posteriors out of any scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.frames import FrameReader

_FOLDS = 5


def one_hot(labels: Ints, n_classes: int) -> Floats:
    return (labels[:, None] == np.arange(n_classes)).astype(np.float64)


def is_trained(classifier: Any) -> bool:
    """A booster of LightGBM or XGBoost has no `fit`: it exists only once it has been trained."""
    return isinstance(classifier, FrozenEstimator) or not hasattr(classifier, "fit")


class Scorer:
    """A trained classifier, and the way to read one column per class from it, in sorted label order."""

    def __init__(self, classifier: Any, X: Any, y: Any, *, fitted: bool, top_class_only: bool) -> None:
        self.prefit = fitted or is_trained(classifier)
        classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self._folds = int(min(_FOLDS, counts.min()))
        self._top_class_only = top_class_only
        self._soft = not top_class_only and hasattr(classifier, "predict_proba")
        if not (top_class_only or self._soft) and hasattr(classifier, "decision_function"):
            # Margins become probabilities. The inner folds must fit inside an outer training fold.
            inner = FrozenEstimator(classifier) if self.prefit else classifier
            self.model = CalibratedClassifierCV(inner, cv=max(2, self._folds - 1), ensemble=False).fit(X, y)
            self._soft = True
        else:
            self.model = classifier if self.prefit else _trained(classifier, X, y, codes)
        numbers = np.arange(len(classes))
        known = np.asarray(getattr(self.model, "classes_", classes))
        # XGBoost knows classes only by number. Which is which is then assumed, as a booster's order is.
        self._by_number = known.tolist() == numbers.tolist() != classes.tolist()
        self.names_its_classes = hasattr(self.model, "classes_") and not (self._by_number and self.prefit)
        if not self._by_number:
            _check_same_classes(known.tolist(), classes.tolist())
        self._columns = known.argsort()
        self._predictions = FrameReader((numbers if self._by_number else classes).tolist())

    def posteriors(self, X: Any) -> Floats:
        if self._soft:
            return np.asarray(self.model.predict_proba(X))[:, self._columns]
        # A booster's `predict` gives probabilities, and XGBoost's wants a matrix of its own.
        wants_matrix = hasattr(self.model, "inplace_predict") and not hasattr(X, "num_row")
        posteriors = self._predictions.read(
            (self.model.inplace_predict if wants_matrix else self.model.predict)(X)
        )
        return one_hot(posteriors.argmax(axis=1), len(self._columns)) if self._top_class_only else posteriors

    def held_out_posteriors(self, X: Any, y: Any, cv: Any) -> Floats:
        """Each row scored by a model that has not seen it. A model that came fitted has seen none."""
        if self.prefit:
            return self.posteriors(X)
        if cv is None:
            if self._folds < 2:
                raise ValueError("cross-validation needs at least two rows of each class")
            cv = StratifiedKFold(self._folds, shuffle=True, random_state=0)
        if self._by_number:
            y = np.unique(y, return_inverse=True)[1]
        if self._soft:
            return cross_val_predict(self.model, X, y, cv=cv, method="predict_proba")
        return self._predictions.read(cross_val_predict(self.model, X, y, cv=cv))


def _trained(classifier: Any, X: Any, y: Any, codes: Ints) -> Any:
    """On the labels, which its class weights may name, unless it takes only 0, 1, 2 and so on."""
    try:
        return clone(classifier).fit(X, y)
    except ValueError as error:
        if "classes" not in str(error) or np.array_equal(y, codes):
            raise
    return clone(classifier).fit(X, codes)


def _check_same_classes(known: list[Any], labelled: list[Any]) -> None:
    if unmatched := set(known) - set(labelled):
        if not set(labelled) <= set(known):
            raise ValueError(f"the estimator knows the classes {known}, but the labels are {labelled}")
        raise ValueError(f"the reference has no rows of class {', '.join(map(repr, sorted(unmatched)))}")
    if len(known) != len(labelled):
        raise ValueError(f"the labels name classes that the estimator lacks: it knows {known}")
