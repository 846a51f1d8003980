"""`driftwatch reference`: a log of predictions, joined with its labels into a new reference."""

import tempfile
from argparse import Namespace
from collections import Counter
from itertools import chain
from math import inf
from pathlib import Path

import numpy as np

from driftwatch.arrays import Ints
from driftwatch.cli.logs import start_logging
from driftwatch.cli.options import model_config
from driftwatch.cli.records import usable_records
from driftwatch.cli.results import refuse_unless_writable
from driftwatch.config.model import ModelConfig
from driftwatch.engine.batch import Batch, concatenate, time_range
from driftwatch.engine.reference.reference import check_classes
from driftwatch.errors import InputError
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.decoder import NO_LABEL_GIVEN, Decoder
from driftwatch.formats.fields import FieldMap
from driftwatch.formats.lakes.lake import Lake
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.records.opened_chunk import found_fields
from driftwatch.formats.records.opening import open_chunk
from driftwatch.formats.references.files import load_reference
from driftwatch.formats.references.rows import misreading_of
from driftwatch.formats.routing import Router
from driftwatch.formats.sanity.remedies import reference_advice
from driftwatch.formats.scores.score_faults import UNLESS_RIGHT
from driftwatch.formats.values.times import TimeReader
from driftwatch.new_reference.classes import find_classes
from driftwatch.new_reference.join import Join, Period
from driftwatch.new_reference.selection import select
from driftwatch.new_reference.table import WRITERS, Columns, columns_of
from driftwatch.verdicts.wording import count, listing, named, percent, period

_MOST_BAD_LABELS = 0.01  # more are a class of their own, or another spelling of one


def main(options: Namespace) -> int:
    start_logging(structured=False)
    out: Path = options.out
    has_earlier = hasattr(options, "reference")
    config = model_config(options if has_earlier else Namespace(**vars(options), reference=[str(out)]))
    log = Lake(options.predictions, without=[out, *options.labels, *config.reference_files])
    labels = Lake(options.labels, without=[out])
    if out.suffix.lower() not in WRITERS:
        raise InputError(f"-o: the file's name must end in one of {', '.join(WRITERS)}")
    refuse_unless_writable("-o", out, [Path(each.path) for each in (*log.files, *labels.files)])

    wanted = FieldMap(config).is_known
    chunks, label_chunks = log.chunks(wanted), list(labels.chunks(wanted))
    if (first := next(chunks, None)) is None:
        raise InputError(f"{log.name}: there are no records")
    if has_earlier:
        earlier, config = load_reference(config)
        classes = earlier.classes
    else:
        classes, config = find_classes(first, label_chunks, config)
        check_classes(classes)

    decoder, dropped = Decoder(config, classes, ids=True), Counter[str]()
    ids, codes, notes = _labels(label_chunks, labels.name, decoder, options.model)
    join = Join(len(classes), ids, codes, _period(options, config))

    def count_faults(decoded: Decoded) -> None:
        dropped.update(fault.reason for _, fault in decoded.rejects if fault.reason != "other_model")

    for records in usable_records(chain([first], chunks), log.name, decoder, options.model, count_faults):
        join.add(*records)
    rows, left_out = select(join, classes)
    if config.sanity_check and (misread := misreading_of(rows, decoder.scores)):
        advice = reference_advice(misread, decoder.scores, found_fields(open_chunk(first, decoder.fields)))
        raise InputError(f"{log.name}: {misread.cause}; {advice}. {UNLESS_RIGHT}")
    _write(out, columns_of(rows, list(join.segments), decoder.scores), config)
    notes += [f"Left out {count(dropped.total(), 'record')} that cannot be read."] * bool(dropped)
    print(_summary(out, rows, classes, join), *left_out, *notes, sep="\n")
    return 0


def _labels(
    chunks: list[Chunk], name: str, decoder: Decoder, routed: str | None
) -> tuple[Ints, Ints, list[str]]:
    """Their ids and classes, and a note of any that are bad. A blank is a label that has yet to come."""
    model = routed or "default"
    router = Router({model: decoder}, None if routed else model, labels=True)
    batches: list[Batch] = []
    bad, first_bad = 0, ""
    for chunk in chunks:
        for decoded in filter(None, (part.get(model) for part in router.decode_in_parts(chunk))):
            batches += [decoded.batch] * bool(len(decoded.batch))
            for origin, fault in decoded.rejects:
                if fault.reason != "other_model" and fault != NO_LABEL_GIVEN:
                    bad, first_bad = bad + 1, first_bad or f"{chunk.place(origin)}: {fault.cause}"
    if bad > _MOST_BAD_LABELS * sum(map(len, batches)):
        raise InputError(first_bad + f" ({bad - 1:,} more labels are bad)" * (bad > 1))
    if not batches:
        raise InputError(f"{name}: no row has both an id and a label. Map other names with --field id=NAME")
    good = concatenate(batches)
    assert good.ids is not None and good.labels is not None
    return good.ids, good.labels, [f"Ignored {count(bad, 'bad label')}, as at {first_bad}."] * bool(bad)


def _period(options: Namespace, config: ModelConfig) -> Period | None:
    def moment(flag: str, text: str | None, default: float) -> float:
        times, faults = TimeReader(config.date_order).read([text])
        for fault in faults.values():
            raise InputError(f"{flag}: {fault.cause}")
        return default if text is None else float(times[0])

    if options.since is None and options.until is None:
        return None
    return Period(moment("--since", options.since, -inf), moment("--until", options.until, inf))


def _write(out: Path, columns: Columns, config: ModelConfig) -> None:
    """A daemon that reloads meanwhile sees the old file or the new one, and the new one is known to load."""
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".driftwatch") as folder:
        draft = Path(folder) / out.name
        WRITERS[out.suffix.lower()](draft, columns)
        try:
            load_reference(config.model_copy(update={"reference": draft}))
        except InputError as error:
            raise InputError(str(error).replace(str(draft), "the new reference")) from None
        if out.exists():
            draft.chmod(out.stat().st_mode)
        draft.replace(out)


def _summary(out: Path, rows: Batch, classes: list[str], join: Join) -> str:
    assert rows.labels is not None
    shares = np.bincount(rows.labels) / len(rows)
    rarest_first = [f"{named(classes[k])} {percent(shares[k])}" for k in np.argsort(shares).tolist()]
    times = time_range(rows.times)
    covered = join.labelled.offered / (join.labelled.offered + join.unlabelled.offered)
    return (
        f"Wrote {count(len(rows), 'row')} to {out}{f', from {period(*times)}' if times else ''}.\n"
        f"{percent(covered)} of the records have a label. The shares are {listing(rarest_first)}."
    )
