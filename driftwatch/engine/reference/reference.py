"""Held-out predictions with their true labels, and the baseline that they stand for."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from driftwatch import limits
from driftwatch.arrays import Floats, Ints
from driftwatch.engine.batch import Batch, Segments, rows_by_version
from driftwatch.engine.reference.identity import Identity, fingerprint_of, identify
from driftwatch.engine.settings import SHARES_ROUNDING
from driftwatch.errors import InputError, suggestion

FEWEST_OF_A_CLASS = 5


class Written(NamedTuple):
    """How a reference's file gave its scores."""

    form: str = "columns"  # or list, names, score, confidence or prediction
    has_other_threshold: bool = False  # whether its predicted classes differ from those with the top score


@dataclass(frozen=True, eq=False)
class Reference:
    """Of a model with versions, it is the first version's, which gives all of them their baseline."""

    classes: list[str]
    scores: Floats  # (classes, rows)
    labels: Ints
    times: Floats | None
    segments: Segments | None
    baseline: Floats
    sampled_rows: int | None  # that the baseline was counted from; None if the user gave it
    identities: dict[str, Identity]  # by version; "" where there are none
    versions: dict[str, Reference] = field(default_factory=dict)
    written: Written = Written()  # noqa: RUF009

    @classmethod
    def of(
        cls, classes: list[str], rows: Batch, segments: Segments | None, baseline: dict[str, float] | None
    ) -> Self:
        check_classes(classes)
        given = None if baseline is None else _given(baseline, classes)
        if rows.versions is None:
            return cls._of_one_version(classes, rows, segments, given)
        by_version = sorted(rows_by_version(rows.versions).items(), key=lambda each: each[1][0])
        _check_count(len(by_version))
        versions = {}
        for name, own in by_version:
            try:
                versions[name] = cls._of_one_version(classes, rows[own], segments and segments[own], given)
            except InputError as error:
                raise InputError(f"version {name!r}: {error}") from None
        return cls.of_versions(versions)

    @classmethod
    def of_versions(cls, versions: dict[str, Self]) -> Self:
        _check_count(len(versions))
        first = next(iter(versions.values()))
        return replace(
            first,
            identities={name: each.identities[""] for name, each in versions.items()},
            versions={name: each.with_baseline_of(first) for name, each in versions.items()},
        )

    @classmethod
    def _of_one_version(
        cls, classes: list[str], rows: Batch, segments: Segments | None, given: Floats | None
    ) -> Self:
        assert rows.labels is not None
        labels = rows.labels.astype(np.intp)
        counts = np.bincount(labels, minlength=len(classes))
        for name, count in zip(classes, counts.tolist(), strict=True):
            if count < FEWEST_OF_A_CLASS:
                raise InputError(
                    f"class {name!r} has {count or 'no'} labelled rows; "
                    f"a reference needs at least {FEWEST_OF_A_CLASS} of each class"
                )
        baseline, sampled = (counts / len(labels), len(labels)) if given is None else (given, None)
        identities = {"": identify(classes, rows, segments, baseline)}
        return cls(classes, rows.scores, labels, rows.times, segments, baseline, sampled, identities)

    def with_baseline_of(self, other: Self) -> Self:
        return replace(self, baseline=other.baseline, sampled_rows=other.sampled_rows)

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.identities)


def check_classes(classes: list[str]) -> None:
    if not 2 <= len(classes) <= limits.CLASSES:
        raise InputError(f"a model has 2 to {limits.CLASSES:,} classes; this has {len(classes):,}")
    if max(map(len, classes)) > limits.NAME_LENGTH:
        raise InputError(f"a class name is longer than the limit of {limits.NAME_LENGTH} characters")


def _check_count(versions: int) -> None:
    if versions > limits.VERSIONS:
        raise InputError(f"a model has references for at most {limits.VERSIONS} versions, not {versions:,}")


def _given(baseline: dict[str, float], classes: list[str]) -> Floats:
    """One class may be left out, and has the rest."""
    for name in baseline.keys() - set(classes):
        raise InputError(f"the baseline names {name!r}, which is not a class{suggestion(name, classes)}")
    left_out, total = [name for name in classes if name not in baseline], sum(baseline.values())
    if len(left_out) > 1:
        raise InputError(
            f"the baseline gives no share for class {left_out[0]!r} or {left_out[1]!r}; "
            "only one class may be left out"
        )
    if left_out and total > 1 - 1e-9:
        raise InputError(f"the baseline leaves no share for class {left_out[0]!r}")
    if not left_out and abs(total - 1) > SHARES_ROUNDING:
        raise InputError(f"the baseline's shares sum to {total:.3g}, not 1")
    shares = np.array([baseline.get(name, 1 - total) for name in classes])
    return shares / shares.sum()
