"""All that one call to the engine brought about."""

from typing import Any, NamedTuple

from msgspec import Struct

from driftwatch.engine.report import Report


class Revision(NamedTuple):
    """New values for some fields of a report that was given earlier."""

    segment: str
    window: int
    fields: dict[str, Any]


class Step(Struct):
    reports: list[Report] = []
    revisions: list[Revision] = []  # in order, and each after the report that it revises
    drops: dict[str, int] = {}  # records, by reason
