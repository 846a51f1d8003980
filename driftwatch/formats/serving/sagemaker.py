"""SageMaker's data capture, which holds the endpoint's answer as text."""

from base64 import b64decode
from typing import Any

import msgspec

from driftwatch.formats.encodings.documents import decode_all
from driftwatch.formats.serving.response import ResponseReader, Unexpected


class SageMaker(ResponseReader):
    def rows(self, body: Any) -> list[Any]:
        output = body["captureData"]["endpointOutput"]
        text = b64decode(output["data"]).decode() if output.get("encoding") == "BASE64" else output["data"]
        if text.lstrip().startswith(("{", "[")):
            documents = decode_all([text.encode()], msgspec.json.decode)
            if documents.rejects:
                raise Unexpected(documents.rejects[0][1].cause)
            return [row for each in documents.decoded for row in self._sagemaker_json(each)]
        return [[_cell(cell) for cell in line.split(",")] for line in text.splitlines() if line.strip()]

    def _sagemaker_json(self, body: Any) -> list[Any]:
        if isinstance(body, dict) and "predictions" not in body:
            return [self.row(body)]
        if isinstance(body, list) and body and isinstance(body[0], float):
            return self.reshaped(body, [len(body)])
        return self.predictions(body)


def _cell(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text.strip()
