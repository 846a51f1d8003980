"""KServe's V1 protocol, and the Open Inference Protocol (V2) that Triton and MLServer also speak."""

import re
from typing import Any

from driftwatch.formats.serving.response import ResponseReader

_CLASSIFIED = re.compile(r"-?\d[\d.e+-]*:\d+(:.*)?")  # by Triton: a score, its column and perhaps its name


class KServe(ResponseReader):
    pair_is_one_row = True

    def rows(self, body: Any) -> list[Any]:
        if "outputs" not in body:
            return super().rows(body)
        outputs = {tensor["name"]: self._values(tensor) for tensor in body["outputs"]}
        return self.from_outputs(outputs)

    def _values(self, tensor: dict[str, Any]) -> list[Any]:
        data, shape = tensor["data"], tensor["shape"]
        if data and type(data[0]) is str:
            if _CLASSIFIED.fullmatch(data[0]):
                rows = self.from_tensor(data, [-1, shape[-1]])
                return [self._classified(row if type(row) is list else [row]) for row in rows]
            if data[0].startswith(("[", "{")):  # MLServer gives each of a pipeline's results as JSON
                return data
        elif data and type(data[0]) is int and str(tensor.get("datatype")).startswith("FP"):
            data = [float(data[0]), *data[1:]]  # Go writes 1.0 as 1, which would pass for a class
        return self.from_tensor(data, shape)

    def _classified(self, cells: list[str]) -> list[list[Any]]:
        found = [cell.split(":", 2) for cell in cells]
        return [
            [name[0] if name else self.classes[int(column)], float(score)] for score, column, *name in found
        ]
