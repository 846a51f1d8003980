"""A model's reference from its file, or from one file for each version."""

from pathlib import Path

from driftwatch.config.model import ModelConfig
from driftwatch.engine.reference.reference import Reference
from driftwatch.errors import InputError
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.lakes.lake import Lake
from driftwatch.formats.references.reading import read_reference
from driftwatch.formats.values.columns import segment_name


def load_reference(config: ModelConfig) -> tuple[Reference, ModelConfig]:
    """Also returns the config as the reference completes it."""
    if isinstance(config.reference, dict):
        return _of_each_version(config.reference, config)
    reference, completed = _of_file(config.reference, config)
    if config.version_by and not reference.versions:
        raise InputError(
            f"{config.reference}: it has no field {config.version_by!r} to say which version scored it; "
            "add one, or give the reference as VERSION=FILE"
        )
    return reference, completed


def _of_each_version(files: dict[str, Path | str], config: ModelConfig) -> tuple[Reference, ModelConfig]:
    versions: dict[str, Reference] = {}
    completed = config
    for version, path in files.items():
        # Each takes the first one's classes, so that all have them in one order.
        classes = next((each.classes for each in versions.values()), config.classes)
        reference, own = _of_file(path, config.model_copy(update={"classes": classes}))
        if versions and own.labels_only != completed.labels_only:
            raise InputError(f"{path}: every version must give scores, or each its predicted class alone")
        completed = completed if versions else own
        versions[segment_name(version)] = _only(reference, segment_name(version), path)
    return Reference.of_versions(versions), completed.model_copy(update={"reference": files})


def _only(reference: Reference, version: str, path: Path | str) -> Reference:
    """A file that is named for one version may hold others too."""
    if len(reference.versions) > 1 and version not in reference.versions:
        raise InputError(f"{path}: it holds the versions {', '.join(reference.versions)}, but not {version}")
    return reference.versions.get(version) or next(iter(reference.versions.values()), reference)


def _of_file(path: Path | str, config: ModelConfig) -> tuple[Reference, ModelConfig]:
    chunks = Lake([path]).chunks(FieldMap(config).is_needed_without_ids)
    return read_reference(chunks, config.model_copy(update={"reference": path}))
