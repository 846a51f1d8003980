"""The usable records of finished files, with the others logged, or one message if none can be used."""

from collections.abc import Callable, Iterator

from driftwatch.engine.gathering import Records
from driftwatch.errors import InputError
from driftwatch.formats.advice.for_stream import with_advice
from driftwatch.formats.chunks import Chunk
from driftwatch.formats.decoder import Decoder
from driftwatch.formats.records.decoded import Decoded
from driftwatch.formats.routing import Router
from driftwatch.rejects import RejectLog

# These say that the file is being read the wrong way, and the few records that pass would mislead.
_MISREAD = ("not_probabilities", "ambiguous_date", "misread")
_HELD_CHUNKS = 3


def usable_records(
    chunks: Iterator[Chunk],
    name: str,
    decoder: Decoder,
    routed: str | None,
    count_faults: Callable[[Decoded], None] = lambda _: None,
) -> Iterator[Records]:
    """If a model is `routed`, records that name another are skipped."""
    model, rejects = routed or "default", RejectLog()
    router, usable = Router({model: decoder}, None if routed else model), 0
    unlogged: list[tuple[Chunk, Decoded]] = []  # so that a file that is all bad gets one message, not many
    for chunk, by_model in ((each, part) for each in chunks for part in router.decode_in_parts(each)):
        decoded = by_model.get(model) or decoder.nothing([])
        _refuse_if_misread(chunk, decoded, decoder, is_first=not usable)
        count_faults(decoded)
        usable += len(decoded.batch)
        if usable or ((decoded.rejects or decoded.skipped) and len(unlogged) < _HELD_CHUNKS):
            unlogged.append((chunk, decoded))
        while usable and unlogged:
            earlier, part = unlogged.pop(0)
            faults = [reject for reject in part.rejects if reject[1].reason != "other_model"]
            rejects.note("dropped a record", model, earlier, faults)
            rejects.note("ignored a label", model, earlier, part.bad_labels)
        yield decoded.batch, decoded.segments
    if not usable:
        raise InputError(_why_nothing(name, decoder, unlogged))


def _refuse_if_misread(chunk: Chunk, decoded: Decoded, decoder: Decoder, is_first: bool) -> None:
    misread = [(origin, fault) for origin, fault in decoded.rejects if fault.reason in _MISREAD]
    is_undecided = any(fault.reason != "not_probabilities" for _, fault in misread)
    if is_undecided or (is_first and len(misread) > max(20, 3 * len(decoded.batch))):
        origin, fault = misread[0]
        raise InputError(f"{chunk.place(origin)}: {with_advice(fault, chunk, decoder).cause}")


def _why_nothing(name: str, decoder: Decoder, unusable: list[tuple[Chunk, Decoded]]) -> str:
    if not unusable:
        return f"{name}: there are no records"
    chunk, decoded = unusable[0]
    origin, fault = (decoded.rejects or decoded.skipped)[0]
    return f"no record can be used. {chunk.place(origin)}: {with_advice(fault, chunk, decoder).cause}"
