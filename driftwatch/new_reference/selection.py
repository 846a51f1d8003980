"""Which labelled records become the reference, and the reasons for which none may."""

from collections.abc import Iterator

import numpy as np

from driftwatch.engine.batch import Batch, concatenate, rows_by_version, time_range
from driftwatch.engine.reference.reference import FEWEST_OF_A_CLASS
from driftwatch.errors import InputError
from driftwatch.new_reference.coverage import unevenness
from driftwatch.new_reference.join import Join, Period, without_repeats
from driftwatch.verdicts.wording import count, named


def select(join: Join, classes: list[str]) -> tuple[Batch, list[str]]:
    """The rows, and a note on each thing that was left out."""
    labelled, unlabelled = _some_labelled(join), join.unlabelled.rows()
    kept, notes = [], []
    for version, own, others in _by_version(labelled, unlabelled):
        assert own.labels is not None
        which = f"version {named(version)}: " * bool(version)
        weight = join.labelled.chance / join.unlabelled.chance
        if how := unevenness(classes, own.scores, _in_period_of(own, others).scores, weight):
            raise InputError(
                f"{which}the labels do not cover the scores evenly: {how}. Label a uniform random sample, "
                "or choose with --since and --until a period whose labels have all come"
            )
        counts = np.bincount(own.labels, minlength=len(classes))
        if counts.min() >= FEWEST_OF_A_CLASS:
            kept.append(own)
            continue
        notes.append(
            f"{which}{named(classes[counts.argmin()])} has {count(int(counts.min()), 'label')}, "
            f"and a reference needs at least {FEWEST_OF_A_CLASS} of each class"
        )
    if not kept:
        raise InputError(notes[0])
    notes = [f"Left out {note}." for note in notes]
    rows = without_repeats(concatenate(kept))
    if repeats := sum(map(len, kept)) - len(rows):
        notes.append(f"Left out {count(repeats, 'record')} that the log repeats.")
    if join.labelled.chance < 1:
        notes.append(f"They are a random sample of the {join.labelled.offered:,} that have a label.")
    return rows, notes


def _some_labelled(join: Join) -> Batch:
    if join.labelled.offered:
        return join.labelled.rows()
    if not join.with_ids:
        raise InputError("no record has an id to join its label by; map another name with --field id=NAME")
    if not join.unlabelled.offered:
        cause = "is between" if join.dated else "has a timestamp to compare with"
        raise InputError(f"no record {cause} --since and --until")
    raise InputError(
        f"none of the {join.unlabelled.offered:,} records has an id among the {join.label_count:,} labels"
    )


def _by_version(labelled: Batch, unlabelled: Batch) -> Iterator[tuple[str, Batch, Batch]]:
    """In the order in which the log has them, so that the oldest gives the baseline."""
    if labelled.versions is None:
        yield "", labelled, unlabelled
        return
    others = {} if unlabelled.versions is None else rows_by_version(unlabelled.versions)
    for version, rows in sorted(rows_by_version(labelled.versions).items(), key=lambda each: each[1][0]):
        yield version, labelled[rows], unlabelled[others.get(version, np.arange(0))]


def _in_period_of(labelled: Batch, unlabelled: Batch) -> Batch:
    """Labels for one week of a longer log are a fair sample of that week."""
    period = time_range(labelled.times)
    if period is None or unlabelled.times is None:
        return unlabelled
    times = np.nan_to_num(unlabelled.times, nan=period[0])
    return unlabelled[Period(period[0], np.nextafter(period[1], np.inf)).holds(times)]
