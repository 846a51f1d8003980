"""Which fields of a stream are the scores: the fullest reading under which its records can be used."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from driftwatch.config.model import ModelConfig
from driftwatch.formats.advice.sample import (
    AS_RECORDS,
    CLASS_WORDS,
    SCORE_WORDS,
    Sample,
    what_was_found,
    without_usual_names,
)
from driftwatch.formats.chunks import Chunk, Fault, Lines
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.encodings.logs import keys_in
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.records.opened_chunk import OpenedChunk, found_fields
from driftwatch.formats.records.opening import open_chunk
from driftwatch.formats.sanity.remedies import Flags, as_advice, may_lack_a_field
from driftwatch.formats.scores.score_faults import UNLESS_RIGHT
from driftwatch.formats.serving.response import ENVELOPES
from driftwatch.posteriors.naming import class_named_in

_SERVERS = get_args(ModelConfig.model_fields["input_format"].annotation)[1:]
_LINES_SORTED, _KINDS_TRIED = 3000, 4
_MAY_NEED_FLAGS = ("missing_scores", "invalid_scores", "no_timestamp")


def with_advice(fault: Fault, chunk: Chunk, decoder: Decoder) -> Fault:
    """For a chunk of which nothing could be used: with its fields, and the flags that read them."""
    if (
        not (fault.reason in _MAY_NEED_FLAGS or may_lack_a_field(fault))
        or decoder.config.input_format != "flat"
    ):
        return fault
    found, advice = flags_for_stream(chunk, decoder)
    if not advice and fault.reason != "missing_scores":
        return fault
    cause, *last_resort = fault.cause.partition(f". {UNLESS_RIGHT}")
    return fault._replace(cause="".join([cause, what_was_found(found, advice), *last_resort]))


def flags_for_stream(chunk: Chunk, decoder: Decoder) -> tuple[list[str], str]:
    """The fields that were found, and the advice, or nothing if no reading was found."""
    opened = open_chunk(chunk, decoder.fields)
    for kind in _kinds_of_line(opened) if len(opened.origins) else ():
        if advice := _flags(Sample(kind, decoder.config), decoder, found := found_fields(kind)):
            return found, advice
    return found_fields(opened), ""


def _kinds_of_line(opened: OpenedChunk) -> list[OpenedChunk]:
    """A log's records stand among other JSON, so each of the commonest sets of keys is tried apart."""
    if opened.table is not None or not (opened.is_log or isinstance(opened.chunk, Lines)):
        return [opened]
    kinds: dict[frozenset[str], list[int]] = {}
    for row in range(min(len(opened.origins), _LINES_SORTED)):
        kinds.setdefault(frozenset(keys_in(opened.payloads[row] or b"")), []).append(row)
    return [
        opened.part(np.array(rows)) for rows in sorted(kinds.values(), key=len, reverse=True)[:_KINDS_TRIED]
    ]


def _flags(sample: Sample, decoder: Decoder, found: list[str]) -> str:
    if not found or ENVELOPES.intersection(found):
        servers = [name for name in _SERVERS if _reads(sample, {"input_format": name}, decoder)]
        if servers:
            return f"pass --input-format {' or '.join(servers)}" + ", whichever wrote it" * (len(servers) > 1)
    time, classes = sample.time_field(), decoder.classes.names
    if sample.is_one_whole_table(len(classes)):
        return AS_RECORDS
    if time and _reads(sample, {"fields": sample.config.fields | time}, decoder):
        return as_advice({"fields": time})
    for settings in _readings(sample, classes):
        settings["fields"] = settings["fields"] | time
        # Only the user knows what an unnamed score is about.
        lacks_positive = "score" in settings["fields"] and decoder.scores.positive is None
        either = [{"positive": name} for name in classes] if lacks_positive else [{}]
        if any(_reads(sample, settings | each, decoder) for each in either):
            flags, choices = without_usual_names(settings), " or ".join(map(repr, classes))
            return (as_advice(flags) + f" --positive {choices}" * lacks_positive) * any(flags.values())
    return ""


def _readings(sample: Sample, classes: list[str]) -> Iterator[Flags]:
    """With what it takes to cut the reference down to as little as the stream has."""
    config, readings = (
        sample.config,
        [each for each in sample.readings(classes) if _is_likely(each, sample, classes)],
    )
    confidences = {each["fields"].get("confidence") for each in readings}
    for settings in readings:
        fields = settings["fields"]
        if "score" in fields:
            named = None if "scores" in settings else class_named_in(fields["score"], classes)
            if fields["score"] not in confidences:
                yield settings if named is None else {"fields": {f"p_{classes[named]}": fields["score"]}}
        elif "confidence" in fields:
            yield settings | ({"top_k": 1} if len(classes) > 2 and config.top_k != 1 else {})
        elif "prediction" in fields:
            yield settings | ({} if config.labels_only else {"quantifier": "acc"})
        else:
            yield settings


def _is_likely(settings: Flags, sample: Sample, classes: list[str]) -> bool:
    """With no labels to try it on, a column that could be a feature must have a telling name."""
    fields = settings["fields"]
    single, predicted = fields.get("score", fields.get("confidence")), fields.get("prediction")
    if single and len(sample.fractions) > 1 and not SCORE_WORDS.search(single):
        return False
    if predicted and classes[0].isdecimal() and not CLASS_WORDS.search(predicted):
        return False
    if "confidence" in fields:
        return len(classes) > 2 or sample.least(single) >= 0.5
    return predicted not in FieldMap(sample.config).names("label")


def _reads(sample: Sample, settings: Flags, decoder: Decoder) -> bool:
    trial = Decoder(sample.config_with(settings), decoder.classes.names, ids=False)
    if decoder.reference and not {"top_k", "quantifier"} & settings.keys():
        trial.hold_to(decoder.reference)
    decoded = trial.predictions(sample.opened)
    return len(decoded.batch) > 9 * len(decoded.rejects)
