"""Evidently and NannyML, run in their own environment. Jobs come pickled on standard input.

pip install evidently==0.7.23 nannyml==0.13.1 pandas==2.3.3 statsmodels==0.15.0
"""

import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pandas as pd

os.environ.update(DO_NOT_TRACK="1", EVIDENTLY_DISABLE_TELEMETRY="1", NML_DISABLE_USAGE_LOGGING="1")
Judge = Callable[[pd.DataFrame], float]


def frame(posteriors: list[list[float]]) -> pd.DataFrame:
    return pd.DataFrame(posteriors).add_prefix("p")


def evidently(reference: pd.DataFrame, _labels: list[int], _window: int) -> Judge:
    """Its default test on each probability column, and its default verdict: half of them drifted."""
    from evidently import Report
    from evidently.metrics import DriftedColumnsCount

    def judge(window: pd.DataFrame) -> float:
        return (
            Report([DriftedColumnsCount()]).run(window, reference).dict()["metrics"][0]["value"]["share"]
            >= 0.5
        )

    return judge


def evidently_by_column(reference: pd.DataFrame, _labels: list[int], _window: int) -> Judge:
    """A drift test of each probability and of the predicted class, which says what moved."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    definition = DataDefinition(numerical_columns=list(reference), categorical_columns=["top"])

    def dataset(rows: pd.DataFrame) -> Dataset:
        return Dataset.from_pandas(rows.assign(top=rows.idxmax(axis=1)), definition)

    baseline = dataset(reference)

    def judge(window: pd.DataFrame) -> float:
        report = Report([ValueDrift(column=name) for name in (*reference, "top")], include_tests=True)
        return sum(test["status"] == "FAIL" for test in report.run(dataset(window), baseline).dict()["tests"])

    return judge


def seconds(judge: Judge, rows: pd.DataFrame) -> float:
    started = time.process_time()
    judge(rows)
    return time.process_time() - started


def evidently_test(test: str, reference: pd.DataFrame, _labels: list[int], _window: int) -> Judge:
    """How far the most drifted column is by one of its tests, for the caller to set a threshold on."""
    from evidently.legacy.calculations.stattests import get_stattest
    from evidently.legacy.core import ColumnType

    measure = get_stattest(reference.iloc[:, 0], reference.iloc[:, 0], "num", test)
    sign = 1 if test == "wasserstein" else -1  # the others give p-values
    return lambda rows: max(
        sign * measure(reference[name], rows[name], ColumnType.Numerical, None).drift_score for name in rows
    )


def nannyml_test(method: str, reference: pd.DataFrame, _labels: list[int], window: int) -> Judge:
    """The same, by one of NannyML's methods."""
    from nannyml import UnivariateDriftCalculator

    names = list(reference)
    calculator = UnivariateDriftCalculator(
        names, treat_as_numerical=names, continuous_methods=method, chunk_size=window
    )
    fitted = calculator.fit(reference)._column_to_models_mapping  # `calculate` gives the same, far slower
    return lambda rows: max(fitted[name][0].calculate(rows[name]) for name in names)


def cbpe(reference: pd.DataFrame, labels: list[int], window: int) -> Judge:
    """Its estimate of accuracy, at its defaults."""
    from nannyml import CBPE

    def with_top(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(top=rows.to_numpy().argmax(axis=1))

    is_binary = reference.shape[1] == 2
    fitted = CBPE(
        metrics=["accuracy"],
        y_pred="top",
        y_pred_proba="p1" if is_binary else dict(enumerate(reference)),
        y_true="label",
        problem_type="classification_binary" if is_binary else "classification_multiclass",
        chunk_size=window,
    ).fit(with_top(reference).assign(label=np.array(labels)))
    return lambda rows: fitted.estimate(with_top(rows)).to_df()["accuracy", "value"].iloc[0]


def main() -> None:
    warnings.simplefilter("ignore")
    tools: dict[str, Callable[..., Judge]] = {
        tool.__name__: tool for tool in (evidently, evidently_by_column, evidently_test, nannyml_test, cbpe)
    }
    answers = []
    with redirect_stdout(sys.stderr):
        for tool, reference, labels, windows in pickle.load(sys.stdin.buffer):
            name, *options = tool.removeprefix("seconds of ").split()
            judge = tools[name](*options, frame(reference), labels, len(windows[0]))
            judge = partial(seconds, judge) if tool.startswith("seconds of ") else judge
            answers.append([float(judge(frame(window))) for window in windows])
    pickle.dump(answers, sys.stdout.buffer)


if __name__ == "__main__":
    main()
