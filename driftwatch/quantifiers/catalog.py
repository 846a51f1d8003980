"""Every method by its name in the daemon. Importing this loads no numpy."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any, NamedTuple

from pydantic import ValidationError
lazy import numpy as np

from driftwatch.errors import quoted, suggestion
from driftwatch.quantifiers.options import (
    CDEOptions,
    DySOptions,
    EMQOptions,
    KDEyHDOptions,
    KDEyOptions,
    MethodOptions,
)
lazy from driftwatch.arrays import Floats, Ints
lazy from driftwatch.posteriors.probabilities import as_posteriors
lazy from driftwatch.quantifiers.blas import one_blas_thread
lazy from driftwatch.quantifiers.fitted import Fitted
lazy from driftwatch.quantifiers.validation import check_reference


class _Method(NamedTuple):
    options: type[MethodOptions]
    module: str
    fit: str
    unmixes: bool = True  # so it has no single answer if any two classes score alike


_METHODS = {
    "emq": _Method(EMQOptions, "emq", "fit_emq"),
    "kdey-ml": _Method(KDEyOptions, "kdey", "fit_kdey_ml"),
    "kdey-hd": _Method(KDEyHDOptions, "kdey", "fit_kdey_hd"),
    "kdey-cs": _Method(KDEyOptions, "kdey", "fit_kdey_cs"),
    "pacc": _Method(MethodOptions, "counting", "fit_pacc"),
    "acc": _Method(MethodOptions, "counting", "fit_acc"),
    "dys": _Method(DySOptions, "dys", "fit_dys"),
    "cde": _Method(CDEOptions, "cde", "fit_cde", unmixes=False),
    "pcc": _Method(MethodOptions, "counting", "fit_pcc", unmixes=False),
    "cc": _Method(MethodOptions, "counting", "fit_cc", unmixes=False),
    "mlpe": _Method(MethodOptions, "counting", "fit_mlpe", unmixes=False),
}
OPTIONS: dict[str, type] = {name: method.options for name, method in _METHODS.items()}


def checked_options(name: str, options: Mapping[str, Any]) -> MethodOptions:
    """A method's options, each converted to its type. A ValueError names the first that is wrong."""
    if name not in _METHODS:
        raise ValueError(f"the quantifier must be one of {', '.join(_METHODS)}, not {name!r}")
    try:
        return _METHODS[name].options(**options)
    except ValidationError as error:
        problems = error.errors()
    key = str(problems[0]["loc"][0])
    known = [field.name for field in fields(OPTIONS[name])]
    if key not in known:
        hint = suggestion(key, known) or f"; it takes {', '.join(known) or 'none'}"
        raise ValueError(f"{name} has no option {key!r}{hint}")
    wanted = problems[0]["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    raise ValueError(f"{key} {wanted.partition(', unable')[0]}, not {quoted(options[key])}")


def fit_method(
    name: str, posteriors: Floats, labels: Ints, *, classes: Sequence[object] | None = None, **options: Any
) -> Fitted:
    """Fit a method to held-out posteriors (m, K) and their labels 0..K-1.

    ``classes`` names the columns in error messages.
    """
    settings, method = checked_options(name, options), _METHODS[name]
    fit = getattr(import_module(f"{__package__}.{method.module}"), method.fit)
    with one_blas_thread:
        posteriors, labels = as_posteriors(posteriors), np.asarray(labels, dtype=np.intp)
        names = range(posteriors.shape[1]) if classes is None else classes
        check_reference(posteriors, labels, names, every_pair=method.unmixes)
        return fit(posteriors, labels, settings)
