"""What a user may set about the monitoring of one model. Importing this loads no numpy."""

import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from driftwatch import limits
from driftwatch.errors import quoted, suggestion
from driftwatch.quantifiers.catalog import OPTIONS, checked_options

SHARES_ROUNDING = 0.02  # by which shares that a person typed may miss a sum of 1
_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])"


def seconds(value: object) -> object:
    """A duration such as ``90s`` or ``1h30m``, in seconds. A bare number is seconds already."""
    if not isinstance(value, str) or re.fullmatch(r"[\d.]+", value):
        return value
    text = value.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{quoted(value)} is not a duration such as 30s, 15m, 1h or 1d")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def duration(**field: Any) -> Any:
    return Field(validate_default=True, allow_inf_nan=False, **field)


def _pairs(value: object, what: str = "share") -> object:
    if isinstance(value, dict):
        return {str(name): share for name, share in value.items()}
    if not isinstance(value, str):
        return value
    pairs = [pair.rpartition("=") for pair in value.split(",") if pair.strip()]
    if not all(name for name, _, _ in pairs):
        raise ValueError(f"write it as class={what},class={what}")
    given: dict[str, str] = {}
    for name, _, share in pairs:
        if given.setdefault(name.strip(), share.strip()) != share.strip():
            raise ValueError(f"{quoted(name.strip())} is given twice")
    return given


def _ways(value: object) -> object:
    pairs = _pairs(value, "up")
    if pairs == {}:
        raise ValueError("it names no class, so nothing could alert; leave it out to alert on every class")
    return {name: str(way).lower() for name, way in pairs.items()} if isinstance(pairs, dict) else pairs


Duration = Annotated[float, BeforeValidator(seconds, json_schema_input_type=str | float)]
Shares = Annotated[
    dict[str, Annotated[float, Field(gt=0, lt=1)]],
    BeforeValidator(_pairs, json_schema_input_type=str | dict[str, float]),
]
Ways = Annotated[
    dict[str, Literal["up", "down", "both"]],
    BeforeValidator(_ways, json_schema_input_type=str | dict[str, Literal["up", "down", "both"]]),
]


class Section(BaseModel):
    """A group of settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = {str(key).replace("-", "_"): value for key, value in given.items()}
        for key in keys:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {quoted(key)}{suggestion(key, cls.model_fields)}")
        return keys


class Settings(Section):
    window: int | str = Field(1000, description="Records per window, or a span of event time (15m, 1h, 1d).")
    max_wait: Duration = duration(
        default="1h", gt=0, description="In run, a window unfilled after this much running time closes short."
    )
    grace: Duration | None = duration(
        default=None,
        ge=0,
        description="How long a time window stays open for stragglers. Default: a tenth of its span.",
    )
    quantifier: str = Field(
        "emq", description=f"One of {', '.join(OPTIONS)}.", json_schema_extra={"enum": list(OPTIONS)}
    )
    quantifier_options: dict[str, Any] = Field({}, description="The quantifier's own options.")
    baseline: Shares | None = Field(
        None,
        description="class=share,... where the reference is not a plain sample of ordinary traffic. "
        "One class may be left out.",
    )
    cycle: Literal["auto", "day", "week", "none"] = Field(
        "auto",
        description="The pattern that shares are expected to follow. "
        "auto uses one only where the evidence shows it.",
    )
    timezone: str = Field("UTC", description="The zone whose clock the cycle follows, such as Europe/Paris.")
    tolerance: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="The least change in a class's share that is worth an alert. "
        "Default: at most 0.05, less for rare classes, and up to 0.2 where shares ordinarily swing.",
    )
    alert_on: Ways | None = Field(
        None,
        description="class=up|down|both,... A class that is not named does not alert. "
        "Default: every class, both ways.",
    )
    false_alarm_rate: float = Field(
        0.001, ge=1e-12, lt=1, description="Share of unshifted windows that may alert, over all classes."
    )
    assume: Literal["any", "label-shift"] = Field(
        "any",
        description="label-shift reads every change as one of the classes' shares, with a narrower interval.",
    )
    sanity_check: bool = Field(
        True, description="Refuse scores that look misread: in another order, backwards, or sorted by size."
    )
    max_segments: int = Field(100, ge=1, le=limits.SEGMENTS, description="Most segments monitored at once.")
    segment_expiry: Duration = duration(
        default="1d", gt=0, description="In run, a segment with no records for this long is forgotten."
    )
    audit: int = Field(
        0, ge=0, le=limits.AUDIT, description="Records of each window to pick for labelling. They need ids."
    )
    label_retention: int = Field(
        1_000_000, ge=0, le=100_000_000, description="In run, how many recent records wait for late labels."
    )

    @field_validator("window", mode="before")
    @classmethod
    def _count_or_span(cls, value: object) -> int | str:
        text = str(value).strip()
        if re.fullmatch(r"\d[\d,_]{0,20}", text):
            count = int(re.sub("[,_]", "", text))
            if not 1 <= count <= limits.WINDOW_RECORDS:
                raise ValueError(f"a window holds 1 to {limits.WINDOW_RECORDS:,} records, not {count:,}")
            return count
        if not re.fullmatch(f"(?:{_PART})+", text.lower()) or not 1 <= _span(text) <= 1e10:
            raise ValueError(f"{quoted(value)} is neither a number of records nor a span such as 15m or 1d")
        return text.lower()

    @field_validator("quantifier")
    @classmethod
    def _known_quantifier(cls, name: str) -> str:
        if name.lower() not in OPTIONS:
            raise ValueError(f"{quoted(name)}{suggestion(name, OPTIONS)} is not one of {', '.join(OPTIONS)}")
        return name.lower()

    @field_validator("baseline")
    @classmethod
    def _sums_to_one_at_most(cls, shares: dict[str, float] | None) -> dict[str, float] | None:
        if shares is not None and sum(shares.values()) > 1 + SHARES_ROUNDING:
            raise ValueError(f"the shares sum to {sum(shares.values()):.3g}, not 1")
        return shares

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name.strip().upper() == "UTC":
            return "UTC"
        zones = {zone.casefold(): zone for zone in available_timezones()}
        if (zone := zones.get(name.strip().casefold().replace(" ", "_"))) is None:
            raise ValueError(
                f"{quoted(name)}{suggestion(name, zones.values())} is not a time zone such as Europe/Paris"
            )
        return zone

    @model_validator(mode="after")
    def _options_fit_quantifier(self) -> Self:
        self.method_options()
        return self

    @model_validator(mode="after")
    def _picks_can_wait(self) -> Self:
        if self.audit and not self.label_retention:
            raise ValueError("with a label_retention of 0, no label of the audit could find its record")
        return self

    def method_options(self) -> dict[str, Any]:
        """`quantifier_options`, each checked and converted to its type."""
        checked = checked_options(self.quantifier, self.quantifier_options)
        return {key: getattr(checked, key) for key in self.quantifier_options}

    @property
    def span(self) -> float | None:
        """Seconds in a window, if windows go by event time."""
        return _span(self.window) if isinstance(self.window, str) else None

    @property
    def longest_window_gap(self) -> float:
        """The most running time that should pass between two windows while records come."""
        return self.max_wait + (self.span or 0) + self.grace_seconds

    @property
    def grace_seconds(self) -> float:
        return (self.span or 0) / 10 if self.grace is None else self.grace


def _span(text: str) -> float:
    return float(str(seconds(text)))


def explain(error: ValidationError) -> str:
    """The first problem, as ``key.path: cause``."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    cause = problem["msg"].removeprefix("Value error, ")
    cause = "is required" if problem["type"] == "missing" else cause[0].lower() + cause[1:]
    return f"{place}: {cause}" if place else cause
