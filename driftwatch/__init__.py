"""True class shares and shift alerts from a classifier's predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from driftwatch.version import __version__

if TYPE_CHECKING:
    from driftwatch.monitor import Monitor, check
    from driftwatch.report_table import to_table

__all__ = ["Monitor", "__version__", "check", "to_table"]
_MODULES = {"Monitor": "monitor", "check": "monitor", "to_table": "report_table"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `driftwatch --help` loads no numerics.
    if name in _MODULES:
        return getattr(import_module(f"driftwatch.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
