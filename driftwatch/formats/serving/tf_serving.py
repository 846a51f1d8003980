"""TensorFlow Serving's predict, in rows or columns, and its classify."""

from typing import Any

from driftwatch.formats.serving.response import ResponseReader, listed


class TfServing(ResponseReader):
    def rows(self, body: Any) -> list[Any]:
        for key in ("results", "result", "outputs"):
            if key in body:
                rows = body[key]
                return listed(self.output(rows) if isinstance(rows, dict) else rows)
        return self.predictions(body)
