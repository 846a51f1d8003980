"""Small references and windows whose right answers are known."""

from functools import partial

import numpy as np

from driftwatch.quantifiers import ACC, CC, CDE, EMQ, MLPE, PACC, PCC, DyS, KDEyCS, KDEyHD, KDEyML

CALIBRATIONS = ("ts", "bcts", "nbvs", "vs")
# Those that correct for the classifier's errors, and so should find the true shares.
CORRECTING = {
    "emq": EMQ,
    "emq-plain": partial(EMQ, calib_function=None),
    **{f"emq-{kind}": partial(EMQ, calib_function=kind, on_calib_error="raise") for kind in CALIBRATIONS},
    "kdey-ml": KDEyML,
    "kdey-hd": KDEyHD,
    "kdey-cs": KDEyCS,
    "acc": ACC,
    "pacc": PACC,
    "dys": DyS,
}
EVERY = {**CORRECTING, "cde": CDE, "cc": CC, "pcc": PCC, "mlpe": MLPE}


def binary(scores):
    return np.column_stack([1 - np.array(scores), scores])


# A model that is right four times in five, and a window that is three quarters positive.
REFERENCE = binary([0.2, 0.2, 0.2, 0.2, 0.8, 0.2, 0.8, 0.8, 0.8, 0.8])
LABELS = np.repeat([0, 1], 5)
WINDOW = binary([0.8] * 13 + [0.2] * 7)


def even(n_classes):
    return np.full(n_classes, 1 / n_classes)


def ramp(n_classes):
    return np.arange(1, n_classes + 1) / (n_classes * (n_classes + 1) / 2)


def values(shares):
    return np.array(list(shares.values()))
