"""True class shares and shift alerts from a classifier's predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from driftwatch.version import __version__

if TYPE_CHECKING:
    from driftwatch.monitor import Monitor, check

__all__ = ["Monitor", "__version__", "check"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `driftwatch --help` loads no numerics.
    if name in ("Monitor", "check"):
        return getattr(import_module("driftwatch.monitor"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
