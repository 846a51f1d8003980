"""Estimate a sample's true class shares from a classifier's posteriors.

The names here load on first use, because they need scikit-learn and the daemon does not: it fits
the same methods through `driftwatch.quantifiers.catalog`.
"""

lazy from driftwatch.quantifiers.base import Quantifier
lazy from driftwatch.quantifiers.estimators import (
    ACC,
    CC,
    CDE,
    EMQ,
    MLPE,
    PACC,
    PCC,
    DyS,
    KDEyCS,
    KDEyHD,
    KDEyML,
)
lazy from driftwatch.quantifiers.fitted import ConvergenceWarning
lazy from driftwatch.quantifiers.stopping import MAE

__all__ = [
    "ACC",
    "CC",
    "CDE",
    "EMQ",
    "MAE",
    "MLPE",
    "PACC",
    "PCC",
    "ConvergenceWarning",
    "DyS",
    "KDEyCS",
    "KDEyHD",
    "KDEyML",
    "Quantifier",
]
