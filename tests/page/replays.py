"""Writing a report, in this process."""

import io
from contextlib import redirect_stdout

from driftwatch.cli import main
from tests.page.traffic import WINDOW, reference, write


def report_of(folder, stream, reference, *options):
    report = folder / "report.html"
    with redirect_stdout(io.StringIO()):
        assert (
            main(list(map(str, ["replay", stream, "--reference", reference, "--report", report, *options])))
            == 0
        )
    return report.as_uri()


def replay(folder, rows, *options, **model):
    stream = write(folder / "<i>stream.jsonl", rows)
    return report_of(folder, stream, reference(folder, **model), "--window", WINDOW, *options)
