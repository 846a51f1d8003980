"""Scores as Python programs hold them, through `Monitor` and the quantifiers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftwatch import Monitor
from driftwatch.quantifiers import ACC, EMQ, PACC
from tests.support.model import draw

PETS = np.array(["cat", "dog", "guinea pig"])
REFERENCE, CODES = draw([0.5, 0.3, 0.2], 3000)
STREAM, _ = draw([0.1, 0.2, 0.7], 2000, seed=1)
TWO, TWO_CODES = draw([0.1, 0.9], 3000)
TWO_STREAM, _ = draw([0.3, 0.7], 2000, seed=1)
VERDICTS = np.array(["fraud", "ok"])[TWO_CODES]


def monitored(reference, labels, stream, **options):
    (report,) = Monitor(reference, labels, window=2000, **options).update(stream)
    return report["prevalence"]


def quantified(reference, labels, stream):
    return {str(name): share for name, share in EMQ().fit(reference, labels).predict(stream).items()}


both = pytest.mark.parametrize("read", [monitored, quantified])


def frame(scores, names, order=(2, 0, 1)):
    return pd.DataFrame({names[k]: scores[:, k] for k in order})


@both
@pytest.mark.parametrize(
    "names",
    [
        ["p_cat", "p_dog", "p_guinea pig"],
        ["Cat", "Dog", "Guinea_Pig"],
        ["P(cat)", "P(dog)", "P(guinea pig)"],
        ["cat_prob", "dog_prob", "guinea_pig_prob"],
        ["prob_0", "prob_1", "prob_2"],
        ["V1", "V2", "V3"],
    ],
    ids=lambda names: names[0],
)
def test_columns_are_read_by_name_in_any_order(read, names):
    shares = read(frame(REFERENCE, names), PETS[CODES], frame(STREAM, names, (1, 2, 0)))
    assert shares == pytest.approx(read(REFERENCE, PETS[CODES], STREAM))
    assert shares["guinea pig"] == pytest.approx(0.7, abs=0.03)


@both
@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        pa.Table.from_pandas,
        pd.DataFrame.to_records,
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("records"),
    ],
    ids=["pandas", "arrow", "numpy", "lists", "records"],
)
def test_other_columns_are_left_alone(read, convert):
    def whole(scores):
        table = frame(scores, ["p_0", "p_1", "p_2"])
        return convert(table.assign(x0=1.5, x1=2.0, x2=-1.0, p_value=0.04, shop="north"))

    assert read(whole(REFERENCE), CODES, whole(STREAM)) == pytest.approx(read(REFERENCE, CODES, STREAM))


@both
def test_names_that_are_no_classes_keep_the_references_order(read):
    names, expected = ["low", "middle", "high"], read(REFERENCE, CODES, STREAM)
    assert read(frame(REFERENCE, names, range(3)), CODES, frame(STREAM, names)) == pytest.approx(expected)
    with pytest.raises(ValueError, match="expected the columns 'low', 'middle', 'high'"):
        read(frame(REFERENCE, names, range(3)), CODES, frame(STREAM, ["a", "b", "c"]))


@both
def test_a_column_of_a_new_class_is_named(read):
    stream = frame(STREAM * 0.9, [f"p_{pet}" for pet in PETS]).assign(p_newt=0.1)
    with pytest.raises(ValueError, match="no rows of class 'newt'"):
        read(REFERENCE, PETS[CODES], stream)


@both
def test_position_never_overrules_a_name(read):
    with pytest.raises(ValueError, match="expected the columns 'p_cat'"):
        read(REFERENCE, PETS[CODES], frame(STREAM, ["p_cat", "p_dog", "other"]))


@both
@pytest.mark.parametrize("name", ["p_fraud", "fraud_score", "Fraud", "prob is fraud"])
def test_one_score_is_about_the_class_in_its_name(read, name):
    reference, stream = pd.Series(TWO[:, 0], name=name), pd.Series(TWO_STREAM[:, 0], name=name)
    for later in (stream, stream.to_numpy(), stream.to_frame(), (1 - stream).rename("p_ok"), TWO_STREAM):
        assert read(reference, VERDICTS, later)["fraud"] == pytest.approx(0.3, abs=0.03)


@both
def test_a_score_that_runs_backwards_is_refused_and_the_advice_works(read):
    with pytest.raises(ValueError, match=r"run backwards.*pass 1 - score"):
        read(pd.Series(TWO[:, 0], name="p_not_ok"), VERDICTS, TWO_STREAM[:, 0])
    assert read(1 - TWO[:, 0], VERDICTS, 1 - TWO_STREAM[:, 0])["fraud"] == pytest.approx(0.3, abs=0.03)


@both
def test_columns_in_another_order_are_refused_and_the_advice_works(read):
    with pytest.raises(ValueError, match=r"another order.*named \['guinea pig', 'cat', 'dog'\]"):
        read(REFERENCE[:, [2, 0, 1]], PETS[CODES], STREAM)
    reference, stream = (
        pd.DataFrame(each[:, [2, 0, 1]], columns=["guinea pig", "cat", "dog"]) for each in (REFERENCE, STREAM)
    )
    assert read(reference, PETS[CODES], stream)["guinea pig"] == pytest.approx(0.7, abs=0.03)


@both
@pytest.mark.parametrize(
    "columns",
    [("prediction", "confidence"), ("prediction", "score"), ("prediction_label", "prediction_score")],
)
def test_a_confidence_alone_is_refused_and_read_beside_its_class(read, columns):
    def top(scores, names):
        return pd.DataFrame(
            dict(zip(columns, (np.array(names)[scores.argmax(1)], scores.max(1)), strict=True))
        )

    with pytest.raises(ValueError, match=r"top class's confidence.*columns prediction and confidence"):
        read(TWO.max(axis=1), VERDICTS, TWO_STREAM.max(axis=1))
    shares = read(top(TWO, ["fraud", "ok"]), VERDICTS, top(TWO_STREAM, ["fraud", "ok"]))
    assert shares == pytest.approx(read(TWO, VERDICTS, TWO_STREAM), abs=1e-4)
    assert read(top(REFERENCE, PETS), PETS[CODES], top(STREAM, PETS))["cat"] == pytest.approx(0.1, abs=0.03)


@both
def test_a_probability_beside_its_thresholded_class_stays_a_probability(read):
    def decided(scores):
        return pd.DataFrame({"prediction": (scores[:, 1] > 0.9).astype(int), "score": scores[:, 1]})

    assert read(decided(TWO), TWO_CODES, decided(TWO_STREAM)) == pytest.approx(
        read(TWO, TWO_CODES, TWO_STREAM)
    )


@pytest.mark.parametrize("names", [PETS, np.array([0, 1, 2]), np.array([1.0, 2.0, 3.0])], ids=str)
@pytest.mark.parametrize("convert", [list, np.asarray, lambda values: pd.Series(values, dtype="category")])
def test_predicted_classes(names, convert):
    reference, stream = (convert(names[each.argmax(axis=1)]) for each in (REFERENCE, STREAM))
    expected = ACC().fit(REFERENCE, names[CODES]).predict(STREAM)
    assert ACC().fit(reference, names[CODES]).predict(stream) == pytest.approx(expected)
    for later in (stream, STREAM):
        shares = monitored(reference, names[CODES], later)
        assert list(shares.values()) == pytest.approx(list(expected.values()), abs=0.01)


def test_a_predicted_class_that_is_unknown_is_named():
    with pytest.raises(ValueError, match="'newt' is not one of the classes"):
        ACC().fit(PETS[REFERENCE.argmax(axis=1)], PETS[CODES]).predict(["cat", "newt"])


def test_a_monitor_refuses_less_than_its_reference_has():
    with pytest.raises(ValueError, match="give the reference as predicted classes too"):
        monitored(REFERENCE, PETS[CODES], PETS[STREAM.argmax(axis=1)])


@both
def test_an_array_is_refused_where_two_orders_would_do(read):
    reference = frame(REFERENCE, PETS)
    with pytest.raises(ValueError, match=r"columns in the order \['cat', 'dog', 'guinea pig'\]"):
        read(reference, PETS[CODES], STREAM[:, [2, 0, 1]])
    assert read(reference[PETS], PETS[CODES], STREAM)["guinea pig"] == pytest.approx(0.7, abs=0.03)


@both
def test_later_confidences_are_refused(read):
    with pytest.raises(ValueError, match="the top class's confidence"):
        read(TWO, VERDICTS, TWO_STREAM.max(axis=1))


def test_no_method_learns_from_confidences_alone():
    with pytest.raises(ValueError, match="the top class's confidence"):
        PACC().fit(TWO.max(axis=1), VERDICTS)


def test_classes_gives_a_monitor_the_order_of_an_array():
    reference = frame(REFERENCE, PETS)
    shares = monitored(reference, PETS[CODES], STREAM[:, [2, 0, 1]], classes=list(reference.columns))
    assert shares["guinea pig"] == pytest.approx(0.7, abs=0.03)


def test_one_record_by_name_is_one_record():
    monitor = Monitor(TWO, VERDICTS, window=3)
    row = {"p_ok": 0.01, "p_fraud": 0.99}
    (report,) = [report for each in (row, pd.Series(row), [row]) for report in monitor.update(each)]
    assert report["predicted"] == {"fraud": 1, "ok": 0}


def test_a_method_that_learns_what_each_column_means_takes_any_order():
    shares = PACC().fit(REFERENCE[:, ::-1], PETS[CODES]).predict(STREAM[:, ::-1])
    assert shares["guinea pig"] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("beside", [True, False])
def test_names_beside_a_list_give_its_order(beside):
    classes = ["ant", "bee", "cat"]
    reference, labels = draw([0.5, 0.3, 0.2], 600)
    quantifier, window = EMQ().fit(reference, np.array(classes)[labels]), draw([0.1, 0.2, 0.7], 200, 1)[0]
    rows = window[:, ::-1].tolist()
    named = {"proba": [dict(zip(classes[::-1], row, strict=True)) for row in rows]}
    frame = pd.DataFrame({"proba": rows, "labels": [classes[::-1]] * len(rows)} if beside else named)
    assert quantifier.predict(frame) == pytest.approx(quantifier.predict(window))


@pytest.mark.parametrize(
    ("column", "of_class", "advice"),
    [("score", 0, "pass 1 - score"), ("confidence", 1, "call the column score")],
)
def test_a_monitor_holds_scores_to_the_predicted_class_beside_them(column, of_class, advice):
    monitor, window = Monitor(*draw([0.7, 0.3], 600)), draw([0.4, 0.6], 300, 1)[0]
    with pytest.raises(ValueError, match=advice):
        monitor.update(pd.DataFrame({"prediction": window.argmax(axis=1), column: window[:, of_class]}))


@both
def test_a_score_needs_a_name_where_the_references_columns_were_not_sorted(read):
    reference = pd.DataFrame({"p_ok": TWO[:, 1], "p_fraud": TWO[:, 0]})
    with pytest.raises(ValueError, match="the column p_fraud or p_ok"):
        read(reference, VERDICTS, TWO_STREAM[:, 0])
    named = pd.DataFrame({"p_fraud": TWO_STREAM[:, 0], "amount": 12.5})
    assert read(reference, VERDICTS, named)["fraud"] == pytest.approx(0.3, abs=0.03)


@both
def test_a_pipelines_answers_are_read_by_name(read):
    def answers(scores):
        return [[{"label": f"LABEL_{k}", "score": row[k]} for k in np.argsort(-row)] for row in scores]

    assert read(answers(REFERENCE), CODES, answers(STREAM)) == pytest.approx(read(REFERENCE, CODES, STREAM))


@both
def test_names_in_any_other_column_are_not_passed_over(read):
    stream = pd.DataFrame({"proba": STREAM[:, ::-1].tolist(), "order": [list(PETS[::-1])] * len(STREAM)})
    with pytest.raises(ValueError, match="call it classes"):
        read(REFERENCE, PETS[CODES], stream)
    shares = read(REFERENCE, PETS[CODES], stream.rename(columns={"order": "classes"}))
    assert shares == pytest.approx(read(REFERENCE, PETS[CODES], STREAM))
