"""CloudEvents, in which the loggers of KServe and Seldon send responses."""

from collections.abc import Mapping

MODEL_HEADER = "ce-inferenceservicename"


def event_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """What is ce-type on HTTP is ce_type on Kafka, and plain type from Seldon's logger."""
    prefix = "ce-" if headers.get("type", "").startswith("io.seldon.") else ""
    return {prefix + name.replace("_", "-"): value for name, value in headers.items()}


def is_response(headers: Mapping[str, str], wanted_node: str | None) -> bool:
    """Loggers also send requests and feedback, and log every node of a graph or component."""
    node = headers.get("ce-modelid") or headers.get("ce-component")
    is_other = headers.get("ce-type", "").endswith((".request", ".feedback"))
    return not is_other and (node is None or wanted_node in (None, node))
