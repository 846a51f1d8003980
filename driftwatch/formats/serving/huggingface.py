"""Hugging Face's classification and zero-shot pipelines, whose answers have no envelope."""

from typing import Any

from driftwatch.formats.serving.response import ResponseReader, Unexpected


class HuggingFace(ResponseReader):
    def rows(self, body: Any) -> list[Any]:
        if type(body) is dict and "error" in body:
            raise Unexpected("it is an error")
        return self.batch(body)
