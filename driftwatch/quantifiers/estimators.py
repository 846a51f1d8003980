"""The quantifiers as scikit-learn estimators. Each only names a method and holds its options.

>>> scores = [0.2, 0.2, 0.2, 0.2, 0.8, 0.2, 0.8, 0.8, 0.8, 0.8]
>>> quantifier = EMQ().fit(scores, ["ham"] * 5 + ["spam"] * 5)
>>> round(quantifier.predict([0.8] * 13 + [0.2] * 7)["spam"], 4)
0.75
"""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self, cast

import numpy as np
from sklearn.utils import check_random_state

from driftwatch.arrays import Floats, Ints
from driftwatch.quantifiers.base import Quantifier, Shares
from driftwatch.quantifiers.counting import FittedMLPE
from driftwatch.quantifiers.emq import FittedEMQ
from driftwatch.quantifiers.one_pass import count_if_sound, mean_if_sound
from driftwatch.quantifiers.options import (
    Bandwidth,
    CalibrationFallback,
    CalibrationKind,
    CDEOptions,
    Criterion,
    DySOptions,
    EMQOptions,
    KDEyHDOptions,
    KDEyOptions,
    SolverName,
)
from driftwatch.quantifiers.stopping import MAE

_DOUBLE = np.dtype(float)


class _FromLabelShares(Quantifier):
    _plain_row: tuple[int, ...] | None = None  # the shape of a row, if arrays of posteriors are taken

    def _learns_from_scores(self) -> bool:
        return False

    def _checks_columns(self, n_classes: int) -> bool:
        return self._name != "mlpe"

    def fit(self, X: Any, y: Any, estimator_fitted: bool = False) -> Self:
        super().fit(X, y, estimator_fitted)
        self._plain_row = self.classes_.shape if self._scorer is None and self._reader.takes_arrays else None
        return self

    def _is_plain(self, X: Any) -> bool:
        """Whether X is an array of the right shape, and this is fitted to posteriors."""
        return type(X) is np.ndarray and X.shape[1:] == self._plain_row and X.dtype == _DOUBLE and len(X) > 0


class _CrossValidated(Quantifier):
    def __init__(self, estimator: Any = None, *, cv: Any = None) -> None:
        super().__init__(estimator)
        self.cv = cv


class _OnePass(_FromLabelShares):
    """So cheap that a plain array of posteriors takes a short cut."""

    _if_sound: Callable[[Floats], Floats | None]  # each subclass's own

    def fit(self, X: Any, y: Any, estimator_fitted: bool = False) -> Self:
        super().fit(X, y, estimator_fitted)
        self._blank = dict.fromkeys(self._classes, 0.0)  # quicker to copy and fill than a dict is to grow
        return self

    def predict(self, X: Any) -> Shares:
        if not self._is_plain(X) or (shares := self._if_sound(X)) is None:
            return super().predict(X)
        by_class = self._blank.copy()
        by_class.update(zip(self._classes, shares.tolist(), strict=True))
        return by_class


class MLPE(_FromLabelShares):
    """The reference's label shares, whatever the sample: the baseline to beat."""

    _name = "mlpe"

    def fit(self, X: Any, y: Any, estimator_fitted: bool = False) -> Self:
        super().fit(X, y, estimator_fitted)
        self._shares = dict(zip(self._classes, cast(FittedMLPE, self.method_).prior.tolist(), strict=True))
        return self

    def predict(self, X: Any) -> Shares:
        """An array of posteriors is checked for its shape alone, since its values are not used."""
        return self._shares.copy() if self._is_plain(X) else super().predict(X)


class CC(_OnePass):
    """Classify and count: the share of each top class."""

    _name = "cc"
    _if_sound = staticmethod(count_if_sound)
    _top_class_only = True


class PCC(_OnePass):
    """The mean posterior."""

    _name = "pcc"
    _if_sound = staticmethod(mean_if_sound)


class ACC(_CrossValidated):
    """CC, adjusted by the held-out confusion matrix and kept on the simplex."""

    _name = "acc"
    _top_class_only = True


class PACC(_CrossValidated):
    """PCC, adjusted by each class's held-out mean posterior and kept on the simplex (soft BBSE)."""

    _name = "pacc"


class DyS(_CrossValidated):
    """Matches score histograms, one class against the rest; the median over the bin counts ``bins``."""

    _name = "dys"

    def __init__(
        self, estimator: Any = None, *, bins: tuple[int, ...] = DySOptions.bins, cv: Any = None
    ) -> None:
        super().__init__(estimator, cv=cv)
        self.bins = bins


class CDE(_FromLabelShares):
    """Counts above a threshold that it moves to suit the count. Biased even where nothing shifts.

    ``init_cfp`` is the first cost of a false positive, against 1 for a false negative. ``n_jobs``
    threads share the one-vs-rest problems.
    """

    _name = "cde"

    def __init__(
        self,
        estimator: Any = None,
        tol: float = CDEOptions.tol,
        max_iter: int = CDEOptions.max_iter,
        init_cfp: float = CDEOptions.init_cfp,
        strategy: str = CDEOptions.strategy,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(estimator)
        self.tol = tol
        self.max_iter = max_iter
        self.init_cfp = init_cfp
        self.strategy = strategy
        self.n_jobs = n_jobs


class EMQDetails(NamedTuple):
    prevalence: Shares
    posteriors: Floats  # (n, K), corrected to the estimated shares
    path: Floats  # (iterations + 1, K), from the reference's shares to the estimate
    converged: bool


class EMQ(_CrossValidated):
    """The class shares of maximum likelihood, after an optional calibration.

    ``calib_function="auto"`` leaves the posteriors as they are if the reference shows them to be
    calibrated, and otherwise uses BCTS. ``None`` never calibrates.

    It stops at the optimum; ``tol`` and ``criteria`` can only ask for more. ``solver="em"`` takes
    plain E and M steps to the same answer, and may need a far higher ``max_iter``.
    """

    _name = "emq"

    def __init__(
        self,
        estimator: Any = None,
        tol: float = EMQOptions.tol,
        max_iter: int = EMQOptions.max_iter,
        calib_function: CalibrationKind | None = "auto",
        on_calib_error: CalibrationFallback = "backup",
        criteria: Criterion | Callable[[Floats, Floats], float] = MAE,
        *,
        solver: SolverName = EMQOptions.solver,
        cv: Any = None,
    ) -> None:
        super().__init__(estimator, cv=cv)
        self.tol = tol
        self.max_iter = max_iter
        self.calib_function = calib_function
        self.on_calib_error = on_calib_error
        self.criteria = criteria
        self.solver = solver

    def predict_details(self, X: Any) -> EMQDetails:
        """The estimate, with the corrected posteriors and the path of the iterations."""
        posteriors = self._posteriors(X)
        method = cast(FittedEMQ, self.method_)
        likelihoods = method.likelihoods(posteriors)
        solution = method.solve(likelihoods)
        joint = likelihoods.T * solution.shares
        prevalence = dict(zip(self._classes, solution.shares.tolist(), strict=True))
        corrected = joint / joint.sum(axis=1, keepdims=True)
        return EMQDetails(prevalence, corrected, np.array(solution.path), solution.converged)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's posteriors, corrected to the class shares of X as a whole."""
        return self.predict_details(X).posteriors

    def _learns_from_scores(self) -> bool:
        return self.calib_function not in (None, "auto")

    def _wants_held_out_scores(self, codes: Ints) -> bool:
        # A class of one row cannot be held out, which is no reason for the default to fail.
        can_hold_out = bool(np.bincount(codes).min() > 1)
        return self._learns_from_scores() or (self.calib_function == "auto" and can_hold_out)

    def _checks_columns(self, n_classes: int) -> bool:
        """A calibration that was asked for fails on two backward columns, as `on_calib_error` says."""
        return n_classes > 2 or not self._learns_from_scores()

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if callable(self.criteria):
            del options["criteria"]
        return options

    def _fit_method(self, posteriors: Floats, codes: Ints, classes: list[Any]) -> FittedEMQ:
        method = cast(FittedEMQ, super()._fit_method(posteriors, codes, classes))
        if callable(self.criteria):
            return replace(method, stop=method.stop._replace(criteria=self.criteria))
        return method


class _KDEy(_CrossValidated):
    _sums_over_reference = True

    def __init__(
        self,
        estimator: Any = None,
        bandwidth: Bandwidth = KDEyOptions.bandwidth,
        *,
        learner: Any = None,
        random_state: Any = KDEyOptions.random_state,
        cv: Any = None,
    ) -> None:
        super().__init__(estimator, cv=cv)
        self.bandwidth = bandwidth
        self.learner = learner
        self.random_state = random_state

    @property
    def bandwidth_(self) -> float:
        """The bandwidth in use, which ``bandwidth="auto"`` chose."""
        self._check_fitted()
        return cast(Any, self.method_).bandwidth

    def _classifier(self) -> Any:
        if self.estimator is not None and self.learner is not None:
            raise ValueError("estimator and learner are two names for the classifier: give only one")
        return self.estimator if self.learner is None else self.learner

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if not isinstance(self.random_state, Integral):
            options["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        return options


class KDEyML(_KDEy):
    """The mixture of the classes' kernel densities under which the sample is most likely."""

    _name = "kdey-ml"


class KDEyCS(_KDEy):
    """The mixture of the classes' kernel densities nearest the sample's, by Cauchy-Schwarz divergence."""

    _name = "kdey-cs"


class KDEyHD(_KDEy):
    """The mixture of the classes' kernel densities nearest the sample's, by Hellinger distance.

    The distance is an integral, taken over ``montecarlo_trials`` draws that are made in `fit`.
    """

    _name = "kdey-hd"

    def __init__(
        self,
        estimator: Any = None,
        bandwidth: Bandwidth = KDEyOptions.bandwidth,
        *,
        montecarlo_trials: int = KDEyHDOptions.montecarlo_trials,
        learner: Any = None,
        random_state: Any = KDEyOptions.random_state,
        cv: Any = None,
    ) -> None:
        super().__init__(estimator, bandwidth, learner=learner, random_state=random_state, cv=cv)
        self.montecarlo_trials = montecarlo_trials
