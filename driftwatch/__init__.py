"""True class shares and shift alerts from a classifier's predictions."""

from driftwatch.version import __version__
lazy from driftwatch.monitor import Monitor, check
lazy from driftwatch.report_table import to_table

__all__ = ["Monitor", "__version__", "check", "to_table"]
