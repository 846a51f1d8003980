"""Carrying out POST /v1/accept, on the daemon's thread."""

import logging
import time
from collections.abc import Mapping

from driftwatch.engine.accepting import NoSuchSegmentError, accept, undo
from driftwatch.errors import InputError, quoted, suggestion
from driftwatch.model import Model
from driftwatch.web.posts import Accept, Answer, refusal

log = logging.getLogger(__name__)


def carry_out(request: Accept, models: Mapping[str, Model]) -> Answer:
    name = request.model or (next(iter(models)) if len(models) == 1 else "")
    if name not in models:
        cause = f"there is no model {quoted(name)}{suggestion(name, models)}" if name else "name a model"
        return refusal(404 if name else 400, f"{cause}; this daemon has {', '.join(models)}")
    streams, segment = models[name].engine.streams, request.segment
    try:
        changes = undo(streams, segment) if request.undo else accept(streams, segment, time.time())
    except InputError as error:
        status = 404 if isinstance(error, NoSuchSegmentError) else 409
        return Answer(status, {"error": str(error), "has_windows": False})
    if changes:
        details = {"model": name, "segment": segment, "sender": request.sender}
        log.info("acceptance undone" if request.undo else "level accepted", extra=details)
    return Answer(200, {"model": name, "changes": changes})
