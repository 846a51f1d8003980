"""Seldon Core's own protocol. Its newer servers speak KServe's."""

from typing import Any

from driftwatch.formats.serving.kserve import KServe
from driftwatch.formats.serving.response import ENVELOPES


class Seldon(KServe):
    def rows(self, body: Any) -> list[Any]:
        if "jsonData" in body:
            inner = body["jsonData"]
            return self.rows(inner) if type(inner) is dict and ENVELOPES & inner.keys() else self.batch(inner)
        if "data" not in body:
            return super().rows(body)
        data = body["data"]
        tensor = data.get("tensor")
        values = self.from_tensor(tensor["values"], tensor["shape"]) if tensor else data["ndarray"]
        names = data.get("names") or []
        if len(names) < 2:
            return self.batch(values)
        return [self.named(names, row) for row in (values if list in map(type, values[:1]) else [values])]
