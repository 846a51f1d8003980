"""A labelled table and a kind of classifier, and the predictions that come of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# As a team might first try them: none is tuned, and none is calibrated.
CLASSIFIERS = {
    "logistic regression": lambda: LogisticRegression(max_iter=1000),
    "random forest": lambda: RandomForestClassifier(min_samples_leaf=3, random_state=0),
    "gradient boosting": lambda: HistGradientBoostingClassifier(early_stopping=True, random_state=0),
    "neural network": lambda: MLPClassifier(early_stopping=True, random_state=0),
}


@dataclass(frozen=True)
class Recipe:
    about: str
    credit: str  # who made and labelled the data
    classifier: str
    table: pd.DataFrame  # `label`, a stream's `timestamp`, and features
    stream_from: str | None = None  # a date; a pool has none
    segment: str | None = None  # a feature that is kept in the files

    def files(self) -> dict[str, pd.DataFrame]:
        """By the end of their names. The classifier was trained on none of their rows."""
        table = self.table.dropna(subset="label").astype({"label": str})
        chance = np.random.default_rng(0).random(len(table))
        if self.stream_from is None:
            return {"": self._predictions(self._trained(table[chance < 0.3]), table[chance >= 0.3])}
        # Shuffled first, since rows of one date often stand in the order of their labels.
        table = table.sample(frac=1, random_state=0).sort_values("timestamp", kind="stable")
        is_early = table["timestamp"] < self.stream_from
        model = self._trained(table[is_early & (chance < 0.5)])
        return {
            ".reference": self._predictions(model, table[is_early & (chance >= 0.5)]),
            ".stream": self._predictions(model, table[~is_early]),
        }

    def _trained(self, rows: pd.DataFrame) -> Any:
        numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
        words = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=30, sparse_output=False)
        features = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")), remainder=words
        )
        return make_pipeline(features, CLASSIFIERS[self.classifier]()).fit(_features(rows), rows["label"])

    def _predictions(self, model: Any, rows: pd.DataFrame) -> pd.DataFrame:
        names = [f"p_{each}" for each in model.classes_]
        scores = pd.DataFrame(model.predict_proba(_features(rows)), rows.index, names, dtype="float32")
        return rows.filter(["timestamp", self.segment, "label"]).join(scores)


def _features(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=["label", "timestamp"], errors="ignore")
