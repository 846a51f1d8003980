"""One model: its reference, how its records are written, and how it is monitored."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from driftwatch import limits
from driftwatch.engine.settings import Duration, Settings, duration
from driftwatch.errors import quoted, suggestion

SCORE_FIELDS = ("proba", "score", "prediction", "confidence")
FIELDS = (*SCORE_FIELDS, "classes", "label", "timestamp", "id", "model")
DateOrder = Literal["dmy", "mdy", "ymd"]


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the config file, or on the command line at the working directory."""
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _path_or_url(given: object, info: ValidationInfo) -> Path | str:
    if not isinstance(given, str | Path):
        raise ValueError("expected a path, or an s3:// URL")
    return given if "://" in str(given) else beside_config(Path(given), info)


def _names(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


LocalPath = Annotated[Path, AfterValidator(beside_config)]
PathOrUrl = Annotated[Path | str, PlainValidator(_path_or_url, json_schema_input_type=Path)]
OneOrByVersion = Annotated[
    Annotated[PathOrUrl, Tag("file")] | Annotated[dict[str, PathOrUrl], Field(min_length=1), Tag("files")],
    Discriminator(lambda value: "files" if isinstance(value, dict) else "file"),
]


class ModelConfig(Settings):
    reference: OneOrByVersion = Field(
        description="Held-out predictions with their true labels. With versions, it may be a file for each."
    )
    max_reference_values: int = Field(
        limits.REFERENCE_VALUES,
        ge=1,
        description="The largest reference, in rows times columns read. The default takes about 1 GB.",
    )
    version_by: str | None = Field(
        None,
        min_length=1,
        description="The field that names the model's version. Each is read against its own reference.",
    )
    segment_by: str | None = Field(
        None, min_length=1, description="A field whose values are monitored apart, beside the whole."
    )
    input_format: Literal["flat", "kserve", "seldon", "sagemaker", "tf-serving", "mlflow", "huggingface"] = (
        Field("flat", description="Flat records, or a serving log.")
    )
    fields: dict[str, str] = Field(
        {},
        description="Where a field is found under another name or a nested path, "
        "such as label=truth, proba=output.scores or p_*=prob_*.",
    )
    classes: Annotated[list[str], BeforeValidator(_names, json_schema_input_type=str | list[str])] | None = (
        Field(None, description="The classes, in the order of a proba list. Default: as in the reference.")
    )
    positive: str | None = Field(None, description="The class whose probability is in the field score.")
    scores: Literal["probabilities", "logits", "labels"] | None = Field(
        None,
        description="What the model gives; labels means the predicted class alone. "
        "Default: labels with the quantifiers acc and cc, otherwise probabilities.",
    )
    top_k: int | None = Field(None, ge=1, description="Records hold scores for only this many top classes.")
    scores_per_row: int | None = Field(
        None,
        ge=1,
        le=2,
        description="With two classes, whether a response's flat list of two numbers is two rows (1) "
        "or one (2). Default: by its format, and by what other responses prove.",
    )
    output: str | None = Field(
        None, description="In a serving log with several outputs, the name of the one with the scores."
    )
    node: str | None = Field(
        None, description="The Seldon graph node (Ce-Modelid) or KServe component (Ce-Component) to keep."
    )
    date_order: DateOrder | None = Field(
        None, description="Whether 03/04/27 has its day, its month or its year first."
    )
    max_event_age: Duration = duration(
        default="1d", gt=0, description="In run, windows of older records are history, and page nobody."
    )

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        for name, path in fields.items():
            if name not in FIELDS and not name.startswith("p_"):
                known = f"{', '.join(FIELDS)}, p_CLASS or p_*"
                raise ValueError(f"{quoted(name)}{suggestion(name, FIELDS)} is not one of {known}")
            if not path or (name == "p_*" and path.count("*") != 1):
                raise ValueError(f"{name} needs a field name" + (" with one *" if name == "p_*" else ""))
        return fields

    @model_validator(mode="after")
    def _versions_have_a_field(self) -> Self:
        if isinstance(self.reference, dict) and not self.version_by:
            raise ValueError("a reference for each version needs version_by (--version-by FIELD)")
        return self

    @property
    def reference_files(self) -> list[Path | str]:
        return list(self.reference.values()) if isinstance(self.reference, dict) else [self.reference]

    @property
    def labels_only(self) -> bool:
        return self.scores == "labels" or (self.scores is None and self.quantifier in ("acc", "cc"))

    def for_labels_only(self) -> ModelConfig:
        """The same model, known to give only its predicted class."""
        quantifier = self.quantifier if "quantifier" in self.model_fields_set else "acc"
        return self.model_copy(update={"scores": "labels", "quantifier": quantifier})
