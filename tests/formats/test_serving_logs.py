"""Each server's responses give the same shares as flat records of the same predictions."""

import gzip
import json
from base64 import b64encode
from itertools import chain

import numpy as np
import pytest

from tests.support.model import CLASSES, STORM, records, reference_rows, scores, write

FLAT = records(STORM, 400)
BATCHES = [[scores(row) for row in FLAT[start : start + 4]] for start in range(0, 400, 4)]


def flat(rows):
    return list(chain.from_iterable(rows))


def named(row):
    return dict(zip(CLASSES, row, strict=True))


def ranked(row):
    return [
        {"label": name, "score": score}
        for name, score in sorted(named(row).items(), key=lambda each: -each[1])
    ]


def tensor(name, data, shape):
    return {"name": name, "datatype": "FP32", "shape": shape, "data": data}


def capture(encoding, data):
    return {
        "captureData": {
            "endpointInput": {
                "observedContentType": "text/csv",
                "mode": "INPUT",
                "data": "1,2",
                "encoding": "CSV",
            },
            "endpointOutput": {"mode": "OUTPUT", "data": data, "encoding": encoding},
        },
        "eventMetadata": {"eventId": "e1", "inferenceTime": "2027-01-02T10:00:00Z"},
        "eventVersion": "0",
    }


def as_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in rows)


def triton(scored):
    return f"{scored['score']}:{CLASSES.index(scored['label'])}:{scored['label']}"


def encoded(body, compress=bytes):
    return b64encode(compress(json.dumps(body).encode())).decode()


EVENT = {"specversion": "1.0", "id": "7", "type": "org.kubeflow.serving.inference.response"}
RESPONSES = {
    "kserve V1": lambda rows: {"predictions": rows},
    "kserve V1 objects": lambda rows: {"predictions": list(map(named, rows))},
    "kserve V2 flat": lambda rows: {"model_name": "a", "outputs": [tensor("out", flat(rows), [4, 3])]},
    "kserve V2 two outputs": lambda rows: {
        "outputs": [tensor("label", [0] * 4, [4]), tensor("probabilities", rows, [4, 3])]
    },
    "kserve V2 with axes of one": lambda rows: {"outputs": [tensor("out", flat(rows), [4, 3, 1, 1])]},
    "kserve V2 by class": lambda rows: {
        "outputs": [tensor(name, [named(row)[name] for row in rows], [4]) for name in sorted(CLASSES)]
    },
    "kserve Triton's classification": lambda rows: {
        "outputs": [tensor("out", [triton(each) for row in rows for each in ranked(row)], [4, 3])]
    },
    "kserve MLServer's pipeline": lambda rows: {
        "outputs": [tensor("output", [json.dumps(ranked(row)) for row in rows], [4, 1])]
    },
    "kserve structured event": lambda rows: EVENT | {"data": {"predictions": rows}},
    "kserve event with gzip": lambda rows: (
        EVENT | {"data_base64": encoded({"predictions": rows}, gzip.compress)}
    ),
    "kserve blob store": lambda rows: {"Bytes": encoded({"predictions": rows}), "ReqType": EVENT["type"]},
    "seldon jsonData": lambda rows: {"jsonData": list(map(named, rows))},
    "sagemaker class and scores": lambda rows: capture(
        "CSV", as_csv([[np.argmax(row), *row] for row in rows])
    ),
    "sagemaker lists with commas": lambda rows: capture("CSV", ",".join(map(str, rows))),
    "sagemaker JumpStart": lambda rows: capture("JSON", json.dumps({"probabilities": rows})),
    "sagemaker pipeline": lambda rows: capture("JSON", json.dumps(list(map(ranked, rows)))),
    "sagemaker BlazingText": lambda rows: capture(
        "JSON",
        json.dumps([{"label": [f"__label__{n}" for n in CLASSES[::-1]], "prob": r[::-1]} for r in rows]),
    ),
    "sagemaker Triton": lambda rows: capture(
        "JSON", json.dumps({"outputs": [tensor("o", flat(rows), [4, 3])]})
    ),
    "tf-serving classify by number": lambda rows: {
        "results": [list(zip("012", row, strict=True)) for row in rows]
    },
    "seldon ndarray": lambda rows: {"data": {"names": CLASSES[::-1], "ndarray": [row[::-1] for row in rows]}},
    "seldon tensor": lambda rows: {
        "data": {"names": ["t:0", "t:1", "t:2"], "tensor": {"shape": [4, 3], "values": flat(rows)}},
        "meta": {},
    },
    "sagemaker CSV": lambda rows: capture("CSV", as_csv(rows)),
    "sagemaker JSON": lambda rows: capture(
        "JSON", json.dumps({"predictions": [{"score": row, "predicted_label": 0} for row in rows]})
    ),
    "sagemaker BASE64": lambda rows: capture("BASE64", b64encode(json.dumps(rows).encode()).decode()),
    "tf-serving rows": lambda rows: {"predictions": [{"scores": row, "classes": CLASSES} for row in rows]},
    "tf-serving columns": lambda rows: {"outputs": {"probabilities": rows, "embedding": [[1.5]] * 4}},
    "tf-serving classify": lambda rows: {"results": [list(named(row).items()) for row in rows]},
    "mlflow array": lambda rows: {"predictions": rows},
    "mlflow frame": lambda rows: {"predictions": [dict(zip("012", row, strict=True)) for row in rows]},
    "huggingface batch": lambda rows: list(map(ranked, rows)),
    "huggingface zero-shot": lambda rows: [
        {"sequence": "x", "labels": CLASSES, "scores": row} for row in rows
    ],
}


@pytest.fixture
def shares(replay, tmp_path):
    def run(rows, *options, **reference):
        (report,) = replay(write(tmp_path / "log.jsonl", rows), *options, **reference).reports
        assert report["records"] == 400
        return report["prevalence"]

    return run


@pytest.mark.parametrize("routed", [[], ["--model", "a"]])
@pytest.mark.parametrize("kind", RESPONSES)
def test_responses(shares, kind, routed):
    assert shares(list(map(RESPONSES[kind], BATCHES)), "--input-format", kind.split()[0], *routed) == shares(
        FLAT
    )


def test_hugging_face_answers_one_input_with_a_flat_list(shares):
    assert shares([ranked(scores(row)) for row in FLAT], "--input-format", "huggingface") == shares(FLAT)


TWO = [0.0, 1.0, 1.0, 0.0, *(row["p_1"] for row in records([0.4, 0.6], 396, classes="01"))]
# Each with the rows that a response holds.
OF_TWO_CLASSES = {
    "sagemaker scores with commas": (4, lambda each: capture("CSV", as_csv([each]))),
    "sagemaker two scores with a comma": (2, lambda each: capture("CSV", as_csv([each]))),
    "sagemaker class and score": (1, lambda each: capture("CSV", f"{round(each[0])},{each[0]}\n")),
    "sagemaker a line of both scores": (1, lambda each: capture("CSV", f"{1 - each[0]},{each[0]}\n")),
    "sagemaker batch transform": (1, lambda each: {"score": each[0], "SageMakerInferenceId": "a"}),
    "kserve one flat row": (1, lambda each: {"predictions": [1 - each[0], each[0]]}),
    "kserve V2 one flat row": (1, lambda each: {"outputs": [tensor("o", [1 - each[0], each[0]], [2])]}),
    "kserve one score a row": (4, lambda each: {"predictions": each}),
    "kserve V2 as Go writes it": (
        2,
        lambda each: {"outputs": [tensor("o", [int(p) if p in (0, 1) else p for p in each], [2, 1])]},
    ),
    "mlflow one column": (2, lambda each: {"predictions": [{"0": score} for score in each]}),
}


@pytest.fixture
def of_two(shares, tmp_path):
    reference = write(tmp_path / "two.csv", reference_rows([0.7, 0.3], classes="01"))
    return lambda rows, *options: shares(rows, *options, reference=reference)


@pytest.mark.parametrize("kind", OF_TWO_CLASSES)
def test_rows_are_counted_by_the_formats_rule(of_two, kind):
    size, response = OF_TWO_CLASSES[kind]
    log = [response(TWO[start : start + size]) for start in range(0, 400, size)]
    found = of_two(log, "--input-format", kind.split()[0])
    assert found == pytest.approx(of_two([{"score": each} for each in TWO]))


def test_two_logits_without_a_batch_axis_are_one_row(of_two):
    log = [{"outputs": [tensor("o", np.log([1.000001 - each, each + 1e-6]).tolist(), [2])]} for each in TWO]
    found = of_two(log, "--input-format", "kserve", "--scores", "logits")
    assert found == pytest.approx(of_two([{"score": each} for each in TWO]), abs=1e-3)


def test_pairs_that_contradict_the_rule_are_refused_with_advice_that_works(of_two, replay, tmp_path):
    log = [{"predictions": TWO[start : start + 2]} for start in range(0, 400, 2)]
    stream, flags = write(tmp_path / "pairs.jsonl", log), ["--input-format", "kserve"]
    assert "--scores-per-row 1" in replay(stream, *flags, reference=tmp_path / "two.csv").refusal
    assert of_two(log, *flags, "--scores-per-row", 1) == of_two([{"score": each} for each in TWO])


def test_all_classes_of_one_input_are_one_row_with_top_k_too(shares):
    log = [capture("JSON", json.dumps(ranked(scores(row)))) for row in FLAT]
    assert shares(log, "--input-format", "sagemaker", "--top-k", 1) == shares(FLAT, "--top-k", 1)


def test_an_event_gives_its_time_and_model_and_requests_are_skipped(replay, tmp_path):
    event = EVENT | {"time": "2027-01-02T10:00:00Z", "inferenceservicename": "a"}
    log = [
        event | {"type": "org.kubeflow.serving.inference.request", "data": {"instances": [[1]]}},
        event | {"data": {"predictions": BATCHES[0]}},
        event | {"data": {"predictions": BATCHES[1]}, "inferenceservicename": "b"},
    ]
    outcome = replay(write(tmp_path / "log.jsonl", log), "--input-format", "kserve", "--model", "a")
    assert [(each["records"], each["start"]) for each in outcome.reports] == [(4, "2027-01-02T10:00:00Z")]
    assert "dropped a record" not in outcome.err


def test_top_class_alone(shares):
    tops = [ranked(scores(row))[:1] for row in FLAT]
    found = shares(tops, "--input-format", "huggingface", "--top-k", 1)
    assert list(found.values()) == pytest.approx(STORM, abs=0.05)


def test_logits_from_a_named_output(shares):
    def response(rows):
        return {
            "outputs": [
                tensor("a", [1], [1]),
                tensor("b", (np.log(np.add(rows, 1e-12)) + 3).tolist(), [4, 3]),
            ]
        }

    found = shares(
        list(map(response, BATCHES)), "--input-format", "kserve", "--scores", "logits", "--output", "b"
    )
    assert found == pytest.approx(shares(FLAT), abs=1e-4)


def test_predicted_labels_alone_work_through_acc(shares):
    labels = [{"predictions": [CLASSES[np.argmax(row)] for row in rows]} for rows in BATCHES]
    found = shares(labels, "--input-format", "mlflow", "--quantifier", "acc")
    assert found == shares(FLAT, "--quantifier", "acc")
    assert list(found.values()) == pytest.approx(STORM, abs=0.06)


def test_a_bare_nan_costs_its_row_and_an_error_its_line(replay, tmp_path):
    log = [{"predictions": [[np.nan] * 3, *BATCHES[0]]}, {"error": "Servable not found"}]
    outcome = replay(write(tmp_path / "log.jsonl", log), "--input-format", "tf-serving")
    assert outcome.reports[0]["records"] == 4
    assert "line 2: dropped a record: not a tf-serving response" in outcome.err


def test_a_capture_gives_its_time(replay, tmp_path):
    log = write(tmp_path / "log.jsonl", [capture("CSV", "0.7,0.2,0.1")])
    assert replay(log, "--input-format", "sagemaker").reports[0]["start"] == "2027-01-02T10:00:00Z"
