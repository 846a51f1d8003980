"""KServe's V1 protocol, and the Open Inference Protocol (V2) that Triton and MLServer also speak."""

from typing import Any

from driftwatch.formats.serving.response import ResponseReader


class KServe(ResponseReader):
    def rows(self, body: Any) -> list[Any]:
        if "outputs" not in body:
            return self.predictions(body)
        tensor = self.output({each["name"]: each for each in body["outputs"]})
        return self.reshaped(tensor["data"], tensor["shape"])
