"""Which quantifier is most exact at shares near the baseline, where the model will spend its life."""

import warnings
from collections.abc import Iterable

import numpy as np

from driftwatch.engine.fitted import FittedReference
from driftwatch.engine.reference.reference import Reference
from driftwatch.engine.settings import Settings
from driftwatch.errors import InputError
from driftwatch.preflight.trials import halves, part
from driftwatch.quantifiers.catalog import OPTIONS

_CORRECTING = ("emq", "kdey-ml", "kdey-hd", "kdey-cs", "pacc", "acc", "dys")
_SHIFTS, _LARGEST_WINDOW = 20, 5000  # to keep the check quick
_SPREAD = 0.5  # of each class's log share, so that its odds typically halve or double
_CLEARLY_BETTER = 0.75  # of the error; twenty trials cannot show a smaller gain
_REMATCHES = 4  # all windows of a split share its error, so one split can favour any method

Errors = dict[str, float | None]


def errors_under_shift(
    reference: Reference, settings: Settings, window: int, names: Iterable[str] = OPTIONS, split: int = 0
) -> Errors:
    """Each quantifier's mean absolute error over random label shifts; None if it cannot be fitted."""
    (fitted, held_out), rng, windows = halves(reference, split), np.random.default_rng(split), []
    ranks = np.argsort(np.argsort(reference.classes))  # so that the order of the columns changes nothing
    for factors in rng.lognormal(0, _SPREAD, (_SHIFTS, len(ranks)))[:, ranks]:
        chances = (factors * reference.baseline / np.bincount(held_out.labels))[held_out.labels]
        rows = rng.choice(len(chances), min(window, _LARGEST_WINDOW), p=chances / chances.sum())
        windows.append(part(held_out, rows))
    errors: Errors = {}
    for name in names:
        options = settings.quantifier_options if name == settings.quantifier else {}
        own = settings.model_copy(update={"quantifier": name, "quantifier_options": options})
        try:
            with warnings.catch_warnings(action="ignore"):
                estimator = FittedReference(fitted, own).estimator
                misses = [estimator.read_each([each.scores]).quantified - each.baseline for each in windows]
            errors[name] = float(np.abs(misses).mean())
        except InputError:
            errors[name] = None
    return errors


def best_quantifier(reference: Reference, settings: Settings, window: int, errors: Errors) -> str:
    """The user's own, unless another is clearly better on every split."""
    current = settings.quantifier if settings.quantifier in _CORRECTING else "emq"
    usable = {name: error for name in _CORRECTING if (error := errors[name]) is not None}
    rival = min(usable, key=usable.__getitem__, default=current)

    def is_beaten(errors: Errors) -> bool:
        own, other = errors[current], errors[rival]
        return other is not None and (own is None or other < _CLEARLY_BETTER * own)

    rematches = (
        errors_under_shift(reference, settings, window, (current, rival), split + 1)
        for split in range(_REMATCHES)
    )
    return rival if is_beaten(errors) and all(map(is_beaten, rematches)) else current
