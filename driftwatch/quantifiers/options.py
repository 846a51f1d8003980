"""Each method's options and their ranges. Free of numpy, so that the command line starts fast."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

_NARROWEST_BANDWIDTH = 1e-6  # below it, rounding swamps the kernel's exponent
_CHECKED = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def _none_spelt_out(value: object) -> object:
    return None if isinstance(value, str) and value.lower() in ("none", "null") else value


def _split_at_commas(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _not_zero(threads: int) -> int:
    if threads == 0:
        raise ValueError("must be a whole number but 0")
    return threads


CalibrationKind = Literal["auto", "ts", "bcts", "vs", "nbvs"]
CalibrationFallback = Literal["backup", "raise"]
Criterion = Literal["mae", "max"]
SolverName = Literal["newton", "em"]
Bandwidth = Annotated[float, Field(ge=_NARROWEST_BANDWIDTH)] | Literal["auto"]
_Positive = Annotated[float, Field(gt=0)]
_Count = Annotated[int, Field(gt=0)]
_BinCounts = Annotated[
    tuple[Annotated[int, Field(gt=1)], ...], Field(min_length=1), BeforeValidator(_split_at_commas)
]


@dataclass(frozen=True, config=_CHECKED)
class MethodOptions:
    """No options: all that the counting methods take, and the base of the others."""


@dataclass(frozen=True, config=_CHECKED)
class EMQOptions(MethodOptions):
    tol: _Positive = 1e-4
    max_iter: _Count = 100
    criteria: Criterion = "mae"
    calib_function: Annotated[CalibrationKind | None, BeforeValidator(_none_spelt_out)] = "bcts"
    on_calib_error: CalibrationFallback = "raise"
    solver: SolverName = "newton"


@dataclass(frozen=True, config=_CHECKED)
class CDEOptions(MethodOptions):
    tol: _Positive = 1e-4
    max_iter: _Count = 100
    init_cfp: _Positive = 1.0
    strategy: Literal["ovr"] = "ovr"
    n_jobs: Annotated[int, AfterValidator(_not_zero)] | None = None


@dataclass(frozen=True, config=_CHECKED)
class KDEyOptions(MethodOptions):
    bandwidth: Bandwidth = 0.1
    random_state: Annotated[int, Field(ge=0)] = 0


@dataclass(frozen=True, config=_CHECKED)
class KDEyHDOptions(KDEyOptions):
    montecarlo_trials: _Count = 1000


@dataclass(frozen=True, config=_CHECKED)
class DySOptions(MethodOptions):
    bins: _BinCounts = (2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 30)
