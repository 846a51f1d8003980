"""SageMaker's data capture, which holds an endpoint's answer as text, and the lines of a batch transform."""

import csv
import re
from base64 import b64decode
from typing import Any

from driftwatch.formats.serving.kserve import KServe
from driftwatch.formats.serving.response import json_in

_LISTS_WITH_COMMAS = re.compile(r"\s*\[[^][{]*\]\s*,")  # the rows of the built-in XGBoost


class SageMaker(KServe):
    def rows(self, body: Any) -> list[Any]:
        if "captureData" not in body:
            answer = {key: value for key, value in body.items() if not key.startswith("SageMakerInference")}
            return self._from_json(answer.get("SageMakerOutput", answer))
        output = body["captureData"]["endpointOutput"]
        text = b64decode(output["data"]).decode() if output.get("encoding") == "BASE64" else output["data"]
        if not text.lstrip().startswith(("{", "[")):
            return self._from_csv(text)
        if _LISTS_WITH_COMMAS.match(text):
            text = f"[{text}]"
        documents = json_in(text)
        return [row for each in documents for row in self._from_json(each)]

    def _from_json(self, answer: Any) -> list[Any]:
        is_wrapped = type(answer) is dict and ("predictions" in answer or "outputs" in answer)
        return super().rows(answer) if is_wrapped else self.batch(answer)

    def _from_csv(self, text: str) -> list[Any]:
        """A line is a row. The built-in XGBoost instead gives all its scores with commas and no newline."""
        lines = [list(map(_cell, cells)) for cells in csv.reader(text.strip().splitlines()) if cells]
        if len(lines) != 1:
            return list(map(self._from_cells, lines))
        row = lines[0] if self.layout.one_score_a_row and "\n" not in text else self._from_cells(lines[0])
        if row is not lines[0]:
            return [row]
        if "\n" in text and len(row) == len(self.classes) and not self.config.scores_per_row:
            return [row]
        return self.from_flat(row, pair_is_one_row=False)

    def _from_cells(self, cells: list[Any]) -> Any:
        """A row may begin with its predicted class, and have lists of its scores and of their names."""
        if lists := [cell for cell in cells if type(cell) is list]:
            scores, *names = sorted(lists, key=lambda each: float not in map(type, each))
            return self.named(names[0], scores) if names else scores
        first, *rest = cells
        if type(first) is float or float not in map(type, rest) or len(rest) not in (1, len(self.classes)):
            return cells
        if len(rest) > 1:
            return rest
        # Of two classes it is the positive one's probability, and of more the predicted one's.
        return rest[0] if len(self.classes) == 2 else {"label": first, "score": rest[0]}


def _cell(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    text = text.strip()
    return json_in(text.replace("'", '"'))[0] if text.startswith("[") else text
