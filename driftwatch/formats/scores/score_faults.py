"""Why a record's scores cannot be used, and what to do about it."""

import shlex

from driftwatch.errors import quoted
from driftwatch.formats.chunks import Fault

NOT_A_NUMBER = Fault("invalid_scores", "a score is missing, null, NaN or not a number")
TOP_CLASS_ALONE = Fault(
    "invalid_scores",
    "it gives only its top class, but the reference gives every class's probability; pass --top-k 1",
)
NO_CONFIDENCE = Fault(
    "not_probabilities", "the confidence is not from 0 to 1; divide a percentage by 100, or undo a logarithm"
)
OTHER_THRESHOLD = Fault(
    "invalid_scores",
    "it gives only its predicted class, which in the reference is not always the one with the top score; "
    "pass --scores labels",
)
_LARGEST_LOGIT = 20  # odds of 500 million
_MULTI_LABEL = "they may be multi-label: monitor each label as a model of its own, with --field score=NAME"

UNLESS_RIGHT = "If they are right as they are, pass --sanity-check false"


def no_scores(columns: list[str]) -> Fault:
    wanted = ", ".join(columns[:3] + ["..."] * (len(columns) > 3))
    return Fault("missing_scores", f"no scores: expected {wanted}, or proba, score or prediction")


def label_alone(name: object) -> Fault:
    advice = "to monitor predicted labels alone, pass --quantifier acc"
    return Fault("invalid_scores", f"{quoted(name)} is a label, not probabilities; {advice}")


def one_score(classes: list[str], positive: int | None) -> Fault | None:
    """Why a single score cannot be read, if it cannot."""
    if len(classes) > 2:
        advice = "give every class's probability, or the predicted class too, as --field prediction=NAME"
        return Fault("invalid_scores", f"one score cannot describe {len(classes)} classes; {advice}")
    if positive is None:
        choices = " or ".join(map(repr, classes))
        return Fault("invalid_scores", f"say which class the score is about: pass --positive {choices}")
    return None


def diagnosis(scores: list[float]) -> Fault:
    given = [score for score in scores if score == score]
    total = sum(given)
    if not given or total - total != 0:
        return NOT_A_NUMBER
    if len(given) < len(scores):
        advice = f"if the model gives only its top classes, pass --top-k {len(given)}"
        return Fault("invalid_scores", f"{NOT_A_NUMBER.cause}; {advice}")
    if min(given) >= 0 and abs(total - 100) < 1:
        advice = "they look like percentages; divide them by 100"
    elif abs(total - 1) < 1e-6 and max(given) > _LARGEST_LOGIT:
        cause = f"the score {max(given):g} is not a probability: divide percentages or points by their scale"
        return Fault("not_probabilities", cause)
    elif min(given) < 0 or max(given) > 1:
        advice = (
            "they lie outside 0 to 1. Divide percentages by 100; if they are logits, pass --scores logits"
        )
    elif total < 1:
        advice = f"if only the top classes have a score, pass --top-k {sum(map(bool, given)) or 1}"
        advice = f"{advice}. If not, {_MULTI_LABEL}" if 0 in given else _MULTI_LABEL
    else:
        advice = _MULTI_LABEL
    return Fault("not_probabilities", f"the scores are not probabilities (they sum to {total:.3g}): {advice}")


def unread_names(kind: str, name: str) -> str:
    return (
        f"the {kind} {quoted(name)} lists the classes in another order than the scores are read in; "
        f"pass --field {shlex.quote(f'classes={name}')}. {UNLESS_RIGHT}"
    )
