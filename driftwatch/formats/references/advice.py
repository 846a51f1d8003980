"""Which columns of a reference are the labels and the scores: those that agree best."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftwatch.arrays import Floats, Ints
from driftwatch.config.model import ModelConfig
from driftwatch.errors import InputError, quoted
from driftwatch.formats.advice.sample import AS_RECORDS, Sample, without_usual_names
from driftwatch.formats.records.opened_chunk import OpenedChunk
from driftwatch.formats.references.rows import ReferenceRows
from driftwatch.formats.sanity.remedies import Flags, as_advice, mending_flags
from driftwatch.formats.values.columns import distinct
from driftwatch.posteriors.classes import in_label_order
from driftwatch.posteriors.spelling import spelling

_TRUTH_WORDS = re.compile(r"true|truth|actual|gold|target|observed|outcome|^y$|y_?test", re.IGNORECASE)
_LABEL_WORDS = re.compile("label|class", re.IGNORECASE)
_PREDICTION_WORDS = re.compile(r"pred|hat\b|guess", re.IGNORECASE)
_LABELS_TRIED = 8
_SIGNIFICANT = 4  # standard errors of a correlation
_FULLNESS = {"prediction": 0, "confidence": 1, "score": 2}  # every class's probability is fuller still
_AS_GOOD = 0.1  # readings whose correlations are this near are told apart by their names and places


class _Reading(NamedTuple):
    rank: tuple[bool, int, bool, int]  # the first is whether the label's name says that it is the truth
    correlation: float
    settings: Flags


def flags_for_reference(opened_chunks: list[OpenedChunk], config: ModelConfig) -> str:
    """The advice, or nothing if no reading was found."""
    opened = next((each for each in opened_chunks if len(each.origins)), None)
    if opened is None:
        return ""
    sample = Sample(opened, config)
    if sample.is_one_whole_table():
        return AS_RECORDS
    tried = [
        each
        for label, classes in _label_columns(sample)
        for settings in sample.readings(classes, without=label)
        if (each := _tried(sample, settings | {"fields": {"label": label} | settings["fields"]}, classes))
    ]
    if not tried:
        return ""
    tried = [each for each in tried if each.rank[0]] or tried
    most = max(each.correlation for each in tried)
    best = max((each for each in tried if each.correlation > most - _AS_GOOD), key=lambda each: each[:2])
    flags = without_usual_names(best.settings | {"fields": best.settings["fields"] | sample.time_field()})
    label = flags["fields"].get("label")
    doubt = f"if {quoted(label)} is the true class, " * bool(label and not best.rank[0])
    return doubt + as_advice(flags) if any(flags.values()) else ""


def _label_columns(sample: Sample) -> Iterator[tuple[str, list[str]]]:
    given = sample.config.fields.get("label")
    names = [name for name in sample.columns if not _PREDICTION_WORDS.search(name) or name == given]
    names.sort(key=lambda name: (not _TRUTH_WORDS.search(name), not _LABEL_WORDS.search(name)))
    found = 0
    for name in [given] if given in names else names:
        column = sample.columns[name]
        labels = {spelling(each) for each in distinct(column)[0] if each is not None} - {""}
        if 2 <= len(labels) <= len(column) / 2 and name not in sample.fractions and found < _LABELS_TRIED:
            found += 1
            yield name, sample.config.classes or in_label_order(labels)


def _tried(sample: Sample, settings: Flags, classes: list[str]) -> _Reading | None:
    """How well it reads, and the settings as the sanity check completes them. None if it does not read."""
    if "score" in settings["fields"] and not sample.config.positive and set(classes) != {"0", "1"}:
        settings = settings | {"positive": classes[1]}
    rows = _read(sample, settings)
    if rows and (misread := rows.misreading()):
        mended = mending_flags(misread, rows.reader)
        rows = _read(sample, settings := settings | mended) if mended else None
    if not rows or (rows.reader.logits != (settings.get("scores") == "logits") and "scores" in settings):
        return None
    assert rows.batch.labels is not None
    scores, labels, fields = rows.batch.scores, rows.batch.labels, settings["fields"]
    is_called_true = bool(_TRUTH_WORDS.search(fields["label"]))
    correlation = _correlation(scores, labels)
    is_chance = not correlation > _SIGNIFICANT / np.sqrt(len(labels))
    if is_chance or (_are_predictions(scores, labels) and not is_called_true):
        return None
    # A label and a predicted class agree equally whichever is which, so only habit tells them apart.
    is_in_usual_order = (fields.get("prediction"), fields.get("confidence")) in pairwise(sample.columns)
    called_label = bool(_LABEL_WORDS.search(fields["label"])) + (fields["label"] == "label")
    rank = is_called_true, _FULLNESS.get(rows.reader.form, len(_FULLNESS)), is_in_usual_order, called_label
    return _Reading(rank, correlation, settings)


def _read(sample: Sample, settings: Flags) -> ReferenceRows | None:
    with suppress(InputError):
        rows = ReferenceRows([sample.opened], sample.config_with(settings))
        if len(rows.batch) and not rows.problems()[1]:
            return rows
    return None


def _correlation(scores: Floats, labels: Ints) -> float:
    """Of each class's score with being of that class, over all classes."""
    own = labels == np.arange(len(scores))[:, None]
    first, second = (each - each.mean(axis=1, keepdims=True) for each in (scores, own))
    return float((first * second).sum() / max(np.sqrt((first**2).sum() * (second**2).sum()), 1e-300))


def _are_predictions(scores: Floats, labels: Ints) -> bool:
    """Labels that follow from the scores without exception were made from them."""
    if len(scores) == 2:  # at any threshold
        return bool(scores[1, labels == 0].max(initial=0) < scores[1, labels == 1].min(initial=1))
    return bool((scores.argmax(axis=0) == labels).all())
