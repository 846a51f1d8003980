"""Messages that are read together give what each would give alone."""

import json
from datetime import datetime, timedelta, timezone
from io import BytesIO

import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwatch.config.model import ModelConfig
from driftwatch.formats.chunks import Messages
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.encodings.avro import parsed_schema
from driftwatch.formats.routing import Router

SCORE = {"type": "record", "name": "shop.Score", "fields": [{"name": "value", "type": "double"}]}
FIELDS = [{"name": "model", "type": ["null", "string"]}, {"name": "output", "type": "shop.Score"}]
SCHEMA = parsed_schema(json.dumps(SCORE), json.dumps({"type": "record", "name": "P", "fields": FIELDS}))
FRAME = b"\0\0\0\0\7"


def avro(record):
    fastavro.schemaless_writer(file := BytesIO(), SCHEMA, record)
    return FRAME + file.getvalue()


RECORDS = st.builds(
    lambda model, score: {"model": model, "output": {"value": score}},
    st.sampled_from(["a", "a", "a", "b", "c", None]),
    st.floats(0, 1),
)
WHOLE = RECORDS.map(avro) | st.lists(RECORDS.map(json.dumps), max_size=3).map("\n".join).map(str.encode)
MESSAGES = st.builds(
    lambda message, cut, more: message[:cut] + more,
    WHOLE,
    st.sampled_from([None, None, None, -1]),
    st.sampled_from([b"", b"", b"", b"\0"]),
)


def outcomes(chunks):
    config = ModelConfig(reference="unused", fields={"score": "output.value"})
    router = Router({name: Decoder(config, ["0", "1"], ids=False) for name in "ab"}, None)
    found, first = [], 0
    for payloads in chunks:
        for part in router.decode_in_parts(Messages(payloads, str, schemas={FRAME: SCHEMA})):
            for model, each in part.items():
                scores = zip(each.origins.tolist(), each.batch.scores[1].tolist(), strict=True)
                found += [(first + at, model, str(score)) for at, score in scores]
                found += [(first + at, model, fault.reason) for at, fault in each.rejects]
        first += len(payloads)
    return sorted(found)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(MESSAGES, min_size=1, max_size=5))
def test_a_messages_neighbours_change_nothing(messages):
    assert outcomes([messages]) == outcomes([[each] for each in messages])


def test_avro_is_routed_by_its_model():
    messages = [avro({"model": model, "output": {"value": 0.25}}) for model in "aba"]
    assert outcomes([messages]) == [(0, "a", "0.25"), (1, "b", "0.25"), (2, "a", "0.25")]


OFFSETS = st.integers(-12 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
MOMENTS = st.datetimes(datetime(1960, 1, 1), datetime(2100, 1, 1), timezones=OFFSETS)  # noqa: DTZ001


@settings(deadline=None)
@given(MOMENTS, st.sampled_from("T "), st.sampled_from(["", "9", "999"]), st.floats(0, 1))
def test_a_few_records_are_read_to_the_same_digits_as_many(moment, between, nanoseconds, score):
    text = moment.isoformat(between, "microseconds").replace("+00:00", "Z")
    record = json.dumps({"score": score, "timestamp": text[:26] + nanoseconds + text[26:]}).encode()
    router = Router({"a": Decoder(ModelConfig(reference="unread"), ["0", "1"], ids=False)}, "a")
    for count in (1, 100):
        (decoded,) = router.decode_in_parts(Messages([record] * count, str))
        assert decoded["a"].batch.times.tolist() == [moment.timestamp()] * count
        assert decoded["a"].batch.scores[1].tolist() == [score] * count


@pytest.mark.parametrize("options", [{}, {"scores": "logits"}, {"top_k": 9}])
def test_a_lone_record_of_many_classes_is_scaled_to_the_same_digits(options):
    rows = np.random.default_rng(0).dirichlet(np.ones(12), 40).round(4)
    records = [json.dumps({"proba": row}).encode() for row in rows.tolist()]
    decoder = Decoder(ModelConfig(reference="unused", **options), list("abcdefghijkl"), ids=False)

    def scores(messages):
        (decoded,) = Router({"a": decoder}, "a").decode_in_parts(Messages(messages, str))
        return decoded["a"].batch.scores.T.tolist()

    assert [scores([record])[0] for record in records] == scores(records)
