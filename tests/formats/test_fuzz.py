"""Whatever a source delivers, decoding raises nothing, passes only probabilities, and spares good records."""

import json
from functools import cache
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch.config.model import ModelConfig
from driftwatch.formats.chunks import Columns, Lines, Messages
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.routing import Router
from driftwatch.formats.values.columns import plain_numbers
from tests.formats.test_serving_logs import BATCHES, RESPONSES
from tests.support.model import CLASSES, jsonl

FORMATS = get_args(ModelConfig.model_fields["input_format"].annotation)
FIELDS = [
    "p_ok",
    "p_late",
    "p_lost",
    "proba",
    "score",
    "prediction",
    "label",
    "timestamp",
    "id",
    "model",
    "region",
]
RECORD = {
    "p_ok": 0.5,
    "p_late": 0.25,
    "p_lost": 0.25,
    "label": "ok",
    "timestamp": 1e9,
    "id": "a",
    "region": "eu",
}
GOOD = {"flat": [RECORD, {"proba": [0.5, 0.25, 0.25], "timestamp": "2027-01-02T10:00:00Z", "model": "a"}]} | {
    name: [shape(BATCHES[0]) for kind, shape in RESPONSES.items() if kind.startswith(name)]
    for name in FORMATS[1:]
}
WORDS = st.sampled_from(
    [*FIELDS, *CLASSES, "a", "", "NaN", "1e999", "31/02/2027", "0000-01-01", "12:00", "\0", "[", "{}", "²"]
)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.floats(0, 1)
    | st.text(max_size=8)
    | WORDS
    | st.just(10**400)
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
OPTIONS = st.sampled_from(
    [(), (("scores", "logits"),), (("top_k", 2),), (("quantifier", "acc"),), (("window", "1h"),)]
)


@cache
def router(input_format, options, routed, labels=False):
    config = ModelConfig(reference="unused", input_format=input_format, segment_by="region", **dict(options))
    return Router({"a": Decoder(config, CLASSES, ids=True)}, None if routed else "a", labels)


@st.composite
def mutated(draw, value):
    """The value, with one part of it replaced or added."""
    if isinstance(value, dict) and value and draw(st.integers(0, 5)):
        key = draw(st.sampled_from(list(value)) | st.sampled_from(FIELDS))
        return value | {key: draw(mutated(value.get(key)))}
    if isinstance(value, list | tuple) and value and draw(st.integers(0, 3)):
        at = draw(st.integers(0, len(value) - 1))
        return [*value[:at], draw(mutated(value[at])), *value[at + 1 :]]
    return draw(VALUES)


def decode(router, chunk):
    (decoded,) = router.decode_in_parts(chunk)
    return decoded


def accepted(decoded):
    origins = []
    for part in decoded.values():
        assert (part.batch.scores >= 0).all()
        assert np.allclose(part.batch.scores.sum(axis=0), 1)
        assert part.batch.times is None or not np.isinf(part.batch.times).any()
        origins += part.origins.tolist()
    return origins


@pytest.mark.parametrize("input_format", FORMATS)
@settings(max_examples=200)
@given(data=st.data(), options=OPTIONS, routed=st.booleans())
def test_json(input_format, data, options, routed):
    good = data.draw(st.sampled_from(GOOD[input_format]))
    whole = mutated(good).map(lambda value: json.dumps(value).encode())
    spliced = st.builds(
        lambda text, at, junk: text[:at] + junk + text[at + 1 :],
        whole,
        st.integers(0, 99),
        st.binary(max_size=3),
    )
    payloads = data.draw(st.lists(whole | whole | spliced | st.none(), max_size=4))
    place = data.draw(st.integers(0, len(payloads)))
    payloads.insert(place, json.dumps(good).encode())
    origins = accepted(decode(router(input_format, options, routed), Messages(payloads, str)))
    assert place in origins or options == (("window", "1h"),)
    decode(router(input_format, options, routed, labels=True), Messages(payloads, str))


@settings(max_examples=300)
@given(
    rows=st.lists(
        st.lists(SCALARS.map(str) | st.sampled_from(['"', '""', "\r", ";", "0.5"]), min_size=4, max_size=8),
        max_size=5,
    ),
    names=st.lists(st.sampled_from(FIELDS), min_size=3, max_size=3),
    junk=st.binary(max_size=4),
    options=OPTIONS,
    routed=st.booleans(),
)
def test_tables(rows, names, junk, options, routed):
    lines = [["p_ok", "p_late", "p_lost", *names], ["0.5", "0.25", "0.25", "", "", ""], *rows]
    text = "".join(",".join(line) + "\n" for line in lines).encode() + junk
    origins = accepted(decode(router("flat", options, routed), Lines(text, text, "file", 1)))
    assert 1 in origins or options == (("window", "1h"),)


COLUMNS = [
    pa.array([None, None]),
    pa.array([None, 2**63], pa.uint64()),
    pa.array([np.inf, np.nan]),
    pa.array([True, None]),
    pa.array([b"\xff", None]),
    pa.array([None, "x"]).dictionary_encode(),
    pa.array([[0.5, 0.25, 0.25], None]),
    pa.array([[[1]], []]),
    pa.array([["a", "b", "c"]] * 2),
    pa.array([{"ok": 1.0}, None]),
    pa.array([[("ok", 1.0)], None], pa.map_(pa.string(), pa.float64())),
    pa.array([2**62, 0], pa.timestamp("s")),
    pa.array([1, 2], pa.date32()),
    pa.array([1, 2], pa.duration("s")),
    pa.array([1, 2], pa.decimal128(5, 2)),
    pa.array(np.array([0.5, 0.25], np.float16)),
]


@pytest.mark.parametrize("field", FIELDS)
def test_parquet_columns_of_every_type(field):
    for column in COLUMNS:
        others = (
            {}
            if field in ("proba", "score", "prediction")
            else {key: [value] * 2 for key, value in RECORD.items()}
        )
        table = pa.table(others | {field: column})
        decoded = decode(router("flat", (), True), Columns(table, table.column_names, "file", 1))
        assert len(accepted(decoded)) + sum(len(part.rejects) for part in decoded.values()) == 2


NUMBERS = st.floats() | st.integers(-(2**70), 2**70)
CELLS = NUMBERS | st.none() | st.booleans() | st.text(max_size=8) | st.binary(min_size=7, max_size=7)


@given(width=st.sampled_from([None, 1, 2, 16]), rows=st.sampled_from([1, 15, 16]), data=st.data())
def test_the_fast_way_to_numbers_takes_only_numbers(width, rows, data):
    row = st.lists(NUMBERS, min_size=width, max_size=width) if width else NUMBERS
    column = [data.draw(row)] * rows
    np.testing.assert_array_equal(plain_numbers(column, width), np.array(column, float).T)
    column[-1] = odd = data.draw(CELLS | st.lists(CELLS, max_size=3))
    cells = odd if width and isinstance(odd, list) else [odd]
    fits = isinstance(odd, list) == bool(width) and len(cells) == (width or 1)
    assert (plain_numbers(column, width) is not None) == (fits and {float, int} >= set(map(type, cells)))


def test_a_field_that_first_appears_late_is_read():
    late, plain = router("flat", (), False), {"proba": [0.5, 0.25, 0.25]}
    for extra in ({}, {"label": "ok"}, {}, {"timestamp": 5}):
        text = jsonl([plain, plain | extra])
        for chunk in (Lines(text, text, "file", 1), Messages([text, json.dumps([plain]).encode()], str)):
            (batch,) = (each.batch for each in decode(late, chunk).values())
            assert (batch.labels is not None, batch.times is not None) == (
                "label" in extra,
                "timestamp" in extra,
            )
