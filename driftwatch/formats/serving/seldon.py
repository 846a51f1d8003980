"""Seldon Core's own protocol. Its newer servers speak KServe's."""

from typing import Any

from driftwatch.formats.serving.kserve import KServe
from driftwatch.formats.serving.response import listed


class Seldon(KServe):
    def rows(self, body: Any) -> list[Any]:
        if "data" not in body:
            return super().rows(body)
        data = body["data"]
        tensor = data.get("tensor")
        rows = self.reshaped(tensor["values"], tensor["shape"]) if tensor else listed(data["ndarray"])
        names = data.get("names") or []
        if len(names) < 2 or names[0] == "t:0":  # Seldon's own names for unnamed columns
            return rows
        return [dict(zip(names, row, strict=True)) for row in rows]
