"""A model's settings as they are written on the command line."""

from collections.abc import Mapping
from typing import Any

REPEATABLE = {"fields": "--field", "quantifier_options": "--quantifier-option"}


def flag(key: str) -> str:
    return REPEATABLE.get(key, f"--{key.replace('_', '-')}")


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    flags = []
    for key, value in settings.items():
        for each in map("=".join, value.items()) if isinstance(value, dict) else [value]:
            flags += [flag(key), ",".join(each) if isinstance(each, list) else str(each)]
    return flags
