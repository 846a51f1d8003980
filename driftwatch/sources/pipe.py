"""Standard input, or a named pipe. What was read cannot be read again, so there is no position."""

from pathlib import Path
from threading import Event

from driftwatch.formats.chunks import Wanted
from driftwatch.formats.encodings.content import open_file, read_chunks
from driftwatch.sources.source import Emit, Records, Source, Status


class PipeSource(Source):
    can_be_interrupted = False

    def __init__(self, path: Path, wanted: Wanted) -> None:
        self.path, self.wanted = path, wanted

    def read(self, emit: Emit, stop: Event) -> None:
        is_stdin = str(self.path) == "-"
        emit(Status(lag=0))
        with open_file(self.path) as file:
            for chunk in read_chunks(
                file, "standard input" if is_stdin else str(self.path), self.wanted, live=True
            ):
                emit(Records(chunk))
                if stop.is_set():
                    return
        if is_stdin:  # a named pipe is opened again, for its next writer
            emit(Status("standard input has ended", lag=0))
            stop.wait()
