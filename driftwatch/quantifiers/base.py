"""The scikit-learn face that every quantifier shares."""

from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags

from driftwatch.arrays import Floats, Ints
from driftwatch.posteriors.frames import FrameReader
from driftwatch.posteriors.sanity import are_sorted, are_sorted_unlike, misreading, sorted_scores
from driftwatch.quantifiers.blas import is_too_small_for_threads, one_blas_thread
from driftwatch.quantifiers.catalog import OPTIONS, fit_method
from driftwatch.quantifiers.classifiers import Scorer, one_hot
from driftwatch.quantifiers.fitted import Fitted
from driftwatch.quantifiers.intervals import Assumption, HeldOutRows
from driftwatch.quantifiers.labels import encode_labels

Shares = dict[Any, float]
_NEARLY_ALL = 0.9  # as the first or last class seems to be, if each row's scores were sorted


class Quantifier(BaseEstimator):  # type: ignore[misc]
    """Estimates class shares. With no ``estimator``, X is posteriors: a column per class, sorted or named.

    After `fit`: ``classes_``, the trained ``estimator_`` (or None), and the fitted ``method_``.
    """

    _name: ClassVar[str]  # in the catalog
    _top_class_only: ClassVar[bool] = False
    _sums_over_reference: ClassVar[bool] = False  # so that even a small sample is much work
    cv: Any = None

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, estimator_fitted: bool = False) -> Self:
        """Train a copy of the estimator, and fit the method to its cross-validated posteriors.

        With ``estimator_fitted``, or a ``FrozenEstimator``, the estimator is used as it is, and X
        should be rows that it was not trained on.
        """
        classes, codes = encode_labels(y)
        scorer, reader, held_out = None, FrameReader(classes.tolist()), True
        if (classifier := self._classifier()) is not None:
            if len(classes) < 2:
                raise ValueError(
                    f"the labels must name at least two classes, not one class: {classes.tolist()}"
                )
            y = np.array(classes.tolist())[codes]  # scikit-learn refuses numbers of dtype object
            scorer = Scorer(classifier, X, y, fitted=estimator_fitted, top_class_only=self._top_class_only)
            held_out = self._wants_held_out_scores(codes)
            X = scorer.held_out_posteriors(X, y, self.cv) if held_out else scorer.posteriors(X)
        posteriors = reader.reference(X)
        self.method_ = self._fit_reference(posteriors, reader, classes.tolist(), codes, scorer)
        self.classes_, self._classes, self._reader = classes, classes.tolist(), reader
        self._scorer = scorer
        is_unseen = held_out or (scorer and scorer.prefit)
        self._held_out = HeldOutRows(posteriors, codes, self._classes) if is_unseen else None
        self.estimator_: Any = scorer and scorer.model
        return self

    def predict(self, X: Any) -> Shares:
        """The share of each class among the rows of X, as ``{class: share}``."""
        posteriors = self._posteriors(X)
        shares = self._estimate(self.method_, posteriors, self._classes)
        if self._scorer is None and max(shares[self._classes[0]], shares[self._classes[-1]]) > _NEARLY_ALL:
            self._refuse_if_sorted(posteriors)
        return shares

    def predict_interval(self, X: Any, assume: Assumption = "label-shift") -> dict[Any, tuple[float, float]]:
        """A 95% interval for each share of `predict`, as ``{class: (lower, upper)}``.

        It is the daemon's, for one window. ``assume="any"`` widens it for inputs that may have drifted.
        """
        posteriors = self._posteriors(X)
        if self._held_out is None:
            raise ValueError(
                f"an interval needs held-out scores, and {type(self).__name__} saw only those of the "
                "classifier's own training rows: fit it on other rows, with estimator_fitted=True"
            )
        shares = np.array(list(self._estimate(self.method_, posteriors, self._classes).values()))
        lower, upper = self._held_out.interval(posteriors, shares, assume)
        return dict(zip(self._classes, zip(lower.tolist(), upper.tolist(), strict=True), strict=True))

    def aggregate(self, posteriors: Any, train_posteriors: Any = None, train_labels: Any = None) -> Shares:
        """As `predict`, from posteriors. A reference given here is used for this call alone."""
        if train_labels is None:
            if train_posteriors is not None:
                raise ValueError("train_posteriors needs train_labels")
            self._check_fitted()
            return self._estimate(self.method_, self._reader.read(posteriors), self._classes)
        classes, codes = encode_labels(train_labels)
        reader = FrameReader(classes.tolist())
        if train_posteriors is None:
            if self._learns_from_scores():
                raise ValueError(f"{type(self).__name__} needs train_posteriors as well as train_labels")
            posteriors = FrameReader(classes.tolist()).reference(posteriors)
            train_posteriors = one_hot(codes, len(classes))  # only the label shares are read
        method = self._fit_reference(reader.reference(train_posteriors), reader, classes.tolist(), codes)
        return self._estimate(method, reader.read(posteriors), classes.tolist())

    @property
    def n_features_in_(self) -> int:
        """The classifier's; without one, the number of classes."""
        return len(self.classes_) if self.estimator_ is None else self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if hasattr(classifier := self._classifier(), "__sklearn_tags__"):
            tags.input_tags = get_tags(classifier).input_tags  # X goes to it untouched
        return tags

    def _classifier(self) -> Any:
        return self.estimator

    def _learns_from_scores(self) -> bool:
        """Whether the fit reads the reference's posteriors, and not just its label shares."""
        return True

    def _wants_held_out_scores(self, codes: Ints) -> bool:
        return self._learns_from_scores()

    def _checks_columns(self, n_classes: int) -> bool:
        """Whether columns in the wrong order would mislead. Most methods learn what each one means."""
        return False

    def _options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(OPTIONS[self._name])}

    def _fit_method(self, posteriors: Floats, codes: Ints, classes: list[Any]) -> Fitted:
        return fit_method(self._name, posteriors, codes, classes=classes, **self._options())

    def _fit_reference(
        self,
        posteriors: Floats,
        reader: FrameReader,
        classes: list[Any],
        codes: Ints,
        scorer: Scorer | None = None,
    ) -> Fitted:
        if len(codes) != len(posteriors):
            raise ValueError(f"the reference has {len(posteriors)} rows but {len(codes)} labels")
        if not scorer and self._learns_from_scores() and are_sorted(posteriors.T, codes):
            raise reader.refusal(sorted_scores(len(classes)))
        if self._checks_columns(len(classes)) and not (scorer and scorer.names_its_classes):
            with one_blas_thread:
                found = misreading(posteriors.T, codes, list(reader.classes))
            if found and scorer:
                raise ValueError(
                    f"{found.cause}; give the labels as the numbers that the model was trained on"
                )
            if found:
                raise reader.refusal(found)
        return self._fit_method(posteriors, codes, classes)

    def _refuse_if_sorted(self, posteriors: Floats) -> None:
        assert self._held_out
        reference, labels, _ = self._held_out.rows
        if are_sorted_unlike(reference.T, labels, posteriors.T):
            raise self._reader.refusal(sorted_scores(len(self._classes)))

    def _check_fitted(self) -> None:
        if not hasattr(self, "method_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _posteriors(self, X: Any) -> Floats:
        self._check_fitted()
        return self._reader.read(X if self._scorer is None else self._scorer.posteriors(X))

    def _estimate(self, method: Fitted, posteriors: Floats, classes: list[Any]) -> Shares:
        if is_too_small_for_threads(posteriors) and not self._sums_over_reference:
            shares = method.estimate(posteriors)
        else:
            with one_blas_thread:
                shares = method.estimate(posteriors)
        return dict(zip(classes, shares.tolist(), strict=True))
