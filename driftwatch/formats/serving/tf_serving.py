"""TensorFlow Serving's predict, in rows or columns, and its classify."""

from typing import Any

from driftwatch.formats.serving.response import ResponseReader


class TfServing(ResponseReader):
    def rows(self, body: Any) -> list[Any]:
        for key in ("results", "result", "outputs"):
            if key in body:
                return self.batch(body[key])
        return super().rows(body)
