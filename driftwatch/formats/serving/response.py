"""What the responses of model servers have in common."""

from typing import Any

from driftwatch.config.model import ModelConfig

_SCORE_OUTPUTS = (
    "probabilities",
    "probability",
    "predict_proba",
    "proba",
    "probs",
    "scores",
    "logits",
    "score",
)
_LABEL_OUTPUTS = ("predicted_label", "prediction", "predict", "label", "classes")
ENVELOPES = {"predictions", "outputs", "results", "result", "data", "captureData"}


class Unexpected(ValueError):
    """The document is not a response of this server."""


class ResponseReader:
    """A serving format is a subclass that says where its rows are."""

    def __init__(self, config: ModelConfig, classes: list[str]) -> None:
        self.config, self.classes = config, classes

    def rows(self, body: Any) -> list[Any]:
        """One value for each prediction, written as the field `proba` may be."""
        return self.predictions(body)

    def predictions(self, body: Any) -> list[Any]:
        rows = body if type(body) is list else body["predictions"]
        if type(rows) is not list:
            rows = listed(self.output(rows) if isinstance(rows, dict) else rows)
        if rows and type(rows[0]) is list:
            return rows
        return [self.row(row) if type(row) is dict else row for row in rows]

    def row(self, row: dict[str, Any]) -> Any:
        """An object is scores by class, or by column number, or else named outputs."""
        if self.config.output is None:
            if self.classes[0] in row or ("label" in row and "score" in row):
                return row
            if list(row) == [str(number) for number in range(len(row))]:
                return list(row.values())
            if not any(name in row for name in (*_SCORE_OUTPUTS, *_LABEL_OUTPUTS)) and len(row) > 1:
                return {name.removeprefix("p_"): score for name, score in row.items()}
        return self.output(row)

    def output(self, outputs: dict[str, Any]) -> Any:
        wanted = self.config.output
        if wanted is None and len(outputs) == 1:
            return next(iter(outputs.values()))
        usual = _SCORE_OUTPUTS + _LABEL_OUTPUTS * self.config.labels_only
        for name in usual if wanted is None else [wanted]:
            if name in outputs:
                return outputs[name]
        raise Unexpected(
            f"its outputs are {', '.join(map(repr, list(outputs)[:10]))}; pick one with --output"
        )

    def reshaped(self, data: list[Any], shape: list[int]) -> list[Any]:
        """Row-major data, flat or nested, as rows."""
        if not data or isinstance(data[0], list):
            return listed(data)
        is_one_row = shape == [len(self.classes)] and isinstance(data[0], float) and abs(sum(data) - 1) < 1e-3
        width = shape[-1] if len(shape) > 1 or is_one_row else 1
        if width < 1 or len(data) % width:
            raise Unexpected("its data does not fit its shape")
        if len(data) == width:
            return [data]
        return [data[start : start + width] for start in range(0, len(data), width)]


def listed(rows: Any) -> list[Any]:
    if not isinstance(rows, list):
        raise Unexpected("its predictions are not a list")
    return rows
