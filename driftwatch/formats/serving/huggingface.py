"""Hugging Face's classification and zero-shot pipelines."""

from typing import Any

from driftwatch.formats.serving.response import ResponseReader, listed


class HuggingFace(ResponseReader):
    def rows(self, body: Any) -> list[Any]:
        if isinstance(body, dict):
            return [dict(zip(body["labels"], body["scores"], strict=True)) if "labels" in body else body]
        if not body or not isinstance(body[0], dict):
            return listed(body)
        if "labels" in body[0]:
            return [row for each in body for row in self.rows(each)]
        # A flat list is one input's classes, unless each input gave only its top class.
        return body if self.config.top_k == 1 or len({each["label"] for each in body}) < len(body) else [body]
